"""`rankbar watch` stays with a job until it ends, and passes on all its alerts."""

import os
import re
import signal
import time

import pytest
from harness import (
    CLOSE,
    END,
    JOIN,
    MULTIPLE,
    NO_MPI,
    PLAIN,
    PROGRAMS,
    RANKBAR,
    bar,
    eventually,
    item,
    wait_for,
    write_script,
)


@pytest.fixture
def named(folder):
    return {"RANKBAR_DIR": folder / "state", "RANKBAR_JOB": "j"}


@pytest.fixture
def run(start_beside, named):
    """Starts a process that is one run of the job "j"."""

    def start_run(name, *work, **variables):
        steps = [["from_environment", name], *work, CLOSE]
        return start_beside(
            name, lambda own: write_script(own, 1, steps, NO_MPI), **named | variables
        )

    return start_run


@pytest.fixture
def watch(start_beside, named):
    """Starts the command, and returns once it has shown an ETA."""

    def start_watch(target="j", **variables):
        command = [RANKBAR, "watch", "--wait", target]
        variables |= {"RANKBAR_DIR": named["RANKBAR_DIR"], "RANKBAR_LOG_INTERVAL": 1}
        watcher = start_beside("watch", command, RANKBAR_STATUS="", **variables)
        eventually(lambda: watcher.lines("ETA"), watcher.describe)
        return watcher

    return start_watch


def with_trouble(name, kind):
    """Works well until the file "trouble" exists, and ends when "go" does."""
    trouble = {"overrun": [["add", name, 10**6], ["until", "go", item(0.02, name)]], "stalled": []}
    working = ["until", "trouble", item(0.02, name)]
    return [bar(name, total=10**5), working, *trouble[kind], wait_for("go")]


@pytest.mark.parametrize("kind", ["overrun", "stalled"])
@pytest.mark.parametrize("troubled", [["second"], ["first", "second"]], ids="+".join)
def test_the_alerts_of_runs_side_by_side_are_each_shown_once(run, watch, kind, troubled):
    runs = {
        name: run(name, *with_trouble(name, kind), RANKBAR_STALL_AFTER=2)
        for name in ("first", "second")
    }
    for job in runs.values():
        job.until_count(10)
    watcher = watch()
    for name in troubled:
        runs[name].release("trouble")
        runs[name].until_alert(kind)
        told = re.compile(rf'rankbar\S*: {kind}: .*"{name}"')
        eventually(lambda told=told: told.search(watcher.err), watcher.describe)
    runs["second"].run_for(2)
    assert len(watcher.lines(f": {kind}: ")) == len(troubled) and not watcher.lines("cleared")
    for job in runs.values():
        job.release("trouble")
        job.release()
    assert watcher.wait() == 0, watcher.err


def a_minute_of_work(level, work="shard"):
    loop = ["together_until" if work == "lockstep" else "until", "go", item(0.05)]
    steps = [bar(work=work, total=1200), loop]
    return [["from_environment"], *steps, CLOSE] if level == NO_MPI else [JOIN, *steps, *END]


def signal_all(job, ranks, number):
    for rank in range(ranks):
        os.kill(job.pid(rank), number)


@pytest.mark.parametrize(
    "level, work, target",
    [(MULTIPLE, "shard", "job"), (PLAIN, "lockstep", "file"), (NO_MPI, "shard", "job")],
)
def test_watch_outlasts_a_suspension_of_the_whole_job(launch, named, watch, level, work, target):
    job = launch(2, a_minute_of_work(level, work), level, **named)
    job.until_count(10)
    watcher = watch("j" if target == "job" else job.folder / "status.json")
    signal_all(job, 2, signal.SIGSTOP)
    time.sleep(6)
    signal_all(job, 2, signal.SIGCONT)
    job.until_count(job.status["bars"][0]["count"] + 40)
    job.release()
    job.finish()
    assert watcher.wait() == 0 and watcher.lines("job done"), watcher.err


@pytest.mark.parametrize(
    "level, work", [(MULTIPLE, "shard"), (PLAIN, "lockstep"), (NO_MPI, "shard")]
)
def test_a_suspension_raises_no_alert(launch, named, level, work):
    job = launch(2, a_minute_of_work(level, work), level, RANKBAR_STALL_AFTER=4, **named)
    before = job.until(lambda status: status["bars"][0]["eta"] and status["elapsed"] > 1.5)
    signal_all(job, 2, signal.SIGSTOP)
    time.sleep(6)
    signal_all(job, 2, signal.SIGCONT)
    job.until(lambda status: status["elapsed"] > before["elapsed"] + 12)
    job.release()
    job.finish()
    assert not re.search("rankbar: (stalled|silent|slow)", job.err), job.err


@pytest.mark.parametrize("suspended", [False, True])
def test_watch_gives_up_on_a_job_that_was_killed(launch, named, watch, suspended):
    job = launch(2, a_minute_of_work(MULTIPLE), **named)
    watcher = watch()
    if suspended:
        signal_all(job, 2, signal.SIGSTOP)
        time.sleep(6)
    job.stop()
    assert watcher.wait() == 1 and watcher.lines("job stale")


@pytest.mark.parametrize(
    "call, target",
    [(call, "job") for call in ("open", "opendir", "readdir", "stat")]
    + [("open", "file"), ("stat", "file")],
)
def test_watch_tries_again_after_a_read_that_failed(folder, run, watch, call, target):
    # If only the earlier run is read, the job looks done.
    run("earlier", bar("setup", total=5), ["add", "setup", 5]).finish()
    job = run("later", bar(total=10**5), ["until", "go", item(0.02)])
    job.until_count(10)
    fault = folder / "fault"
    path = "j" if target == "job" else job.folder / "status.json"
    watcher = watch(path, LD_PRELOAD=PROGRAMS / "libstale_handles.so", CALL=call, FAULT=fault)

    for calls_before in range({"readdir": 6, "stat": 8}.get(call, 4)):
        fault.write_text(str(calls_before))
        eventually(lambda: not fault.exists(), watcher.describe)
        job.run_for(0.7)  # so that good reads come between the faults
        assert watcher.process.poll() is None, watcher.err
    job.release()
    items = job.finish()["bars"][0]["count"]
    assert watcher.wait() == 0 and watcher.lines(f"{items}/100000"), watcher.err
