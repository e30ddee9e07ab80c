"""An installed rankbar works from outside the checkout."""

import shutil
import subprocess

from harness import BUILD, MPIEXEC, ROOT


def run(*words):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


def test_find_package_works_from_a_prefix_that_was_moved(folder, start):
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    (folder / "first").rename(folder / "prefix")
    shutil.copytree(ROOT / "mpi_tests/consumer", folder / "user")
    cache = (BUILD / "CMakeCache.txt").read_text().splitlines()
    mpi = [f"-D{line}" for line in cache if line.startswith("MPI_CXX_COMPILER:")]
    run("cmake", folder / "user", "-B", folder / "b", f"-DCMAKE_PREFIX_PATH={folder}/prefix", *mpi)
    run("cmake", "--build", folder / "b")

    shown = start([MPIEXEC, "-n", 2, folder / "b/consumer"]).finish()["bars"][0]
    assert (shown["count"], shown["total"], shown["counters"]["sizes"]["count"]) == (42, 42, 882)
    installed = b"".join(path.read_bytes() for path in (folder / "prefix").rglob("*.cmake"))
    assert str(ROOT).encode() not in installed
