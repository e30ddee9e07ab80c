"""Quick signs that the source still suits other machines. mpi_tests/release/ tries it on them."""

import re
import shutil

from consumers import run
from harness import BUILD, MPIEXEC, PROGRAMS, ROOT
from test_stacks import READING, WAITING, with_all_stacks

OLD = ROOT / "build/old-libraries"  # glibc 2.28, and libdw 0.186


def symbols(option, *files):
    return set(re.findall(r"^(\w+)(?:@@?GLIBC_.*)$", run("nm", "-Dj", option, *files), re.M))


def test_the_code_calls_only_what_glibc_2_28_has():
    [libraries] = OLD.glob("*/sysroot/lib64")
    had = symbols("--defined-only", *libraries.glob("*-2.28.so"))
    ours = [BUILD / "bin/rankbar", BUILD / "lib/librankbar.so", *BUILD.glob("lib/rankbar/*")]
    called = symbols("--undefined-only", *ours, *BUILD.glob("python/rankbar/_core*.so"))
    # The headers of glibc and libstdc++ choose these, and with an old glibc others in their place.
    chosen_by_headers = (
        r"[fl]?stat(at)?(64)?|pthread_\w+_clock\w+|__libc_single_threaded|__isoc23_\w+"
    )
    assert "pthread_create" in called
    assert {name for name in called - had if not re.fullmatch(chosen_by_headers, name)} == set()


def test_the_code_for_arm64_compiles():
    marked = run(
        "git", "grep", "-lE", "__aarch64__|__x86_64__", "--", "lib/*.cpp", cwd=ROOT
    ).split()
    flags = ["--target=aarch64-linux-gnu", "-std=c++20", "-Wall", "-Wconversion", "-Werror"]
    assert len(marked) >= 3
    run("clang++", *flags, "-fsyntax-only", "-Ilib", "-Iinclude", *marked, cwd=ROOT)


def test_the_source_package_builds_an_unwinder_for_libdw_0_186_offline(folder, start, namespaces):
    run(ROOT / "scripts/release", "source", DIST=folder)
    run("tar", "-xf", *folder.glob("rankbar-*.tar.gz"), cwd=folder)
    [source] = folder.glob("rankbar-*/")
    (folder / "libdw/lib").mkdir(parents=True)  # so that only libdw is taken from there
    for name in ("libdw.so", "libelf.so"):
        (folder / "libdw/lib" / name).symlink_to(OLD / "lib" / name)
    (folder / "libdw/include").symlink_to(OLD / "include")
    options = ["-DRANKBAR_FETCH=ON", f"-DCMAKE_PREFIX_PATH={folder}/libdw"]
    options += ["-DCMAKE_BUILD_TYPE=None", *(f"-DRANKBAR_{part}=OFF" for part in ("MPI", "GPU"))]
    run("unshare", "--net", "cmake", source, "-B", folder / "b", *options)
    run("unshare", "--net", "cmake", "--build", folder / "b", "--target", "rankbar_unwind")

    # A library uses the unwinder that is beside it.
    shutil.copy(BUILD / "lib/librankbar.so.0.2", folder / "b/lib")
    for name in ("libdw.so.1", "libelf.so.1"):
        (folder / "b/lib" / name).symlink_to(OLD / "lib" / name)
    loads = {"LD_LIBRARY_PATH": folder / "b/lib"}
    assert f"{folder}/b/lib/libdw.so.1" in run(
        "ldd", folder / "b/lib/rankbar/rankbar-unwind", **loads
    )
    run("mkfifo", folder / "pipe")
    job = start(
        [MPIEXEC, "-n", 3, PROGRAMS / "stuck_O0", "read", 0], RANKBAR_STALL_AFTER=2, **loads
    )
    assert with_all_stacks(job)["stacks"] == [{"rank_ranges": [[1, 1]], "frames": READING}, WAITING]
