"""One build of the preloaded library samples the MPI calls of any program."""

import pytest
from harness import (
    END,
    JOIN,
    MPIEXEC,
    MULTIPLE,
    PROGRAMS,
    count,
    eventually,
    wait_for,
    write_script,
)
from wrapped import STEPS, UNCHANGED, brief, rank_rows, wrapped


@pytest.fixture
def launch_wrapped(start, folder):
    def launch_one(ranks, *program, **variables):
        state = {"RANKBAR_DIR": folder / "state", "RANKBAR_JOB": "j"}
        return start([MPIEXEC, "-n", ranks, *wrapped(*program)], **state | variables)

    return launch_one


@pytest.mark.every_mpi
@pytest.mark.parametrize("program", ["unchanged", "unchanged_mpi", "unchanged_mpi_f08"])
def test_each_communication_of_a_silent_program_counts_once(start, program):
    job = start([MPIEXEC, "-n", 2, *wrapped(PROGRAMS / program, 199, "quiet")])
    assert brief(job.finish()) == ("done", 0, 400, 400)
    assert job.status["bars"][0]["unit"] == "MPI calls"


def test_a_slow_rank_spends_the_least_time_in_mpi(launch_wrapped, folder):
    job = launch_wrapped(2, UNCHANGED, 10**5, "quiet", 1, "slow", RANKBAR_STALL_AFTER=2)
    status = job.until(lambda status: status["elapsed"] > 6)
    assert count(status) > 0 and not status["alerts"] and status["bars"][0]["eta"] is None
    waiting, slow = (row["wait_share"] for row in rank_rows(folder))
    assert 0 <= slow < waiting <= 1


@pytest.mark.parametrize("fault, call", [("hang", "MPI_Barrier"), ("poll", "MPI_Test")])
def test_a_silent_program_that_hangs_is_stalled_and_each_rank_shows_its_call(
    launch_wrapped, folder, fault, call
):
    job = launch_wrapped(3, UNCHANGED, 150, "quiet", 1, fault, RANKBAR_STALL_AFTER=2)
    alert = job.until_alert("stalled")
    assert alert["ranks"] == [1] and "no MPI communication has completed" in alert["text"]
    assert (count(job.status), job.status["bars"][0]["rate"]) == (450, None)
    assert [row["wait_call"] for row in rank_rows(folder)] == [call, None, call]
    job.release()
    assert job.finish()["state"] == "done"


@pytest.mark.every_mpi
def test_calls_of_mpi_4_are_seen_and_a_call_that_throws_has_ended(launch_wrapped):
    job = launch_wrapped(3, PROGRAMS / "mpi4_calls", RANKBAR_STALL_AFTER=2, RANKBAR_STACKS=0)
    alert = job.until_alert("stalled")
    is_mpi_4 = b"MPI_Allreduce_c" in (PROGRAMS / "mpi4_calls").read_bytes()
    call = "MPI_Allreduce" if is_mpi_4 else "MPI_Comm_split_type"
    assert alert["ranks"] == [0] and f"outside MPI; the other 2 wait in {call}." in alert["text"]
    job.release()
    assert count(job.finish()) == 3 * (3 if is_mpi_4 else 2)


def test_ranks_that_only_compute_are_not_called_stalled(launch_wrapped, folder):
    puppet = write_script(folder, 2, [["barrier"], wait_for("go"), ["finalize"]])
    job = launch_wrapped(2, *puppet, RANKBAR_STALL_AFTER=1)
    assert not job.until(lambda status: status["elapsed"] > 5)["alerts"]
    job.release()
    assert count(job.finish()) == 2 and len(job.lines("is unknown; give --match")) == 1


def test_a_program_with_no_output_and_no_mpi_has_unknown_progress(start):
    job = start(wrapped("sleep", 4), RANKBAR_STALL_AFTER=0.1)
    assert (job.finish()["state"], job.status["bars"]) == ("done", []) and not job.lines("stalled")


@pytest.mark.every_mpi
def test_rankbars_own_calls_are_not_the_programs(launch_wrapped, folder):
    job = launch_wrapped(
        2, *write_script(folder, 2, [JOIN, wait_for("go"), *END], MULTIPLE), RANKBAR_INTERVAL=0.001
    )
    eventually(lambda: job.status.get("elapsed", 0) > 5, job.describe)
    # Its thread polls without pause, so it would be seen inside MPI_Test or polling with it.
    for _ in range(3):
        assert [row["wait_call"] for row in rank_rows(folder)] == [None, None]
    job.release()
    assert job.finish()["exit_code"] == 0


@pytest.mark.every_mpi
@pytest.mark.parametrize("linked", [False, True])
def test_another_pmpi_tool_still_sees_every_call(start, linked):
    preload = [] if linked else ["env", f"LD_PRELOAD={PROGRAMS}/libpmpi_tool.so"]
    program = PROGRAMS / "unchanged_with_tool" if linked else UNCHANGED
    job = start([MPIEXEC, "-n", 2, *preload, *wrapped(program, 20, "quiet")])
    assert count(job.finish()) == 42 and job.err.count("tool saw 20") == 2


@pytest.mark.parametrize("program", ["one_step_static", "one_step_asan"])
def test_a_program_that_takes_no_preloaded_library_still_runs(start, program):
    command = wrapped(PROGRAMS / program, options=[*STEPS, "--total", 4])
    job = start(command, ASAN_OPTIONS="detect_leaks=0")
    assert brief(job.finish()) == ("done", 0, 4, 4) and job.out == "step 4\n"
