"""The first release, whose programs and files must go on working."""

import os

import pytest
from consumers import attempt, run
from harness import ROOT

COMMIT = "4281554"

# Test programs for its headers, and status and history files that it wrote on a host named n1.
# Never write those again with a later version.
KEPT = ROOT / "mpi_tests/released"


def unpack_release(folder):
    """Its source, from the repository's history. CI must have that history."""
    code, said = attempt("git", "archive", "-o", folder / "source.tar", COMMIT, cwd=ROOT)
    if code != 0:
        reason = f"needs commit {COMMIT} in the repository's history: {said}"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    run("tar", "-xf", "source.tar", cwd=folder)
    return folder
