"""Jobs that call plain MPI_Init are watched too, though rankbar's thread may not use MPI."""

import os
import re
import signal

import pytest
from harness import (
    BARRIER,
    END,
    FUNNELED,
    JOIN,
    PLAIN,
    bar,
    count,
    eventually,
    item,
    rankbar,
    status_of,
    write_added,
)


@pytest.fixture
def home(folder):
    (folder / "home").mkdir()
    return folder / "home"


def files_in(folder):
    """Without the files that every job leaves."""
    usual = (".rankbar-cleared", "status.json", "history.jsonl")
    return [path for path in folder.rglob("*") if path.is_file() and path.name not in usual]


def endless(work):
    loop = ["together_until" if work == "lockstep" else "until", "go", item(0.02)]
    return lambda rank: [JOIN, bar(work=work, total=10**6), loop, write_added(rank), *END]


def deadlocking(work):
    loop = ["repeat", 50, [["allreduce"], *item(0.02)]]
    return [JOIN, bar(work=work, total=1000), loop, ["deadlock"]]


def rank_0_waits(rank):
    loop = ["repeat", 10, item(0.02)] if rank == 0 else ["until", "go", item(0.02)]
    shard = bar(total=10 if rank == 0 else 10**6)
    return [JOIN, shard, loop, ["finish", "work"], BARRIER, write_added(rank), *END]


@pytest.mark.every_mpi
@pytest.mark.parametrize(
    "level, work, directory",
    [(PLAIN, "shard", "state"), (PLAIN, "lockstep", None), (FUNNELED, "queue", None)],
)
def test_a_stopped_rank_is_named(launch, folder, home, level, work, directory):
    given = {"RANKBAR_DIR": folder / directory} if directory else {}
    job = launch(3, endless(work), level, HOME=home, RANKBAR_STALL_AFTER=5, **given)
    job.until_count(100)
    os.kill(job.pid(2), signal.SIGSTOP)
    alert = job.until_alert("silent")
    assert alert["ranks"] == [2] and f"pid {job.pid(2)}" in alert["text"], job.describe()

    os.kill(job.pid(2), signal.SIGCONT)
    job.until(lambda status: not status["alerts"])
    job.release()
    assert count(job.finish()) == (min if work == "lockstep" else sum)(job.added(3))
    assert not job.lines(f"pid {job.pid(0)}") and not job.lines(f"pid {job.pid(1)}")
    assert not files_in(home)


@pytest.mark.parametrize("work", ["shard", "lockstep"])
def test_the_command_names_a_stopped_rank_0(launch, folder, work):
    state = folder / "state"
    job = launch(3, endless(work), PLAIN, RANKBAR_DIR=state, RANKBAR_JOB="j", RANKBAR_STALL_AFTER=5)
    job.until_count(100)
    os.kill(job.pid(0), signal.SIGSTOP)

    def report():
        return rankbar("status", "j", RANKBAR_DIR=state).stdout

    def silent_ranks():
        alerts = status_of("j", state)["alerts"]
        return [alert["ranks"] for alert in alerts if alert["kind"] == "silent"]

    assert eventually(silent_ranks, report) == [[0]]
    assert "silent: rank 0" in report()
    os.kill(job.pid(0), signal.SIGCONT)
    job.release()
    assert job.finish()["state"] == "done"


@pytest.mark.parametrize("ranks, work", [(3, "lockstep"), (2, "shard"), (1, "shard")])
def test_a_deadlock_is_logged_with_no_directory_or_file_set(launch, home, ranks, work):
    job = launch(
        ranks, deadlocking(work), PLAIN, HOME=home, RANKBAR_STATUS="", RANKBAR_STALL_AFTER=2
    )
    eventually(lambda: job.lines("rankbar: stalled: "), job.describe)
    assert not job.lines("silent")


def test_the_count_goes_on_while_rank_0_waits_for_the_others(launch):
    job = launch(3, rank_0_waits, PLAIN, HOME="", RANKBAR_STALL_AFTER=2)
    job.until(lambda status: count(status) > 500 and status["age"] < 2)
    job.release()
    assert (job.finish()["state"], count(job.status)) == ("done", sum(job.added(3)))
    assert not re.search("rankbar: (stalled|silent|slow)", job.err), job.err
