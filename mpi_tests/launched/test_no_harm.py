"""What a program could notice of rankbar, or suffer from it. scenarios.cpp has the programs."""

import os
import signal
import time

import pytest
from harness import MPIEXEC, PROGRAMS, count, eventually

SCENARIOS = PROGRAMS / "scenarios"
LEVELS = ["no_mpi", "plain", "multiple"]
MOST_BARS = 4096


@pytest.fixture
def scenario(folder, start):
    """By default there are two ranks with MPI, and one process without."""

    def start_one(name, level="no_mpi", variant="", ranks=None, **variables):
        ranks = ranks or (1 if level == "no_mpi" else 2)
        launcher = [MPIEXEC, "-n", ranks] if ranks > 1 else []
        return start([*launcher, SCENARIOS, name, level, variant], **variables)

    return start_one


def run_in(window, name, variant=""):
    """Returns once the live bar is drawn."""
    window.run_command([SCENARIOS, name, "no_mpi", variant], line='{} >out; echo "exit $?"')
    window.until(r"^work .*/100k")


def finish_in(window):
    window.release()
    code = window.until(r"exit (\d+)$")[1]
    assert (code, (window.folder / "out").read_text()) == ("0", "")


def items_of(job, ranks):
    return sum(job.read(f"items.{rank}") for rank in range(ranks))


def let_rounds_pass(job):
    seen = 0
    for _ in range(4):
        seen = count(job.until_count(seen + 1))


def brief(status):
    (shown,) = status["bars"]
    return shown["count"], shown["total"], shown["state"]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("given_to", ["gauge", "cover", "cover_to", "source", "the C API"])
def test_extreme_numbers_raise_no_floating_point_trap(scenario, given_to, level):
    name = "extremes_in_c" if given_to == "the C API" else "extremes"
    job = scenario(name, level, given_to, RANKBAR_INTERVAL="50ms")
    let_rounds_pass(job)
    job.release()
    status = job.finish()
    assert status["state"] == "done"
    assert [bar["count"] for bar in status["bars"]] == [items_of(job, status["ranks"])] * 7


@pytest.mark.every_mpi
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", ["thread_state", "thread_state_in_c"])
def test_calls_keep_errno_the_rounding_mode_and_the_traps(scenario, folder, name, level):
    job = scenario(name, level, RANKBAR_INTERVAL="50ms", RANKBAR_DIR=folder / "state")
    let_rounds_pass(job)
    job.release()
    assert (job.wait(), job.out) == (0, "")


@pytest.mark.every_mpi
@pytest.mark.parametrize("level", ["no_mpi", "multiple"])
def test_a_pending_cancellation_waits_until_close_has_returned(scenario, level):
    status = scenario("cancelled_thread", level).finish()
    assert brief(status) == (30 * status["ranks"], 30 * status["ranks"], "done")
    assert status["state"] == "done"


@pytest.mark.parametrize("variant", ["plain", "subreaper"])
def test_the_program_never_notices_the_squeue_that_reads_the_time_limit(scenario, folder, variant):
    now = int(time.time())
    fields = f"s/%S/{now - 600}/; s/%e/{now + 3000}/; s/%l/1:00:00/; s/%T/RUNNING/"
    answer = f'while [ "$1" != -o ]; do shift; done; echo "$2" | sed "{fields}"'
    (folder / "squeue").write_text(f"#!/bin/sh\n{answer}\n")
    (folder / "squeue").chmod(0o755)
    slurm = {"SLURM_JOB_ID": 7, "HOME": folder, "PATH": f"{folder}:{os.environ['PATH']}"}
    job = scenario("own_child", variant=variant, **slurm)
    assert 2900 < job.until(lambda status: status["time_left"])["time_left"] <= 3000
    job.release()
    assert (job.wait(), job.out) == (0, "")


@pytest.mark.parametrize("variant", ["plain", "subreaper"])
def test_the_program_never_notices_the_process_that_guards_the_terminal(window, variant):
    run_in(window, "own_child", variant)
    finish_in(window)
    assert window.is_whole() and not window.bar_lines()


def written_to_own_files(folder):
    files = list(folder.glob("own.*"))
    assert len(files) == 32
    return b"".join(file.read_bytes() for file in files)


def test_files_that_take_over_our_descriptors_are_left_alone(scenario, folder):
    outputs = {"RANKBAR_HISTORY": folder / "history", "RANKBAR_DIR": folder / "state"}
    job = scenario("close_descriptors", RANKBAR_LOG_INTERVAL="1s", **outputs)
    before = count(job.until_count(1))
    job.release("close")
    job.until_count(before + 250)
    job.release()
    assert (job.wait(), job.out, written_to_own_files(folder)) == (0, "", b"")
    assert (job.status["state"], count(job.status)) == ("done", items_of(job, 1))


def test_files_that_take_over_the_terminals_descriptors_are_left_alone(window):
    run_in(window, "close_descriptors")
    window.release("close")
    eventually((window.folder / "own.31").exists, window.text)
    finish_in(window)
    assert written_to_own_files(window.folder) == b""
    eventually(window.is_whole, window.text)


