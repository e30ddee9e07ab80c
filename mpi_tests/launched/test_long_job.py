"""Real jobs with default settings that are old enough for their rounds to be 0.4 s apart."""

import os
import signal
import time

from harness import (
    END,
    JOIN,
    MPIEXEC,
    MULTIPLE,
    PLAIN,
    PROGRAMS,
    agreed_step,
    bar,
    count,
    eventually,
    item,
    rankbar,
    write_added,
    write_script,
)

RANKS = 3
LEVELS = {"threaded": MULTIPLE, "polled": PLAIN}


def counting(level):
    def steps(rank):
        def until(name):
            return [["until", name, item(0.05)], ["write_rounds", f"rounds.{name}.{rank}"]]

        work = [*until("first"), *until("second"), *until("go")]
        return [JOIN, bar(total=10**6), *work, write_added(rank), *END]

    return lambda folder: [MPIEXEC, "-n", RANKS, *write_script(folder, RANKS, steps, level)]


def rounds_at(job, name):
    job.release(name)
    return eventually(lambda: job.read(f"rounds.{name}.0"), job.describe)


def check_rounds_are_rarer(job):
    # A busy machine can only make the rounds fewer, so the limit does not depend on its speed.
    started = time.monotonic()
    first = rounds_at(job, "first")
    job.run_for(4)
    rounds = rounds_at(job, "second") - first
    assert 0 < rounds <= (time.monotonic() - started) / 0.4 + 2


def check_frozen_rank_is_named_and_the_count_is_exact(job):
    assert not job.lines("silent"), job.describe()
    os.kill(job.pid(2), signal.SIGSTOP)
    assert job.until_alert("silent")["ranks"] == [2]
    os.kill(job.pid(2), signal.SIGCONT)
    job.until(lambda status: not status["alerts"])
    job.release()
    assert count(job.finish()) == sum(job.added(RANKS))


def check_ranks_stop_at_the_same_step(job):
    stop = rankbar("stop", "j", RANKBAR_DIR=job.folder / "state")
    assert (stop.returncode, stop.stderr) == (0, "")
    agreed_step(job, RANKS)


def test_an_old_job_has_fewer_rounds_and_still_names_a_frozen_rank_and_stops(start_beside, folder):
    """The jobs run side by side, so that the test waits for them to age only once."""

    def start(name, command, **variables):
        published = {"RANKBAR_DIR": folder / name / "state", "RANKBAR_JOB": "j"}
        return start_beside(name, command, **published | variables)

    counters = [start(mode, counting(level)) for mode, level in LEVELS.items()]
    solver = [MPIEXEC, "-n", RANKS, PROGRAMS / "stopping"]
    solvers = [
        start(f"stop-{mode}", solver, LEVEL=level or 0, STEP_TIME=0.5)
        for mode, level in LEVELS.items()
    ]
    for job in counters + solvers:
        job.until(lambda status: status["elapsed"] > 42)

    for job in solvers:
        check_ranks_stop_at_the_same_step(job)
    for job in counters:
        check_rounds_are_rarer(job)
        check_frozen_rank_is_named_and_the_count_is_exact(job)
