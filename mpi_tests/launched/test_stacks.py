"""Real jobs that hang: which rank is named, and the stacks in the alert and from the command."""

import contextlib
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from consumers import run
from harness import (
    FUNNELED,
    MPIEXEC,
    MULTIPLE,
    PROGRAMS,
    RANKBAR,
    ROOT,
    SERIALIZED,
    eventually,
    rankbar,
)
from wrapped import STEPS, UNCHANGED, wrapped

STUCK, FORBID = PROGRAMS / "stuck", PROGRAMS / "forbid"
SOURCE = ROOT / "mpi_tests/launched/stuck.cpp"
HOST = os.uname().nodename


def at(function, mark):
    lines = SOURCE.read_text().splitlines()
    [line] = [i for i, text in enumerate(lines, 1) if text.endswith(f"// {mark}")]
    return {"function": function, "file": "stuck.cpp", "line": line}


def call(function):
    return {"function": function, "file": None, "line": None}


WAITING = {"rank_ranges": [[0, 0], [2, 2]], "frames": [call("MPI_Barrier"), at("main", "BARRIER")]}
READING = [call("read"), at("mesh::load", "READ"), at("main", "LOAD")]


@pytest.fixture
def launch_stuck(start, folder):
    os.mkfifo(folder / "pipe")

    def launch_one(fault, level=0, before=(), program=STUCK, **variables):
        command = [MPIEXEC, "-n", 3, *before, program, fault, level]
        return start(command, **{"RANKBAR_STALL_AFTER": 2, "XDG_STATE_HOME": folder} | variables)

    return launch_one


def finish(job):
    job.release()
    with open(job.folder / "pipe", "r+b", 0) as pipe:
        pipe.write(b"x")
        assert job.finish()["bars"][0]["count"] == 60


def with_all_stacks(job, kind="stalled", unanswered=0):
    """On a busy machine an answer may come after the alert."""

    def is_complete(alert):
        notes = [group.get("note") for group in alert["stacks"]]
        return alert["kind"] == kind and notes and notes.count("no answer") == unanswered

    status = job.until(lambda status: any(map(is_complete, status["alerts"])))
    return next(filter(is_complete, status["alerts"]))


def stacks_command(job):
    return rankbar("stacks", "j", XDG_STATE_HOME=job.folder)


@pytest.mark.every_mpi
@pytest.mark.parametrize("level", [0, FUNNELED, SERIALIZED, MULTIPLE])
def test_a_rank_that_hangs_in_a_read_is_named_with_both_stacks(launch_stuck, folder, level):
    job = launch_stuck("read", level)
    alert = with_all_stacks(job)
    assert alert["ranks"] == [1] and alert["text"].endswith(
        f". Rank 1 ({HOST}, pid {job.pid(1)}) is outside MPI; the other 2 wait in MPI_Barrier."
    )
    assert alert["stacks"] == [{"rank_ranges": [[1, 1]], "frames": READING}, WAITING]
    finish(job)
    assert re.search(r"  1 rank   1    read < mesh::load \(stuck.cpp:\d+\) < main", job.err)
    assert re.search(r"  2 ranks  0,2  MPI_Barrier < main \(stuck.cpp:\d+\)\n", job.err)
    assert "hunter2" not in job.err


@pytest.mark.every_mpi
def test_ranks_in_different_calls_are_grouped_by_call(launch_stuck):
    alert = with_all_stacks(launch_stuck("receive"))
    assert alert["text"].endswith("waits in MPI_Recv; the other 2 wait in MPI_Barrier.")
    assert alert["ranks"] == [1] and alert["stacks"][1] == WAITING
    assert alert["stacks"][0]["frames"][0] == call("MPI_Recv")


@pytest.mark.every_mpi
def test_a_rank_that_spins_and_those_that_wait_on_its_core_have_whole_stacks(launch_stuck):
    on_one_core = ["taskset", "-c", max(os.sched_getaffinity(0))]
    job = launch_stuck("spin", MULTIPLE, on_one_core, OMPI_MCA_mpi_yield_when_idle=1)
    spinning, *others = with_all_stacks(job)["stacks"]
    assert others == [WAITING], job.describe()
    frames = spinning["frames"]
    assert [frame["function"] for frame in frames] == [
        "mesh::Refiner::spin",
        "mesh::refine",
        "main",
    ], job.describe()
    assert frames[1] == at("mesh::refine", "REFINE")
    finish(job)


def names_in(group):
    return [frame["function"] for frame in group["frames"]]


def test_without_perf_events_no_thread_is_stopped_until_the_user_asks(launch_stuck):
    job = launch_stuck("spin", MULTIPLE, [FORBID, "perf"], RANKBAR_JOB="j")
    spinning, waiting = with_all_stacks(job)["stacks"]
    assert spinning["frames"] == [] and "`rankbar stacks --force`" in spinning["note"]
    assert waiting["frames"] == WAITING["frames"]  # which the sampling library has noted
    forced = rankbar("stacks", "j", "--force", XDG_STATE_HOME=job.folder).stdout
    assert "mesh::Refiner::spin" in forced and "--force" not in forced
    finish(job)


def test_an_abort_comes_with_the_stacks_that_need_a_stop(launch_stuck):
    job = launch_stuck("spin", MULTIPLE, [FORBID, "perf"], RANKBAR_ABORT_AFTER=1)
    assert job.wait() != 0 and job.status["exit_code"] == 124
    [alert] = job.status["alerts"]
    assert names_in(alert["stacks"][0])[0] == "mesh::Refiner::spin", job.describe()


