"""One build of the preloaded library samples the MPI calls of any program."""

import pytest
from consumers import run
from harness import END, JOIN, MPIEXEC, MULTIPLE, ROOT, count, eventually, wait_for, write_script
from wrapped import STEPS, UNCHANGED, brief, rank_rows, wrapped

HERE = ROOT / "mpi_tests/launched"


@pytest.fixture
def launch_wrapped(start, folder):
    def launch_one(ranks, *program, **variables):
        state = {"RANKBAR_DIR": folder / "state", "RANKBAR_JOB": "j"}
        return start([MPIEXEC, "-n", ranks, *wrapped(*program)], **state | variables)

    return launch_one


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
@pytest.mark.parametrize("language", ["c", "mpi", "mpi_f08"])
def test_each_communication_of_a_silent_program_counts_once(start, folder, mpi, language):
    if language == "c":
        run(f"mpicc.{mpi}", HERE / "unchanged.c", "-o", folder / "program")
    else:
        run(
            f"mpifort.{mpi}",
            f"-DMODULE={language}",
            HERE / "unchanged.F90",
            "-o",
            folder / "program",
        )
    job = start([f"mpiexec.{mpi}", "-n", 2, *wrapped("./program", 199, "quiet")])
    assert brief(job.finish()) == ("done", 0, 400, 400)
    assert job.status["bars"][0]["unit"] == "MPI calls"


def test_a_slow_rank_spends_the_least_time_in_mpi(launch_wrapped, folder):
    job = launch_wrapped(2, UNCHANGED, 10**5, "quiet", 1, "slow", RANKBAR_STALL_AFTER=2)
    status = job.until(lambda status: status["elapsed"] > 6)
    assert count(status) > 0 and not status["alerts"] and status["bars"][0]["eta"] is None
    waiting, slow = (row["wait_share"] for row in rank_rows(folder))
    assert slow < 0.35 and waiting > 0.55  # they are 0 and 0.75 on an idle machine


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


def test_ranks_that_only_compute_are_not_called_stalled(launch_wrapped, folder):
    puppet = write_script(folder, 2, [["barrier"], wait_for("go"), ["finalize"]])
    job = launch_wrapped(2, *puppet, RANKBAR_STALL_AFTER=1)
    assert not job.until(lambda status: status["elapsed"] > 5)["alerts"]
    job.release()
    assert count(job.finish()) == 2 and len(job.lines("is unknown; give --match")) == 1


def test_a_program_with_no_output_and_no_mpi_has_unknown_progress(start):
    job = start(wrapped("sleep", 4), RANKBAR_STALL_AFTER=0.1)
    assert (job.finish()["state"], job.status["bars"]) == ("done", []) and not job.lines("stalled")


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


@pytest.mark.parametrize("linked", [False, True])
def test_another_pmpi_tool_still_sees_every_call(start, folder, linked):
    (folder / "tool.c").write_text("""
        #include <mpi.h>
        #include <stdio.h>
        static int calls;
        int MPI_Allreduce(const void* a, void* b, int n, MPI_Datatype t, MPI_Op o, MPI_Comm c) {
          ++calls;
          return PMPI_Allreduce(a, b, n, t, o, c);
        }
        int MPI_Finalize(void) { fprintf(stderr, "tool saw %d\\n", calls); return PMPI_Finalize(); }
    """)
    run("mpicc.openmpi", "-shared", "-fPIC", "tool.c", "-o", "tool.so", cwd=folder)
    run("mpicc.openmpi", HERE / "unchanged.c", *["tool.c"] * linked, "-o", "program", cwd=folder)
    preload = [] if linked else ["-x", f"LD_PRELOAD={folder}/tool.so"]
    job = start(["mpiexec.openmpi", "-n", 2, *preload, *wrapped("./program", 20, "quiet")])
    assert count(job.finish()) == 42 and job.err.count("tool saw 20") == 2


@pytest.mark.parametrize("option", ["-static", "-fsanitize=address"])
def test_a_program_that_takes_no_preloaded_library_still_runs(start, folder, option):
    (folder / "main.c").write_text(
        '#include <stdio.h>\nint main(void) { puts("step 4"); return 0; }'
    )
    run("gcc", option, "main.c", "-o", "program", cwd=folder)
    job = start(wrapped("./program", options=[*STEPS, "--total", 4]), ASAN_OPTIONS="detect_leaks=0")
    assert brief(job.finish()) == ("done", 0, 4, 4) and job.out == "step 4\n"
