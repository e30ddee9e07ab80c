"""Real jobs that are asked to stop. stopping.cpp is the program."""

import json
import os
import random
import signal

import pytest
from harness import (
    FUNNELED,
    MPIEXEC,
    MULTIPLE,
    PROGRAMS,
    RANKBAR,
    SERIALIZED,
    agreed_step,
    eventually,
    rankbar,
    status_of,
)
from wrapped import python, wrapped

STOPPING = PROGRAMS / "stopping"
SINGLE = 0
RANDOM_JOBS = int(os.environ.get("TEST_STOP_JOBS", "8"))


@pytest.fixture
def launch_stopping(start, folder):
    def launch_one(ranks=3, **variables):
        published = {"RANKBAR_DIR": folder / "state", "RANKBAR_JOB": "j"}
        return start([MPIEXEC, "-n", ranks, STOPPING], **published | variables)

    return launch_one


def command(job, *words):
    return rankbar(*words, "j", RANKBAR_DIR=job.folder / "state")


@pytest.mark.parametrize("seed", range(RANDOM_JOBS))
def test_all_ranks_stop_at_the_same_step(launch_stopping, seed):
    draw = random.Random(seed)
    ranks = draw.choice([2, 2, 3, 4])
    job = launch_stopping(
        ranks,
        SEED=seed,
        LEVEL=seed % 4,
        DIRECTORY=int(seed % 5 == 4),
        STEP_TIME=10 ** draw.uniform(-5, 0),
        PAUSES_A_SECOND=draw.choice([0, 0.3]),
        PASS_LENGTH=draw.choice([7, 1000, 10**9]),
        REQUESTER=draw.randrange(ranks),
        REQUEST_AT=draw.uniform(0, 1.5),
    )
    agreed_step(job, ranks)


@pytest.mark.every_mpi
@pytest.mark.parametrize("level", [SINGLE, SERIALIZED, MULTIPLE])
def test_mpi_ranks_agree_without_a_directory(launch_stopping, level):
    job = launch_stopping(LEVEL=level, REQUESTER=2, REQUEST_AT=0.5, RANKBAR_DIR="/dev/null/none")
    agreed_step(job)
    assert job.lines("should_stop will turn true, since rank 2 has called request_stop")


def test_ranks_that_write_through_their_host_agree_too(launch_stopping):
    slow = {"STEP_TIME": 0.3, "OMPI_MCA_mpi_yield_when_idle": 1}
    agreed_step(launch_stopping(32, DIRECTORY=1, REQUESTER=17, REQUEST_AT=3, **slow), 32)


@pytest.mark.every_mpi
def test_a_thread_that_may_not_call_mpi_can_ask(launch_stopping):
    agreed_step(launch_stopping(LEVEL=FUNNELED, ASKS_ON_A_THREAD=1, REQUESTER=1, REQUEST_AT=0.5))


@pytest.mark.parametrize("options", [{"LEVEL": SINGLE}, {"LEVEL": MULTIPLE}, {"DIRECTORY": 1}])
def test_it_stops_for_the_time_limit(launch_stopping, options):
    job = launch_stopping(
        2, RANKBAR_TIME_LIMIT=3606, RANKBAR_STOP_MARGIN="1h", STEP_TIME=0.2, **options
    )
    step = agreed_step(job, 2)
    status = job.status
    assert job.lines("should_stop will turn true, since the time limit is in")
    assert [(bar["name"], bar["state"]) for bar in status["bars"]] == [
        ("passes", "stopped"),
        ("solve", "stopped"),
        ("save", "done"),
        ("later", "done"),
    ]
    assert job.lines(f"solve: stopped at 0%, {step}/1000000000 it")
    assert job.lines("job stopped after") and command(job, "status", "--check").returncode == 4


def test_work_that_ends_in_time_is_done(launch_stopping):
    job = launch_stopping(STEPS=50, RANKBAR_TIME_LIMIT="1h")
    assert job.finish()["state"] == "done" and job.read("stop.0") == 0
    assert command(job, "status", "--check").returncode == 0
    assert "is not running" in command(job, "stop").stderr


def test_a_signal_handler_can_request_the_stop(launch_stopping):
    job = launch_stopping()
    job.run_for(0.5)
    os.kill(job.pid(1), signal.SIGUSR1)
    agreed_step(job)


@pytest.mark.parametrize("options", [{"LEVEL": SINGLE}, {"DIRECTORY": 1}])
def test_the_command_stops_this_run_and_not_the_next(launch_stopping, folder, options):
    job = launch_stopping(**options)
    job.run_for(1)
    assert command(job, "status", "--check").returncode == 3
    stop = command(job, "stop")
    assert (stop.returncode, stop.stderr) == (0, "")
    agreed_step(job)
    assert "attempt 1, " in command(job, "status").stdout

    (folder / "status.json").unlink()
    again = launch_stopping(STEPS=300, **options)
    assert again.finish()["state"] == "done" and again.read("stop.0") == 0
    status = status_of("j", folder / "state")
    assert (status["state"], status["attempts"]["count"]) == ("done", 2)
    assert status["attempts"]["elapsed"] > status["elapsed"] + 1


@pytest.mark.every_mpi
def test_a_frozen_rank_only_puts_the_stop_off(launch_stopping):
    job = launch_stopping(LEVEL=MULTIPLE)
    job.run_for(0.5)
    os.kill(job.pid(2), signal.SIGSTOP)
    assert command(job, "stop").returncode == 0
    job.until_alert("silent")
    eventually(lambda: command(job, "status", "--check").returncode == 5, job.describe)
    os.kill(job.pid(2), signal.SIGCONT)
    agreed_step(job)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to write a file as another user")
def test_another_users_request_is_ignored(launch_stopping, folder):
    job = launch_stopping(1)
    job.run_for(1)
    [run] = (folder / "state/j.rankbar").iterdir()
    os.chown(run, 12345, 12345)
    assert "only its owner can stop it" in command(job, "stop").stderr
    os.chown(run, 0, 0)
    os.kill(job.pid(0), signal.SIGSTOP)
    assert command(job, "stop").returncode == 1  # and leaves its request
    os.chown(run / "request", 12345, 12345)
    os.kill(job.pid(0), signal.SIGCONT)
    job.run_for(0.1)
    assert job.run_for(3)["state"] == "running"
    os.chown(run / "request", 0, 0)
    agreed_step(job, 1)


def test_shards_stop_as_each_hears_and_warn_once_if_they_move_together(launch_stopping):
    job = launch_stopping(2, SHARD=1, STEPS=10_000, LEVEL=MULTIPLE, REQUESTER=1, REQUEST_AT=3)
    assert job.finish()["state"] == "stopped" and job.read("stop.0") and job.read("stop.1")
    assert len(job.lines("a collective save would then hang")) == 1


def test_the_command_says_when_the_program_never_asks(start, folder):
    program = wrapped(*python("import time; time.sleep(60)"))
    job = start(program, RANKBAR_DIR=folder / "state", RANKBAR_JOB="j")
    eventually(lambda: command(job, "status").returncode == 0, job.describe)
    stop = command(job, "stop")
    assert stop.returncode == 1 and "no way is known" in stop.stderr
    assert not job.lines("will turn true")


def test_check_tells_a_failed_job_and_keeps_the_json(start, folder):
    job = start([RANKBAR, "run", "--", "false"], RANKBAR_DIR=folder / "state", RANKBAR_JOB="j")
    job.wait()
    check = command(job, "status", "--check", "--json")
    assert (check.returncode, json.loads(check.stdout)["state"]) == (6, "failed")
    assert "needs a job" in rankbar("status", "--check").stderr