def test_where_tracing_is_forbidden_it_says_so_and_still_shows_a_blocked_rank(launch_stuck):
    job = launch_stuck("read", MULTIPLE, [FORBID, "both"], RANKBAR_JOB="j")
    alert = with_all_stacks(job)
    [reading] = [group for group in alert["stacks"] if group["rank_ranges"] == [[1, 1]]]
    assert alert["ranks"] == [1] and reading["frames"] == READING
    forced = rankbar("stacks", "j", "--force", XDG_STATE_HOME=job.folder).stdout
    assert "perf events are forbidden (Operation not permitted), and ptrace is forbidden" in forced
    finish(job)


def test_a_stripped_program_that_has_been_deleted_shows_offsets(launch_stuck, folder):
    run("strip", STUCK, "-o", folder / "app")
    job = launch_stuck("spin", program=folder / "app")
    job.until_count(1)
    (folder / "app").unlink()
    spinning = with_all_stacks(job)["stacks"][0]
    assert spinning["note"] == "app is stripped of its symbols"
    offsets = [frame["function"].removeprefix("app+") for frame in spinning["frames"]]
    assert f"stuck.cpp:{at('', 'REFINE')['line']}\n" in run("addr2line", "-e", STUCK, *offsets)


@pytest.mark.parametrize("program", ["stuck_O0", "stuck_clang_O0", "stuck_clang_O2"])
def test_a_blocked_function_that_needs_its_frame_pointer_is_unwound(launch_stuck, program):
    stacks = with_all_stacks(launch_stuck("read", program=PROGRAMS / program))["stacks"]
    assert stacks == [{"rank_ranges": [[1, 1]], "frames": READING}, WAITING]


@pytest.mark.parametrize("level", [0, MULTIPLE])
def test_when_rank_0_is_stopped_rank_1_gives_the_command_its_stack(launch_stuck, level):
    job = launch_stuck("read", level, RANKBAR_JOB="j")
    with_all_stacks(job)
    lines = stacks_command(job).stdout.splitlines()
    assert len(lines) == 2 and lines[0].startswith("1 rank   1    read < mesh::load (stuck.cpp:")
    assert lines[0] in rankbar("status", "j", XDG_STATE_HOME=job.folder).stdout
    os.kill(job.pid(0), signal.SIGSTOP)
    said = f"silent: rank 0 ({HOST}, pid {job.pid(0)}) has been silent"
    eventually(lambda: said in job.err, job.describe)
    lines = [line.split()[2:5] for line in stacks_command(job).stdout.splitlines()]
    assert lines == [["0", "MPI_Barrier", "<"], ["1", "read", "<"], ["2", "[no", "answer]"]]
    os.kill(job.pid(0), signal.SIGCONT)
    finish(job)
    ended = stacks_command(job)
    assert (ended.returncode, ended.stdout) == (1, "") and "the job has ended" in ended.stderr


def test_under_run_a_linked_program_that_is_stopped_still_has_a_stack(launch_stuck):
    job = launch_stuck("read", MULTIPLE, wrapped(), RANKBAR_JOB="j")
    assert with_all_stacks(job)["stacks"][1] == WAITING
    os.kill(job.pid(1), signal.SIGSTOP)
    assert with_all_stacks(job, "silent")["ranks"] == [1]
    lines = [line.split()[2:4] for line in stacks_command(job).stdout.splitlines()]
    assert lines == [["1", "read"], ["0,2", "MPI_Barrier"]]
    os.kill(job.pid(1), signal.SIGCONT)
    finish(job)


def test_under_run_the_stack_is_that_of_the_mpi_program_that_a_script_has_started(start):
    script = ["sh", "-c", '"$@"; true', "sh", UNCHANGED, 50, "print", 2, "block"]
    job = start([MPIEXEC, "-n", 3, *wrapped(*script, options=STEPS)], RANKBAR_STALL_AFTER=2)
    stuck, waiting = with_all_stacks(job)["stacks"]
    assert (stuck["rank_ranges"], stuck["frames"]) == ([[2, 2]], [call("pause"), call("main")])
    assert waiting["frames"] == [call("MPI_Barrier"), call("main")]


def test_stacks_can_be_turned_off(launch_stuck):
    job = launch_stuck("read", RANKBAR_STACKS=0, RANKBAR_JOB="j")
    alert = job.until_alert("stalled")
    assert (alert["ranks"], alert["stacks"]) == ([1], [])
    assert stacks_command(job).stdout == "3 ranks  0-2  [no stack: RANKBAR_STACKS is 0]\n"


def test_without_the_unwinder_it_says_what_is_missing(start, folder):
    (folder / "bin").mkdir(), (folder / "lib/rankbar").mkdir(parents=True)
    command = [shutil.copy(RANKBAR, folder / "bin"), "run", *STEPS, "--"]
    job = start([*command, "sh", "-c", "echo step 1; echo step 2; sleep 99"], RANKBAR_STALL_AFTER=1)
    assert "rankbar-unwind is not installed" in with_all_stacks(job)["stacks"][0]["note"]


def readers_of_symbols():
    """Each has a parent that starts it again if it runs out of memory, and both have the limit."""
    limited = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (
                (process / "comm").read_text() == "rankbar-unwind\n"
                and os.readlink(process / "ns/mnt") == os.readlink("/proc/self/ns/mnt")
                and re.search(r"data size +5\d{8} ", (process / "limits").read_text())
            ):
                parent = (process / "stat").read_text().split()[3]
                limited[process.name] = parent, (process / "oom_score_adj").read_text()
    return [score for parent, score in limited.values() if parent in limited]


def test_a_host_has_one_reader_of_symbols_which_is_limited_and_killed_first(launch_stuck):
    job = launch_stuck("read", RANKBAR_JOB="j")
    with_all_stacks(job)
    eventually(
        lambda: stacks_command(job).stdout and readers_of_symbols() == ["1000\n"], job.describe
    )
    finish(job)
