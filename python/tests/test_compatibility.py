"""The first release's examples and history files work with this package."""

import json

import pytest
from helpers import brief, samples, torchrun
from released import KEPT, unpack_release
from test_mpi4py import mpirun  # noqa: F401

from rankbar import _history


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return unpack_release(tmp_path_factory.mktemp("released")) / "examples/python"


def test_the_lightning_example_counts_its_samples(python, examples):
    status = python(examples / "custom_batches.py").finish()
    assert (samples(status, "train"), samples(status, "validation")) == (2000, 200)
    assert (status["state"], status["ranks"]) == ("done", 2)


def test_the_ddp_example_counts_epochs_and_batches(python, examples):
    status = python(examples / "ddp.py", launcher=torchrun(2)).finish()
    assert brief(status) == {"epochs": (1, 3, 3, "done"), "train": (3, 400, 400, "done")}
    assert (status["state"], status["ranks"]) == ("done", 2)


def test_the_mpi4py_example_counts_its_terms(mpirun, examples):  # noqa: F811
    job = mpirun(2, examples / "mpi4py_sum.py")
    assert brief(job.finish()) == {"sum": (1, 8_000_000, 8_000_000, "done")}
    assert job.out == "pi is about 3.141593\n"


@pytest.mark.parametrize("name", ["done", "failed", "running", "array_task"])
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
