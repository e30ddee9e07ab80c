"""Batch jobs that have several steps or are suspended, as seen from the login node."""

import json
import re
import shlex
import time

import pytest
from harness import CLOSE, NO_MPI, RANKBAR, bar, item, wait_for, write_script

PAUSE = "until [ -e go ]; do sleep 0.1; done"


@pytest.fixture
def step(folder):
    """The line of a batch script that runs the puppet on two tasks."""

    def line(name, *work):
        (folder / name).mkdir()
        command = write_script(folder / name, 2, [["from_environment"], *work, CLOSE], NO_MPI)
        return shlex.join(["srun", "-n", "2", *command])

    return line


@pytest.fixture
def watch(login, start_beside):
    def start_watch(*words):
        return start_beside("watch", [RANKBAR, "watch", "--wait", *words], **login.variables)

    return start_watch


def two_seconds(name="work"):
    return [bar(name, total=20), ["repeat", 20, item(0.1, name)]]


def test_the_report_adds_up_steps_and_tasks_with_nothing_set(login, step):
    def report(job):
        page = login.run(RANKBAR, "report", job, "--html", "page.html")
        assert (page.returncode, page.stderr) == (0, "")
        return json.loads(login.run(RANKBAR, "report", job, "--json").stdout)

    # The first step lasts until squeue has said when the allocation began.
    first = step("first", *two_seconds("a"), wait_for("go"))
    steps = ["sleep 5", first, step("second", *two_seconds("b"))]
    job = login.wrap("; ".join(steps), "-n", 2, "--time=5")
    login.until(job, lambda status: status["time_left"])
    (login.folder / "go").touch()
    elapsed = login.wait(job)["elapsed"]
    figures = report(job)
    seconds = {each["name"]: each["seconds"] for each in figures["bars"]}
    assert list(seconds) == ["a", "b"] and min(seconds.values()) >= 2
    assert 2 * sum(seconds.values()) <= 3600 * figures["core_hours"] <= 2 * elapsed + 1
    assert figures["time_to_ask"]["seconds"] >= 1.1 * (elapsed + 4.5)
    assert "not counting" not in figures["time_to_ask"]["basis"]
    assert "<svg" in (login.folder / "page.html").read_text()

    short = login.wrap("sleep 2; seq 3 | rankbar pipe --total 3", "--time=5")
    login.wait(short)
    assert "not counting any time before" in report(short)["time_to_ask"]["basis"]

    array = login.wrap("(seq 3; sleep 2) | rankbar pipe --total 3", "--array=0-1")
    login.wait(array)
    tasks = [report(f"{array}_{task}")["core_hours"] for task in (0, 1)]
    assert report(array)["core_hours"] == pytest.approx(sum(tasks)) and min(tasks) > 0


def test_watch_ends_between_steps_and_says_that_the_allocation_lives(login, step):
    steps = [step("first", *two_seconds()), PAUSE, step("second", *two_seconds())]
    job = login.wrap("; ".join(steps), "-n", 2)
    between = login.run(RANKBAR, "watch", "--wait", job)
    assert between.returncode == 0
    assert "allocation" in between.stderr and "--all-steps" in between.stderr
    (login.folder / "go").touch()
    login.wait(job)
    after = login.run(RANKBAR, "watch", job)
    assert after.returncode == 0 and "--all-steps" not in after.stderr


def test_the_time_of_a_job_covers_all_its_steps(login, step):
    steps = [step(name, *two_seconds()) for name in ("first", "second", "third")]
    submitted = time.monotonic()
    job = login.wrap("; ".join(steps), "-n", 2)
    assert 6 <= login.wait(job)["elapsed"] <= time.monotonic() - submitted


@pytest.mark.parametrize("ending, code", [([], 0), ([["return", 3]], 1)], ids=["good", "failed"])
def test_watch_of_all_steps_stays_until_the_allocation_ends(login, step, watch, ending, code):
    first, second = (step(name, *two_seconds(name)) for name in ("mesh", "solve"))
    last = step("plot", *two_seconds("plot"), *ending)
    job = login.wrap(f"{first}; {PAUSE}; {second}; {last}", "-n", 2)
    watcher = watch(job, "--all-steps")
    login.until(job, lambda status: status["state"] == "done")
    time.sleep(6)  # longer than it takes a quiet job to go stale
    assert watcher.process.poll() is None, watcher.err
    (login.folder / "go").touch()
    assert watcher.wait() == code, watcher.err
    assert all(watcher.lines(f"{name}: done, 100% 40/40") for name in ("mesh", "solve"))
    assert ("job failed" if code else "job done") in watcher.lines("job ")[-1]


def test_watch_of_all_steps_ends_when_the_job_is_cancelled_in_a_step(login, step, watch):
    endless = step("solve", bar(total=10**5), ["until", "go", item(0.1)])
    job = login.wrap(endless, "-n", 2)
    watcher = watch(job, "--all-steps")
    login.until(job, lambda status: status["bars"][0]["count"] > 20)
    login.run("scancel", job)
    assert watcher.wait() == 1, watcher.err


@pytest.mark.parametrize("launcher", ["", "srun -n 1"])
def test_watch_of_all_steps_is_refused_inside_the_allocation(login, step, launcher):
    watching = f'{launcher} rankbar watch "$SLURM_JOB_ID" --all-steps; echo "exit code $?"'
    login.wait(login.wrap(f"{step('first', bar(), *item(0))}; {watching}", "-n", 2))
    assert "exit code 1" in login.logs() and "inside" in login.logs()


def test_a_suspended_job_is_watched_to_its_end_and_its_time_limit_moves(login, step, watch):
    def limit_by_the_jobs_clock(status):
        return status["elapsed"] + status["age"] + (status["time_left"] or 0)

    work = step("solve", bar(total=2000), ["until", "go", item(0.1)])
    job = login.wrap(work, "-n", 2, "--time=60")
    watcher = watch(job)
    first = login.until(job, lambda status: status["time_left"] and status["bars"][0]["eta"])
    assert login.run("scontrol", "suspend", job).returncode == 0
    time.sleep(16)
    before = login.until(job, lambda status: True)["bars"][0]["count"]
    assert login.run("scontrol", "resume", job).returncode == 0
    login.until(job, lambda status: status["bars"][0]["count"] > before + 140)
    moved = limit_by_the_jobs_clock(first) + 13  # SLURM counts in whole seconds
    login.until(job, lambda status: limit_by_the_jobs_clock(status) > moved)
    (login.folder / "go").touch()
    assert login.wait(job)["state"] == "done"
    assert watcher.wait() == 0, watcher.err + login.logs()
    assert not re.search("rankbar: (time_limit|stalled|silent)", login.logs() + watcher.err)
