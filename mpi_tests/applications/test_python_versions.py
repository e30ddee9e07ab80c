"""Each version of Python keeps its frames in another way."""

import pytest
from harness import ROOT
from outside_python import check_frames_of


@pytest.mark.parametrize("version", ["3.10", "3.12", "3.13", "3.14"])
def test_the_frames_are_read_from_outside(folder, start, version):
    check_frames_of(ROOT / f"build/toolchains/python{version}/bin/python", folder, start)


def test_also_those_of_the_systems_own_which_is_stripped(folder, start):
    check_frames_of("/usr/bin/python3", folder, start)
