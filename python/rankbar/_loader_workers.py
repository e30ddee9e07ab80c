"""The Python stacks of a DataLoader's workers. Each has a thread that sleeps until it is asked."""

import json
import os
import socket
import struct
import sys
import threading
import time
import traceback
from contextlib import suppress

from rankbar import _threads

Frame = tuple[str, str, int]  # function, file and line

_PATIENCE = 1.0  # for all workers; the rank's own frames are awaited only a little longer


def _address(pid: int) -> str:
    return f"\0rankbar-loader-worker-{pid}"


def _peer_of(connection: socket.socket) -> tuple[int, int]:
    """Its process and its user."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return struct.unpack("iII", credentials)[:2]


def _frames_of(thread: int) -> list[Frame]:
    frames = []
    for frame, line in traceback.walk_stack(sys._current_frames()[thread]):
        frames.append((frame.f_code.co_name, frame.f_code.co_filename, line or 0))
        if frame.f_code.co_name == "_worker_loop":  # a forked worker has its rank's frames too
            break
    return frames


def serve() -> None:
    """Is called by a worker as it starts."""
    worker = threading.get_ident()

    def answer() -> None:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.settimeout(None)
            listener.bind(_address(os.getpid()))
            listener.listen()
            while True:
                with listener.accept()[0] as connection, suppress(OSError):
                    if _peer_of(connection)[1] == os.getuid():
                        frames = json.dumps(_frames_of(worker)[:100]).encode()
                        connection.sendall(frames, socket.MSG_NOSIGNAL)

    _threads.start(answer)


def _ask(pid: int, deadline: float) -> list[Frame]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(max(0.01, (deadline - time.monotonic()) / 2))
        connection.connect(_address(pid))
        if _peer_of(connection)[0] != pid:
            return []
        with connection.makefile("rb") as answer:
            return [(function, file, line) for function, file, line in json.load(answer)]


def frames_of_busy_worker() -> list[Frame]:
    """The innermost first. A loader's other workers soon run out of work while one hangs."""
    deadline = time.monotonic() + _PATIENCE
    found: list[Frame] = []
    children = getattr(sys.modules.get("multiprocessing.process"), "_children", ())
    for pid in sorted(filter(None, (child.pid for child in list(children)))):
        try:
            frames = _ask(pid, deadline)
        except TimeoutError:
            found = [("[a loader's worker that is stopped, or keeps Python's lock]", "", 0)]
        except (OSError, ValueError):
            continue  # it is some other child
        else:
            if len(frames) > 1 and not frames[-2][1].endswith("multiprocessing/queues.py"):
                return [*frames, ("[the loader's worker]", "", 0)]
    return found
