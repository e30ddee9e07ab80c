"""Earlier releases' examples and history files work with this package."""

import json

import pytest
from helpers import brief
from released import KEPT

from rankbar import _history


def test_the_mpi4py_example_counts_its_terms(mpirun, released_examples):
    job = mpirun(2, released_examples / "mpi4py_sum.py")
    assert brief(job.finish()) == {"sum": (1, 8_000_000, 8_000_000, "done")}
    assert job.out == "pi is about 3.141593\n"


@pytest.mark.parametrize("name", ["done", "failed", "running", "array_task", "wrapped"])
def test_a_history_is_read_whole(name):
    path = KEPT / f"{name}.jsonl"
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    (run,), skipped = _history.read(path)
    last = lines[-1]
    assert (skipped, run.state, run.ranks) == ([], last["state"], last["ranks"])
    assert {name: trace.points[-1].count for name, trace in run.bars.items()} == {
        bar["name"]: bar["count"] for bar in last["bars"]
    }
    assert {alert.kind for alert in run.alerts.values()} == {
        alert["kind"] for line in lines for alert in line["alerts"]
    }
