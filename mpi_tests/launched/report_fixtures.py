"""For the tests of `rankbar report`."""

import json

import pytest
from harness import BARRIER, END, JOIN, bar, item, rankbar

HOSTILE = '</title></svg><img src=x onerror="alert(1)">&amp;\x1b[2J'


def uneven_shards(rank, name="work"):
    """Rank 1 takes three times as long as the others."""
    one = ["phase", "load", item(0.18 if rank == 1 else 0.06, name)]
    return [JOIN, bar(name, total=100), ["repeat", 100, [one]], ["finish", name], BARRIER, *END]


@pytest.fixture
def shared(folder):
    return {"RANKBAR_DIR": folder / "shared", "RANKBAR_JOB": "j"}


@pytest.fixture
def report(folder, shared):
    def report_on(*words):
        result = rankbar("report", *(words or ["j"]), **shared)
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(result.stdout) if "--json" in words else result.stdout

    return report_on
