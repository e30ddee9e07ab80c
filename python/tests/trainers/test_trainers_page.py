import pytest
from harness import ROOT
from manual import blocks
from test_docs import check_it_runs

BLOCKS = blocks("python", pages=[ROOT / "docs/trainers.md"])


@pytest.mark.parametrize("code", BLOCKS, ids=range(len(BLOCKS)))
def test_the_manuals_code_runs(folder, python, code):
    check_it_runs(folder, python, code)
