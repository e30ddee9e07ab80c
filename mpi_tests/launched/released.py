"""Earlier releases, whose programs and files must go on working."""

import os

import pytest
from consumers import attempt, run
from harness import ROOT

RELEASES = ["4281554", "8fa5caa"]

# Test programs for their headers, and files that they wrote on a host named n1. Never write those
# again with a later version.
KEPT = ROOT / "mpi_tests/released"


def examples_of(release, tmp_path_factory):
    """From the repository's history. CI must have that history."""
    folder = tmp_path_factory.mktemp("released")
    code, said = attempt("git", "archive", "-o", folder / "all.tar", release, "examples", cwd=ROOT)
    if code != 0:
        reason = f"needs commit {release} in the repository's history: {said}"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    run("tar", "-xf", "all.tar", cwd=folder)
    return folder / "examples"
