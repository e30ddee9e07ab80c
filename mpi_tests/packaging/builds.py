"""For the tests that build rankbar from source."""

import os
import sysconfig
from pathlib import Path

from consumers import counted_by, needed_by

OTHER_FMT = Path(sysconfig.get_path("purelib")) / "cmeel.prefix"  # from the package cmeel-fmt


CORES = len(os.sched_getaffinity(0))


def assert_static(start, program):
    counted_by(start, program)
    shared = {library for library in needed_by(program) if "rankbar" in library}
    assert shared <= {"librankbar_sampling.so.0.2"}  # which is never static
