"""One wheel, installed outside the checkout, serves each MPI from each language."""

import os
import sys

import pytest
from build_lines import WITH_PKG_CONFIG, WITH_THE_COMMAND
from consumers import build_with_cmake, build_with_wrapper, counted_by, run
from dist import DIST
from harness import ROOT

# The paths of its programs, where mpi4py finds its library, and what that calls itself.
MPIS = {
    "open-mpi-4": ("/usr/bin/{}.openmpi", "libmpi.so.40", "Open MPI v4"),
    "open-mpi-5": ("{0}/bin/{{}}", "{0}/lib/libmpi.so.40", "Open MPI v5"),
    "mpich": ("/usr/bin/{}.mpich", "libmpich.so.12", "MPICH"),
    "intel-mpi": ("{0}/bin/{{}}", "{0}/lib/libmpi.so.12", "Intel(R) MPI"),
}


class Mpi:
    def __init__(self, name):
        self.folder = ROOT / "build" / name
        programs, library, self.version = MPIS[name]
        self.programs = programs if programs.startswith("/") else programs.format(self.folder)
        self.library = library.format(self.folder)

    def program(self, name):
        is_intel = self.folder.name == "intel-mpi"
        return self.programs.format("mpif90" if is_intel and name == "mpifort" else name)


@pytest.fixture(params=MPIS)
def mpi(request, monkeypatch):
    chosen = Mpi(request.param)
    monkeypatch.setenv("I_MPI_ROOT", str(ROOT / "build/intel-mpi"))
    monkeypatch.setenv("I_MPI_FABRICS", "shm")
    return chosen


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", "tqdm", "mpi4py==4.1.2")
    run(folder / "bin/pip", "install", "--no-index", "--find-links", DIST, "rankbar")
    return folder


@pytest.mark.parametrize("line", [*WITH_THE_COMMAND.values(), *WITH_PKG_CONFIG.values()])
def test_a_program_is_built_with_the_mpis_wrapper_and_counts(folder, start, venv, mpi, line):
    program = build_with_wrapper(folder, venv, line, mpi.program)
    counted_by(start, program, mpi.program("mpiexec"))


@pytest.mark.parametrize("language", ["CXX", "C", "Fortran"])
def test_a_program_is_built_with_cmake_and_counts(folder, start, venv, mpi, language):
    found = "-Drankbar_DIR=" + run(venv / "bin/rankbar", "--cmake-dir").rstrip("\n")
    program = build_with_cmake(folder, None, language, found, mpi=mpi.program)
    counted_by(start, program, mpi.program("mpiexec"))


def test_mpi4py_counts(folder, start, venv, mpi):
    (folder / "libmpi.so.12").symlink_to(f"/usr/lib/{os.uname().machine}-linux-gnu/libmpich.so.12")
    program = (ROOT / "examples/python/mpi4py_sum.py").read_text()
    program += "print(MPI.Get_library_version())"
    variables = {"MPI4PY_LIBMPI": mpi.library}
    if mpi.version == "MPICH":  # Debian has renamed the library that mpi4py's wheel asks for
        variables["LD_LIBRARY_PATH"] = folder
    command = [mpi.program("mpiexec"), "-n", 3, venv / "bin/python", "-c", program]
    job = start(command, **variables)
    [bar] = job.finish()["bars"]
    assert (bar["state"], bar["count"], bar["ranks"]) == ("done", 8_000_000, 3)
    assert mpi.version in job.out
