"""The last state of a job in which ranks open no bar, or close while they handle an exception."""

import pytest
from helpers import brief


@pytest.fixture(autouse=True)
def own_home(folder, monkeypatch):
    """Under a bare mpirun the shared directory is there."""
    monkeypatch.setenv("HOME", str(folder))


def run_unjoined(mpirun, worker, imports):
    """Three ranks, of which `worker` opens a bar."""
    job = mpirun(
        3,
        f"""
        {imports}
        rank = int(os.environ.get("OMPI_COMM_WORLD_RANK") or os.environ["PMI_RANK"])
        save(f"ready.{{rank}}", True)
        for each in range(3): wait_for(f"ready.{{each}}")
        if rank == {worker}:
            for _ in rankbar.track(range(20), "work"): time.sleep(0.01)
        if rank == {worker or 0}: save("worked", True)
        wait_for("worked")
        """,
    )
    assert job.wait() == 0, job.describe()
    return job


# How soon these jobs end is tested on a virtual clock, in mpi_tests/runtime/engine_test.cpp and
# mpi_tests/link/exchange_test.cpp.
with_and_without_mpi4py = pytest.mark.parametrize(
    "imports", ["", "from mpi4py import MPI"], ids=["plain", "mpi4py"]
)


@with_and_without_mpi4py
@pytest.mark.parametrize("worker", [0, 1])
def test_a_job_in_which_one_rank_alone_opens_a_bar_is_done(mpirun, worker, imports):
    job = run_unjoined(mpirun, worker, imports)
    assert job.status["state"] == "done", job.describe()
    assert brief(job.status) == {"work": (1, 20, 20, "done")}
    assert job.status["bars"][0]["ranks"] == 1 and job.lines("1 of 3 ranks")


@with_and_without_mpi4py
def test_a_job_in_which_no_rank_opens_a_bar_says_nothing(mpirun, imports):
    job = run_unjoined(mpirun, None, imports)
    assert (job.out, job.err) == ("", "")


def test_a_rank_0_that_opens_no_bar_waits_for_no_other_rank(script, several):
    # Rank 0 of so large a job would wait for the others for longer than the test does.
    first = several(script("pass"), RANK=0, WORLD_SIZE=10_000)
    assert (first.wait(), first.err) == (0, "")


def joined_at(level):
    return f"""
        import mpi4py
        mpi4py.rc.thread_level = "{level}"
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        rankbar.join(world)
        rankbar.Bar("work", total=5).add(5)
    """


at_both_thread_levels = pytest.mark.parametrize("level", ["multiple", "funneled"])


@at_both_thread_levels
@pytest.mark.parametrize(
    "error, handlers, then",
    [
        ("StopIteration", [0, 1], "world.Barrier()"),
        ("StopIteration", [1], "world.Barrier()"),
        ("StopIteration", [0], "pass"),
        ("EOFError", [0], "world.Barrier()"),
        ("EOFError", [1], "world.Barrier()"),
    ],
)
def test_closing_over_mpi_in_a_handler_that_recovers_ends_well(
    mpirun, level, error, handlers, then
):
    job = mpirun(
        2,
        f"""{joined_at(level)}
        try:
            if world.rank in {handlers}: raise {error}
        except {error}:
            rankbar.close()
        else:
            rankbar.close()
        {then}
        """,
    )
    assert job.wait() == 0, job.describe()
    assert (job.status["state"], brief(job.status)) == ("done", {"work": (1, 10, 10, "done")})


@at_both_thread_levels
@pytest.mark.parametrize("failing", [0, 1])
def test_closing_over_mpi_on_the_way_out_of_an_error_waits_for_no_peer(mpirun, level, failing):
    program = f"""{joined_at(level)}
        if world.rank != {failing}: wait_for("never")
        try:
            raise EOFError
        except EOFError:
            rankbar.close()
            raise
    """
    job = mpirun(2, program, "-m", "mpi4py")
    assert job.wait() == 1 and job.status["state"] != "done"


@pytest.mark.parametrize("ranks, handler", [(1, 0), (2, 0), (2, 1)])
@pytest.mark.parametrize("error", ["StopIteration", "EOFError"])
def test_closing_without_mpi_in_a_handler_that_recovers_ends_well(
    script, several, error, ranks, handler
):
    path = script(f"""
        bar = rankbar.Bar("work", total=5)
        if os.environ["RANK"] != "{handler}":
            wait_for("closing")
            bar.add(5)
            sys.exit()
        try:
            bar.add(5)
            raise {error}
        except {error}:
            save("closing", True)
            rankbar.close()
    """)
    started = [several(path, RANK=rank, WORLD_SIZE=ranks) for rank in range(ranks)]
    assert [rank.wait() for rank in started] == [0] * ranks
    status = started[0].status
    assert (status["state"], brief(status)) == ("done", {"work": (1, 5 * ranks, 5 * ranks, "done")})


@pytest.mark.parametrize("then", ["raise", "sys.exit(1)"])
def test_closing_without_mpi_on_the_way_out_of_an_error_waits_for_no_peer(script, several, then):
    path = script(f"""
        bar = rankbar.Bar("work", total=5)
        if os.environ["RANK"] == "1": wait_for("never")
        while rankbar.status()["bars"][0]["ranks"] < 2: time.sleep(0.02)
        try:
            raise EOFError
        except EOFError:
            rankbar.close()
            {then}
    """)
    first, _ = [several(path, RANK=rank, WORLD_SIZE=2, RANKBAR_STALL_AFTER="1h") for rank in (0, 1)]
    assert (first.wait(), first.status["state"]) == (1, "failed")


def test_ranks_that_never_use_rankbar_are_not_waited_for(script, several):
    path = script("list(rankbar.track(range(5), 'work'))")
    status = several(path, RANK=0, WORLD_SIZE=3).finish()
    assert (status["state"], status["bars"][0]["ranks"]) == ("done", 1) and status["elapsed"] < 10


def test_a_rank_on_another_host_that_starts_late_is_waited_for(script, several):
    path = script("list(rankbar.track(range(5), 'work'))")
    first = several(path, RANK=0, WORLD_SIZE=2, LOCAL_WORLD_SIZE=1)
    first.until(lambda status: status["elapsed"] > 2 or status["state"] == "done")
    several(path, RANK=1, WORLD_SIZE=2, LOCAL_WORLD_SIZE=1).wait()
    assert first.finish()["bars"][0]["count"] == 10
