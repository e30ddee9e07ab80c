"""`rankbar status JOB --ranks`, for each kind of job."""

import json
import os
import signal

import pytest
from harness import (
    BARRIER,
    CLOSE,
    END,
    JOIN,
    MULTIPLE,
    NO_MPI,
    PLAIN,
    bar,
    eventually,
    rankbar,
    wait_for,
)

pytestmark = pytest.mark.sanitized

HOST = os.uname().nodename


@pytest.fixture
def launch_job(launch, folder):
    def launch_one(ranks, steps, level=MULTIPLE):
        return launch(ranks, steps, level, RANKBAR_DIR=folder / "state", RANKBAR_JOB="j")

    return launch_one


def ask(job, *options, target="j"):
    result = rankbar("status", target, "--ranks", *options, RANKBAR_DIR=job.folder / "state")
    assert result.returncode == 0, result.stderr
    return result


def rows_of(job, *keys):
    rows = json.loads(ask(job, "--json").stdout)["rank_rows"]
    return [tuple(row[key] for key in keys) for row in rows]


def hanging(level):
    """Each rank counts 10 and its rank. Rank 1 then hangs in "read", and the others wait for it."""

    def steps(rank):
        work = [bar(total=100), ["add", "work", 10 + rank]]
        if level == NO_MPI:
            hold = ["phase", "read" if rank == 1 else "wait", [wait_for("go")]]
            return [["from_environment"], *work, hold, CLOSE]
        read = ["phase", "read", [wait_for("go")] * (rank == 1)]
        settle = ["together_until", "hang", [["sleep", 0.02], ["poll"]]]
        return [JOIN, *work, settle, read, ["phase", "wait", [BARRIER]], *END]

    return steps


def start_hanging(launch_job, level):
    job = launch_job(3, hanging(level), level)
    job.until_count(33)
    job.release("hang")
    phases = [("wait",), ("read",), ("wait",)]
    eventually(lambda: rows_of(job, "phase") == phases, job.describe)
    return job


@pytest.mark.every_mpi
@pytest.mark.parametrize("level", [MULTIPLE, PLAIN, NO_MPI])
def test_each_rank_of_a_hung_job_says_where_it_is(launch_job, level):
    job = start_hanging(launch_job, level)
    assert rows_of(job, "rank", "host", "pid", "bar", "count", "total", "phase") == [
        (rank, HOST, job.pid(rank), "work", 10 + rank, 100, phase)
        for rank, phase in enumerate(["wait", "read", "wait"])
    ]
    job.until(lambda status: status["bars"][0]["quiet"] > 3)
    header, outlier, *_ = ask(job).stdout.split("\n\n")[1].splitlines()
    assert " ".join(header.split()) == "RANK HOST PID BAR COUNT RATE PHASE QUIET AGE"
    assert outlier.split()[:5] == ["1", HOST, str(job.pid(1)), "work", "11/100"]
    job.release()
    assert job.finish()["state"] == "done"
    ended = ask(job)
    assert "the job has ended" in ended.stderr and "RANK" not in ended.stdout


@pytest.mark.every_mpi
@pytest.mark.parametrize("level", [MULTIPLE, PLAIN])
def test_ranks_that_keep_stepping_answer(launch_job, level):
    def steps(rank):
        return [JOIN, bar(), ["until", "go", [["sleep", 0.02], ["add", "work", 1000**rank]]], *END]

    job = launch_job(2, steps, level)
    job.run_for(4)
    (slow, slow_count), (fast, fast_count) = rows_of(job, "rate", "count")
    assert 0 < slow < 100 < fast < 100_000 and fast_count > slow_count > 0
    job.release()
    assert job.finish()["state"] == "done"


@pytest.mark.parametrize("stopped", [0, 2])
def test_a_stopped_rank_has_a_row_that_says_it_did_not_answer(launch_job, stopped):
    job = start_hanging(launch_job, MULTIPLE)
    os.kill(job.pid(stopped), signal.SIGSTOP)
    expected = [(job.pid(rank), None if rank == stopped else 10 + rank) for rank in range(3)]
    if stopped == 0:
        expected[2] = (None, None)  # rank 1 stands in, and has a link only to rank 0
    assert rows_of(job, "pid", "count") == expected
    assert ask(job).stdout.partition("\nRANK ")[2].count("no answer") == (1 if stopped else 2)
    os.kill(job.pid(stopped), signal.SIGCONT)
    # Rank 1 answers in rank 0's place until it has heard from it again.
    eventually(lambda: rows_of(job, "count") == [(10,), (11,), (12,)], job.describe)
    job.release()
    assert job.finish()["state"] == "done"


def test_without_mpi_a_stopped_rank_shows_its_last_update_and_that_it_is_old(launch_job):
    job = start_hanging(launch_job, NO_MPI)
    os.kill(job.pid(2), signal.SIGSTOP)
    job.until_alert("silent")
    (_, fresh), _, (count, old) = rows_of(job, "count", "age")
    assert count == 12 and old > max(fresh, 3)
    os.kill(job.pid(2), signal.SIGCONT)


def test_damaged_requests_and_answers_harm_neither_the_job_nor_the_command(launch_job):
    job = start_hanging(launch_job, MULTIPLE)
    [run] = (job.folder / "state/j.rankbar").iterdir()
    (run / "request").write_bytes(b"rankbar request\n" + b"\xff" * 9000)
    (run / "answer").write_bytes(b"rankbar answer\n" + b"\xff" * 40)
    job.run_for(2)
    assert rows_of(job, "count") == [(10,), (11,), (12,)]
    assert "give --ranks the job's id" in ask(job, target=job.folder / "status.json").stderr
    job.release()
    assert job.finish()["state"] == "done" and not job.lines("request")
