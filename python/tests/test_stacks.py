"""The stacks of Python programs, and the thread that takes them."""

import sys

from harness import MPIEXEC, rankbar
from helpers import frame_at, stalled


def test_no_bytecode_runs_on_rankbars_thread_without_a_process_group(python):
    """The garbage collector would run the program's finalizers there."""
    job = python("""
        import threading
        threads = set()
        groups = rankbar._place.torch_group
        rankbar._place.torch_group = lambda: threads.add(threading.get_ident()) or groups()
        for _ in rankbar.track(range(25), "work"): time.sleep(0.1)
        assert threads == {threading.get_ident()}
    """)
    assert job.finish()["state"] == "done"


def test_a_forked_child_that_starts_threads_exits_as_it_should(python):
    job = python("""
        import threading
        for _ in rankbar.track(range(3), "work"):
            if os.fork() == 0:
                threading.stack_size(64 << 20)  # so that libc frees the stacks of the parent's
                helper = threading.Thread(target=int)
                helper.start(), helper.join()
                time.sleep(0.1)
                sys.exit(7)
            assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
    """)
    assert job.finish()["state"] == "done"


def test_a_call_that_keeps_the_lock_gets_its_native_stack(python):
    job = python(
        """
        import ctypes
        for step in rankbar.track(range(9), "work"):
            time.sleep(0.1)
            if step == 5: ctypes.PyDLL(None).sleep(99)
        """,
        RANKBAR_STALL_AFTER=1,
    )
    [group] = stalled(job)["stacks"]
    assert group["frames"][0]["function"] == "sleep"
    assert "a call keeps the interpreter's lock" in group["note"]


def test_mpi4py_ranks_show_the_mpi_call_above_python_and_no_frame_of_rankbars(
    script, start, folder
):
    path = script("""
        from mpi4py import MPI
        rankbar.join(MPI.COMM_WORLD)
        def items():
            if MPI.COMM_WORLD.rank == 0: os.read(os.pipe()[0], 1)  # READ
            yield 1
        for _ in rankbar.tqdm(items()):  # LOOP
            MPI.COMM_WORLD.Barrier()  # BARRIER
    """)
    job = start([MPIEXEC, "-n", 2, sys.executable, path], RANKBAR_JOB="j", RANKBAR_DIR=folder)
    job.until(lambda status: status["elapsed"] > 1)
    lines = rankbar("stacks", "j", RANKBAR_DIR=folder).stdout.splitlines()
    read, loop, barrier = (frame_at(job, "", mark)["line"] for mark in ("READ", "LOOP", "BARRIER"))
    assert lines == [
        f"1 rank  0  read < items (main.py:{read}) < <module> (main.py:{loop})",
        f"1 rank  1  MPI_Barrier < <module> (main.py:{barrier})",
    ]
