"""One wheel, installed outside the checkout, serves each MPI from each language."""

import os
import re
import sys
from dataclasses import dataclass

import pytest
from build_lines import WITH_PKG_CONFIG, WITH_THE_COMMAND
from consumers import build_with_cmake, build_with_wrapper, copy_projects, counted_by, run
from dist import DIST
from harness import ROOT

BUILD = ROOT / "build"
INTEL = "Intel(R) MPI"


@dataclass
class Mpi:
    version: str  # as its library says it
    programs: str
    library: str

    def program(self, name):
        return self.programs.format(name.replace("mpifort", "mpif90"))


MPIS = [
    Mpi("Open MPI v4", "/usr/bin/{}.openmpi", "libmpi.so.40"),
    Mpi("Open MPI v5", f"{BUILD}/open-mpi-5/bin/{{}}", f"{BUILD}/open-mpi-5/lib/libmpi.so.40"),
    Mpi("MPICH", "/usr/bin/{}.mpich", "libmpich.so.12"),
    Mpi(INTEL, f"{BUILD}/intel-mpi/bin/{{}}", f"{BUILD}/intel-mpi/lib/libmpi.so.12"),
]


@pytest.fixture(params=MPIS, ids=lambda mpi: mpi.version)
def mpi(request, monkeypatch, folder):
    if request.param.version == INTEL:
        monkeypatch.setenv("I_MPI_ROOT", f"{BUILD}/intel-mpi")
        monkeypatch.setenv("LD_LIBRARY_PATH", f"{BUILD}/intel-mpi/lib")
        monkeypatch.setenv("I_MPI_FABRICS", "shm")
        source = copy_projects(folder) / "app.f90"  # it has no mpi_f08 for gfortran
        text = source.read_text().replace("use mpi_f08", "use mpi")
        source.write_text(re.sub(r"(MPI_\w+)\(\)", r"\1(i)", text))
    return request.param


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", "mpi4py==4.1.2")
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
