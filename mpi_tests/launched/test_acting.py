"""RANKBAR_ON_ALERT, `watch --on-alert` and RANKBAR_ABORT_AFTER, on real jobs that hang."""

import json
import os
import signal
from pathlib import Path

import pytest
from harness import (
    BARRIER,
    END,
    JOIN,
    MPIEXEC,
    MULTIPLE,
    NO_MPI,
    PLAIN,
    RANKBAR,
    bar,
    descendants,
    eventually,
    item,
    kill_tree,
    rankbar,
    status_of,
    wait_for,
)
from wrapped import STEPS, UNCHANGED, wrapped

HOSTILE = "$(touch hacked)'; touch hacked; `touch hacked`\n"


def on_every_mpi(*values):
    return pytest.param(*values, marks=pytest.mark.every_mpi)


def hanging(stuck_rank, level, name="work"):
    together = [] if level == NO_MPI else [BARRIER]

    def steps(rank):
        join = ["from_environment"] if level == NO_MPI else JOIN
        work = [join, bar(name, work="lockstep", total=9), *item(0.1, name), *item(0.1, name)]
        waits = rank == stuck_rank or level == NO_MPI
        return [*work, *([wait_for("go")] if waits else []), *together, *END[: len(together) + 1]]

    return steps


def alerts_in(path):
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


def has_ended(pid):
    stat = Path(f"/proc/{pid}/stat")
    return not stat.exists() or ") Z " in stat.read_text()


def test_the_command_gets_each_alert_once_and_as_data(launch, folder):
    steps = [JOIN, bar(HOSTILE, total=1), ["add", HOSTILE, 2], wait_for("go"), *END]
    job = launch(2, steps, RANKBAR_ON_ALERT="cat >> alerts", RANKBAR_JOB="j", RANKBAR_STALL_AFTER=1)
    eventually(lambda: len(alerts_in(folder / "alerts")) == 2, job.describe)
    job.run_for(2)
    job.release()
    job.finish()
    told = {alert["kind"]: alert for alert in alerts_in(folder / "alerts")}
    assert len(alerts_in(folder / "alerts")) == 2 and told["stalled"]["stacks"]
    assert (told["overrun"]["schema"], told["overrun"]["job"]) == (1, "j")
    assert "touch hacked" in told["overrun"]["text"] and not (folder / "hacked").exists()


@pytest.mark.parametrize("command", ["exit 3", "sleep 50", "yes | head -c 100000000; yes >&2"])
def test_a_command_that_fails_hangs_or_floods_harms_nothing(launch, folder, command):
    shell = f"echo $$ > command; {command}"
    job = launch(2, hanging(1, MULTIPLE), RANKBAR_ON_ALERT=shell, RANKBAR_STALL_AFTER=1)
    pid = eventually(
        lambda: (folder / "command").exists() and (folder / "command").read_text(), job.describe
    )
    try:
        job.run_for(1)
        job.release()
        assert job.finish()["state"] == "done" and len(job.out + job.err) < 5000
        assert bool(job.lines("ON_ALERT has failed with exit code 3")) == (command == "exit 3")
        assert has_ended(int(pid)) == (command == "exit 3")
    finally:
        if not has_ended(int(pid)):
            kill_tree(int(pid))


def test_watch_runs_it_for_an_alert_and_when_the_job_goes_stale(launch, start_beside, folder):
    published = {"RANKBAR_DIR": folder / "state", "RANKBAR_JOB": "j"}
    job = launch(2, hanging(1, MULTIPLE), RANKBAR_STALL_AFTER=1, **published)
    command = [RANKBAR, "watch", "--wait", "--on-alert", "cat >> alerts", "j"]
    watch = start_beside("watch", command, **published)
    eventually(lambda: alerts_in(folder / "watch/alerts"), watch.describe)
    job.stop()
    assert watch.wait() == 1
    assert [alert["kind"] for alert in alerts_in(folder / "watch/alerts")] == ["stalled", "stale"]


def assert_aborted(job, kind, pids, stacks_have="frames"):
    assert job.wait() == 124, job.describe()
    for status in (job.status, status_of("j", job.folder / "state")):
        assert (status["state"], status["exit_code"]) == ("failed", 124), job.describe()
        [alert] = [alert for alert in status["alerts"] if alert["kind"] == kind]
        assert any(group[stacks_have] for group in alert["stacks"])
    assert job.lines("ending the job with exit code 124") and job.lines("job failed after")
    assert rankbar("status", "--check", "j", RANKBAR_DIR=job.folder / "state").returncode == 6
    eventually(lambda: all(map(has_ended, pids)), job.describe)


@pytest.fixture
def aborting(folder):
    return {
        "RANKBAR_STALL_AFTER": 2,
        "RANKBAR_ABORT_AFTER": 1,
        "RANKBAR_DIR": folder / "state",
        "RANKBAR_JOB": "j",
    }


@pytest.mark.parametrize(
    ("stuck", "level"), [on_every_mpi(0, PLAIN), on_every_mpi(2, MULTIPLE), (1, NO_MPI)]
)
def test_a_hung_job_is_ended(launch, aborting, stuck, level):
    job = launch(3, hanging(stuck, level), level, **aborting)
    assert_aborted(job, "stalled", [job.pid(rank) for rank in range(3)])


@pytest.mark.parametrize(
    ("frozen", "level"),
    [(0, PLAIN), on_every_mpi(0, MULTIPLE), (0, NO_MPI), on_every_mpi(2, PLAIN)],
)
def test_a_job_with_a_frozen_rank_is_ended(launch, aborting, frozen, level):
    job = launch(
        3,
        hanging(frozen, level),
        level,
        **aborting | {"RANKBAR_STALL_AFTER": 8 if frozen else 3, "RANKBAR_ABORT_AFTER": 2},
    )
    job.until_count(2)
    job.run_for(1)
    os.kill(job.pid(frozen), signal.SIGSTOP)
    assert_aborted(job, "silent", [job.pid(rank) for rank in range(3)])


@pytest.mark.every_mpi
@pytest.mark.parametrize("outside", [False, True])
def test_a_hung_program_under_run_is_ended(start, aborting, outside):
    program = [UNCHANGED, 50, "print", 0, "hang"]
    command = (
        wrapped(MPIEXEC, "-n", 2, *program, options=STEPS)
        if outside
        else [MPIEXEC, "-n", 2, *wrapped(*program, options=STEPS)]
    )
    job = start(command, **aborting)
    job.until_alert("stalled")
    assert_aborted(job, "stalled", descendants(job.process.pid), "note" if outside else "frames")


def test_a_job_that_hangs_on_uneven_data_is_ended(launch, aborting):
    def steps(rank):
        work = [JOIN, bar(work="lockstep", total=2 + rank), *item(0.1), *item(0.1)]
        return [*work, wait_for("go"), *END]

    job = launch(2, steps, **aborting)
    assert job.wait() == 124 and [alert["kind"] for alert in job.status["alerts"]] == ["ran_out"]


def test_a_job_that_recovers_in_time_is_left_alone(launch, aborting):
    job = launch(2, hanging(1, PLAIN), PLAIN, **aborting | {"RANKBAR_ABORT_AFTER": 60})
    job.until_alert("stalled")
    job.run_for(2)
    job.release()
    assert job.finish()["state"] == "done"
