"""Starts real jobs and watches them from outside. puppet.cpp has the steps that scripts use."""

import contextlib
import functools
import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD", ROOT / "build/test"))
MPI_BUILD = Path(os.environ.get("TEST_MPI_BUILD", BUILD))  # has the programs that use MPI
MPIEXEC = os.environ.get("TEST_MPIEXEC", "mpiexec")
PROGRAMS = MPI_BUILD / "mpi_tests/launched"
PUPPET = PROGRAMS / "puppet"
RANKBAR = BUILD / "bin/rankbar"
NO_MPI, PLAIN, FUNNELED, SERIALIZED, MULTIPLE = "no MPI", None, 1, 2, 3
TIMEOUT = 90  # for what hangs, and never a measure of what is quick

JOIN, CLOSE, FINALIZE, BARRIER = ["join"], ["close"], ["finalize"], ["barrier"]
END = [CLOSE, FINALIZE]


def bar(name="work", **options):
    return ["bar", name, options]


def item(seconds, name="work"):
    return [["sleep", seconds], ["add", name, 1]]


def wait_for(path):
    """Steps that hold a rank, outside MPI and rankbar, until the file exists."""
    return ["until", str(path), [["sleep", 0.02]]]


@functools.cache
def scratch_state_home():
    """Removed when the tests end."""
    return tempfile.TemporaryDirectory(prefix="rb", ignore_cleanup_errors=True)


def environment(**variables):
    """Without the settings, the batch job or the state directory of whoever runs the tests."""
    own = ("RANKBAR_", "SLURM_", "NO_COLOR", "PYTHONUNBUFFERED", "XDG_STATE_HOME")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    kept["RANKBAR_REMEMBER"] = "0"  # or one test's job would predict the next one's
    if "RIG" not in kept:  # outside the test cluster, no real SLURM may be asked
        kept["PATH"] = f"{Path(__file__).parent / 'no_slurm'}:{kept['PATH']}"
    if "HOME" not in variables:
        kept["XDG_STATE_HOME"] = scratch_state_home().name
    return kept | {name: str(value) for name, value in variables.items()}


def eventually(condition, what, timeout=TIMEOUT):
    """Returns the first true value of `condition()`. `what()` describes a failure."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out; last seen:\n{what()}"
        time.sleep(0.03)
    return value


def descendants(pid):
    found = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, children.read_text().split()):
                found += [child, *descendants(child)]
    return found


def kill_tree(pid):
    for each in [*descendants(pid), pid]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(each, signal.SIGKILL)


def write_script(folder, ranks, steps, level=MULTIPLE):
    """`steps` is a list for all ranks, or a function of the rank. Returns the command to run."""
    each = [steps(rank) if callable(steps) else steps for rank in range(ranks)]
    each = [[["write_pid", f"{folder}/pid.{rank}"], *own] for rank, own in enumerate(each)]
    (folder / "script.json").write_text(json.dumps({"level": level, "ranks": each}))
    return [str(PUPPET), str(folder / "script.json")]


class Job:
    """A running command, with its output and its status file in `folder`."""

    def __init__(self, folder, command, **variables):
        self.folder = folder
        variables = {"RANKBAR_STATUS": folder / "status.json", "TMPDIR": folder} | variables
        with open(folder / "out", "wb") as out, open(folder / "err", "wb") as err:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                cwd=folder,
                env=environment(**variables),
            )

    @property
    def out(self):
        return (self.folder / "out").read_bytes().decode()

    @property
    def err(self):
        return (self.folder / "err").read_bytes().decode()

    def lines(self, part=" rankbar"):
        return [line for line in self.err.splitlines() if part in line]

    def read(self, name):
        path = self.folder / name
        return json.loads(path.read_text()) if path.exists() else None

    @property
    def status(self):
        return self.read("status.json") or {"state": None, "bars": [], "alerts": []}

    def describe(self):
        return f"{json.dumps(self.status)}\n{self.out[-2000:]}\n{self.err[-4000:]}"

    def until(self, condition):
        """The first Status that has a bar and meets the condition."""

        def check():
            running = self.process.poll() is None
            status = self.status
            if status["bars"] and condition(status):
                return status
            assert running, f"the job ended first:\n{self.describe()}"
            return None

        return eventually(check, self.describe)

    def until_count(self, least):
        return self.until(lambda status: status["bars"][0]["count"] >= least)

    def run_for(self, seconds):
        """The first Status that is `seconds` later, by the job's own clock."""
        then = self.until(lambda status: True)["elapsed"] + seconds
        return self.until(lambda status: status["elapsed"] >= then)

    def until_alert(self, kind):
        def of_kind(status):
            return [alert for alert in status["alerts"] if alert["kind"] == kind]

        return of_kind(self.until(of_kind))[0]

    def until_cleared(self, kind):
        """A job without MPI does not wait at its end for a rank that is still called silent."""
        return self.until(lambda status: all(alert["kind"] != kind for alert in status["alerts"]))

    def pid(self, rank):
        return eventually(lambda: self.read(f"pid.{rank}"), self.describe)

    def release(self, name="go"):
        (self.folder / name).touch()

    def wait(self, timeout=TIMEOUT):
        eventually(lambda: self.process.poll() is not None, self.describe, timeout)
        return self.process.returncode

    def finish(self):
        """The last Status of a job that must succeed."""
        assert self.wait() == 0, self.describe()
        return self.status

    def added(self, ranks, name="work"):
        """Each rank's own count, as its step `write_added(rank)` left it."""
        return [self.read(f"added.{rank}").get(name, 0) for rank in range(ranks)]

    def stop(self):
        if self.process.poll() is None:
            kill_tree(self.process.pid)
        self.process.wait()


def write_added(rank):
    return ["write_added", f"added.{rank}"]


def agreed_step(job, ranks=3):
    """The step at which a job has stopped, which each rank has written to `stop.RANK`."""
    status = job.finish()
    [step] = {job.read(f"stop.{rank}") for rank in range(ranks)}
    assert step > 0 and status["state"] == "stopped", job.describe()
    return step


def rankbar(*words, **variables):
    command = [RANKBAR, *map(str, words)]
    variables = environment(**variables)
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=TIMEOUT)


def status_of(job, directory):
    return json.loads(rankbar("status", "--json", job, RANKBAR_DIR=directory).stdout)


def lines_under(*folders):
    wc = 'find "$@" -type f -exec cat {} + | wc -l'
    return int(subprocess.check_output(["sh", "-c", wc, "sh", *folders]))


def history_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def count(status):
    return status["bars"][0]["count"]
