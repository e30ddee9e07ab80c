"""What the machine cannot build is left out, with the reason."""

import re

import pytest
from consumers import (
    cache_of,
    run,
)
from harness import ROOT


@pytest.mark.parametrize(
    ("options", "variables", "reason"),
    [
        ([], {"FC": "false"}, "the compiled Fortran module: no Fortran compiler was found"),
        (
            ["-DMPI_Fortran_COMPILER=false", "-DMPI_SKIP_GUESSING=ON"],
            {},
            "programs that use MPI from Fortran: .* can use no module",
        ),
    ],
)
def test_fortran_is_left_out_with_the_reason(folder, options, variables, reason):
    said = run("cmake", ROOT, "-B", folder, "-DRANKBAR_GPU=OFF", *options, **variables)
    assert re.search(f"left out  {reason}", said), said
    assert "built     programs that use MPI:" in said
    assert cache_of(folder)["CMAKE_BUILD_TYPE"] == "Release"


def test_a_machine_with_no_cuda_builds_without_it(folder):
    quick = ["-DRANKBAR_MPI=OFF", "-DRANKBAR_EXAMPLES=OFF"]
    said = run("cmake", ROOT, "-B", folder, *quick, CUDACXX="false")
    assert "left out  rankbar::cuda and rankbar::nccl: no nvcc" in said
