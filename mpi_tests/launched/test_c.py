"""The C API under mpirun. api/c_api_test.c has what one process can check."""

import math

import pytest
from harness import MPI_BUILD, MPIEXEC, count, eventually

pytestmark = pytest.mark.every_mpi

C_RANKS = MPI_BUILD / "mpi_tests/c_ranks"


def test_the_heat_example_solves_its_problem_in_lockstep(start):
    ranks, steps = 3, 200
    job = start([MPIEXEC, "-n", ranks, MPI_BUILD / "examples/heat", steps])
    shown = job.finish()["bars"][0]
    assert (shown["state"], shown["work"], shown["unit"]) == ("done", "lockstep", "steps")
    assert (shown["count"], shown["total"], shown["ranks"]) == (steps, steps, ranks)

    # A sine is an eigenvector of the scheme, so the answer is known.
    cells = 1000 * ranks
    angle = math.pi / (2 * (cells + 1))
    exact = (1 - math.sin(angle) ** 2) ** steps / math.tan(angle) / cells
    assert math.isclose(float(job.out.split()[-1]), exact, rel_tol=1e-9)
    assert math.isclose(shown["gauges"]["temperature"], exact, rel_tol=1e-6)


def test_the_heat_example_names_a_bad_argument(start):
    job = start([MPIEXEC, "-n", 2, MPI_BUILD / "examples/heat", "12x"])
    assert job.wait() == 2
    assert '"12x" is not a number of steps' in job.err


def test_add_drives_the_rounds_under_plain_init_and_settings_hold(start, folder):
    job = start([MPIEXEC, "-n", 2, C_RANKS, "count"], RANKBAR_STATUS="")

    def running():
        status = job.read("own.json")
        return status if status and status["bars"] and status["bars"][0]["ranks"] == 2 else None

    first = eventually(running, job.describe)
    eventually(lambda: count(running()) > count(first), job.describe)
    assert (first["state"], first["name"]) == ("running", "from c")
    assert 4000 < first["time_left"] <= 5000
    job.release()
    assert job.wait() == 0

    lines = [list(map(int, line.split())) for line in job.out.splitlines()]
    added = sum(own for _, own, _ in lines)
    assert sorted((rank, seen) for rank, _, seen in lines) == [(0, added), (1, added)]
    assert '"name":"from c"' in (folder / "history.jsonl").read_text()
    assert "rankbar_" in (folder / "metrics.prom").read_text()


def test_poll_drives_the_rounds_and_an_alert_names_the_phase(start):
    job = start([MPIEXEC, "-n", 2, C_RANKS, "stall"], RANKBAR_STALL_AFTER=0.2)
    status = job.until(lambda status: 'stuck in "read input"' in str(status["alerts"]))
    assert [(alert["kind"], alert["ranks"]) for alert in status["alerts"]] == [("stalled", [1])]
    job.release()
    assert job.finish()["state"] == "done"


def test_joining_at_the_wrong_time_is_a_code_and_a_message(start):
    job = start([MPIEXEC, "-n", 1, C_RANKS, "misuse"])
    job.finish()
    assert job.out.splitlines() == [
        "1 rankbar_mpi_join: was called before MPI_Init",
        "1 rankbar_mpi_join: was given MPI_COMM_NULL",
        "1 rankbar_mpi_join: was called after MPI_Finalize",
    ]


def test_bad_settings_on_one_rank_leave_no_other_waiting(start):
    job = start([MPIEXEC, "-n", 3, C_RANKS, "bad settings on rank 1"])
    job.finish()
    assert job.out.endswith("size is 0; start it from RANKBAR_SETTINGS_INIT\n")
    assert job.lines("rankbar is off on all ranks")


def test_floating_point_traps_do_not_end_the_job(start):
    job = start([MPIEXEC, "-n", 2, C_RANKS, "traps"])
    job.until(lambda status: status["bars"][0]["ranks"] == 2 and status["bars"][0]["rate"])
    job.release()
    assert job.finish()["state"] == "done"
    assert job.out.count("still on") == 2
