import pytest
from harness import RANKBAR
from helpers import EXAMPLES, brief

pytestmark = pytest.mark.every_mpi


def test_rankbar_run_samples_the_calls_of_mpi4py(mpirun):
    program = """
        from mpi4py import MPI
        for _ in range(100): MPI.COMM_WORLD.Barrier()
    """
    job = mpirun(2, program, wrapper=[RANKBAR, "run", "--name", "calls", "--"])
    assert brief(job.finish()) == {"calls": (1, 200, 200, "done")}


def test_the_example_counts_over_mpi(mpirun):
    job = mpirun(3, EXAMPLES / "mpi4py_sum.py")
    assert brief(job.finish()) == {"sum": (1, 8_000_000, 8_000_000, "done")}
    assert job.out == "pi is about 3.141593\n"


@pytest.mark.parametrize("level", ["multiple", "funneled"])
def test_all_ranks_see_the_rounds_and_a_job_that_is_not_closed_ends_exact(mpirun, level):
    job = mpirun(
        3,
        f"""
        import mpi4py
        mpi4py.rc.thread_level = "{level}"
        from mpi4py import MPI
        rankbar.join(MPI.COMM_WORLD)
        bar = rankbar.Bar("work")
        bar.add(10)
        while not os.path.exists("go"):
            bar.add(0), time.sleep(0.01)
            if [seen for seen in rankbar.status()["bars"] if seen["count"] == 30]:
                save(f"saw.{{MPI.COMM_WORLD.rank}}", True)
        bar.add(MPI.COMM_WORLD.rank)
        """,
    )
    job.until(lambda _: all(job.read(f"saw.{rank}") for rank in range(3)))
    job.release()
    assert brief(job.finish()) == {"work": (1, 33, 33, "done")}
    assert job.status["state"] == "done"


def test_a_split_communicator_is_a_job_and_a_null_one_is_an_error(mpirun):
    job = mpirun(
        3,
        """
        from mpi4py import MPI
        rank = MPI.COMM_WORLD.rank
        try:
            rankbar.join(MPI.COMM_WORLD.Split(MPI.UNDEFINED if rank == 0 else 0))
            list(rankbar.track(range(rank), "work"))
            rankbar.close()
        except rankbar.Error as error:
            save("error", str(error))
        """,
    )
    assert brief(job.finish()) == {"work": (1, 3, 3, "done")} and job.status["ranks"] == 2
    assert "MPI_COMM_NULL" in job.read("error")


def test_an_exception_on_one_rank_still_aborts_the_job(mpirun):
    program = """
        from mpi4py import MPI
        rankbar.join(MPI.COMM_WORLD)
        for step in rankbar.track(range(100), "work"):
            assert (MPI.COMM_WORLD.rank, step) != (1, 50)
            MPI.COMM_WORLD.Barrier()
    """
    job = mpirun(2, program, "-m", "mpi4py")
    assert job.wait() == 1 and job.status["state"] != "done"


def test_joining_again_on_some_ranks_holds_up_none(mpirun):
    program = """
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        rankbar.join(world, display="off")
        part = world.Split(MPI.UNDEFINED if world.rank == 2 else 0)
        if part: rankbar.join(part)
        world.Barrier()
        if part:
            list(rankbar.track(range(5), "work"))
            rankbar.close()
    """
    job = mpirun(3, program)
    assert job.wait() == 0 and job.lines("10/10")


def test_closing_on_the_way_out_of_an_exception_does_not_keep_the_job_from_aborting(mpirun):
    program = """
        from mpi4py import MPI
        rankbar.join(MPI.COMM_WORLD)
        try:
            assert MPI.COMM_WORLD.rank == 0
            MPI.COMM_WORLD.Barrier()
        finally:
            rankbar.close()
    """
    assert mpirun(2, program, "-m", "mpi4py").wait() == 1