@pytest.mark.every_mpi
@pytest.mark.parametrize(
    "level, job_is",
    [("no_mpi", "open"), ("no_mpi", "closed"), ("no_mpi", "destroyed"), ("multiple", "open")],
)
def test_a_process_whose_main_calls_pthread_exit_ends(scenario, level, job_is):
    job = scenario("exit_main_thread", level, job_is)
    assert job.wait() == 0, job.describe()
    ranks = job.status["ranks"]
    assert job.out == "exit hook\n" * ranks
    assert (job.status["state"], count(job.status)) == ("done", 30 * ranks)


def test_after_pthread_exit_the_process_lasts_as_long_as_its_own_threads(scenario):
    job = scenario("exit_main_thread", variant="other_thread")
    job.until_count(250)
    job.release()
    assert (job.wait(), job.out) == (0, "thread ended\nexit hook\n")
    assert (job.status["state"], count(job.status)) == ("done", items_of(job, 1))


def test_after_pthread_exit_a_signal_still_ends_a_slow_exit_hook(scenario):
    job = scenario("exit_main_thread", variant="slow_hook")
    eventually(lambda: "exit hook" in job.out, job.describe)
    job.process.terminate()
    assert job.wait() == -signal.SIGTERM


@pytest.mark.every_mpi
@pytest.mark.parametrize(
    "level, ranks, limited",
    [
        ("no_mpi", 1, "0"),
        *[(level, 2, limited) for level in LEVELS for limited in ("0", "1", "01")],
    ],
)
def test_with_no_room_for_a_thread_there_is_a_warning_and_an_exact_end(
    scenario, folder, level, ranks, limited
):
    folder.chmod(0o777)  # the ranks drop root privileges
    directory = {"RANKBAR_DIR": folder / "state"} if level == "no_mpi" else {}
    job = scenario("no_threads", level, limited, ranks, RANKBAR_STALL_AFTER=2, **directory)
    eventually(lambda: job.lines("cannot start a thread"), job.describe)
    job.release()
    assert (job.wait(), job.out) == (0, ""), job.describe()
    assert len(job.lines("cannot start a thread")) <= len(limited), job.err  # one for each rank
    items = items_of(job, ranks)
    assert (job.status["state"], brief(job.status)) == ("done", (items, items, "done"))
    assert job.lines(f"done, 100% {items}/{items}") and not job.lines("silent"), job.err


@pytest.mark.every_mpi
@pytest.mark.parametrize("level", ["plain", "multiple"])
@pytest.mark.parametrize("openers", ["012", "2"])
@pytest.mark.parametrize(
    "name, bars, counters", [("many_counters", 250, 64), ("many_bars", 2000, 0)]
)
def test_closing_with_many_names_takes_few_rounds(scenario, name, bars, counters, openers, level):
    job = scenario(name, level, openers, ranks=3)
    last = job.finish()

    times = len(openers)
    expected = {
        f"bar {bar}": (
            times * (bar + 1),
            {f"counter {n}": times * (64 * bar + n + 1) for n in range(counters)},
        )
        for bar in range(bars)
    }
    for status in [last, *(job.read(f"status.{rank}") for rank in range(3))]:
        shown = {
            bar["name"]: (bar["count"], {key: of["count"] for key, of in bar["counters"].items()})
            for bar in status["bars"]
        }
        assert status["state"] == "done" and shown == expected
    assert max(job.read(f"allreduces.{rank}") for rank in range(3)) < 200


@pytest.mark.parametrize("level", ["plain", "multiple"])
@pytest.mark.parametrize("names", [1300, 2000])
def test_closing_takes_few_rounds_when_each_rank_has_names_of_its_own(scenario, names, level):
    job = scenario("many_own_bars", level, names, ranks=3)
    shown = {bar["name"]: bar["count"] for bar in job.finish()["bars"]}
    opened = {f"rank {rank} bar {n}": n + 1 for rank in range(3) for n in range(names)}
    assert shown.items() <= opened.items() and len(shown) >= min(len(opened), MOST_BARS)
    assert max(job.read(f"allreduces.{rank}") for rank in range(3)) < 200


@pytest.mark.parametrize(
    "left_by, shown",
    [("break", (30, 30, "done")), ("return", (30, 30, "done")), ("throw", (29, 30, "failed"))],
)
def test_track_counts_an_item_unless_its_body_throws(scenario, left_by, shown):
    assert brief(scenario("leave_last_item", variant=left_by).finish()) == shown


@pytest.mark.parametrize("level", ["no_mpi", "multiple"])
@pytest.mark.parametrize("counted_by", ["track", "add"])
def test_threads_that_open_one_name_at_once_share_the_bar(scenario, counted_by, level):
    status = scenario("threads_share_a_name", level, counted_by).finish()
    assert brief(status) == (90 * status["ranks"], 90 * status["ranks"], "done")
