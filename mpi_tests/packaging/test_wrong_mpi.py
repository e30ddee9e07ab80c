"""For Debian's two MPIs. With conda-forge's, such a mixture already fails to link."""

import pytest
from consumers import build_with_wrapper
from manual import documented


@pytest.mark.every_mpi
def test_a_program_with_another_mpi_is_told_so_and_goes_on(folder, start, prefix, is_mpich):
    other = "openmpi" if is_mpich else "mpich"
    line = documented("mpicc app.c")
    program = build_with_wrapper(folder, prefix, line, lambda name: f"{name}.{other}")
    job = start([f"mpiexec.{other}", "-n", 2, program])
    assert job.wait() == 0, job.describe()
    assert len(job.lines("build rankbar with the program's MPI")) == 2
