"""Home folders that fail as those of clusters do. Making them needs root."""

import contextlib
import ctypes
import os

CLONE_NEWNS, MS_REC, MS_PRIVATE, MNT_DETACH = 0x20000, 0x4000, 0x40000, 2
libc = ctypes.CDLL(None, use_errno=True)


def check(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.contextmanager
def mounted(path, kind, options):
    """Only this thread and what it starts see the mount."""
    check(libc.unshare(CLONE_NEWNS))
    check(libc.mount(None, b"/", None, MS_REC | MS_PRIVATE, None))
    path.mkdir()
    check(libc.mount(b"rankbar-test", bytes(path), kind.encode(), 0, options.encode()))
    try:
        yield path
    finally:
        libc.umount2(bytes(path), MNT_DETACH)


@contextlib.contextmanager
def full_disk(path):
    with mounted(path, "tmpfs", "size=64k"):
        with contextlib.suppress(OSError), open(path / "filler", "wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        yield path


def why_no_dead_file_server():
    """None if there can be one."""
    try:
        os.close(os.open("/dev/fuse", os.O_RDWR))
    except OSError as error:
        return f"needs /dev/fuse, to make a file server that never answers ({error.strerror})"
    return None


@contextlib.contextmanager
def dead_file_server(path):
    """A FUSE file system whose server never answers."""
    with open("/dev/fuse", "r+b", buffering=0) as server:
        options = f"fd={server.fileno()},rootmode=40000,user_id=0,group_id=0"
        with mounted(path, "fuse", options):
            yield path
