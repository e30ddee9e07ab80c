"""Which rank of a trainer is slow or stuck, and its Python stack, with no phases marked."""

import re
import sys

import pytest
from harness import MPIEXEC, rankbar
from helpers import torchrun

DDP = """
    import threading, torch, torch.distributed as dist
    fault = sys.argv[1]
    dist.init_process_group("cpu:gloo" if fault == "forward" else "gloo")
    rank = dist.get_rank()
    if fault == "spin":  # the first bar is on a thread that then ends
        helper = threading.Thread(target=lambda: list(rankbar.track(range(3), "download")))
        helper.start(), helper.join()
    class Model(torch.nn.Linear):
        def forward(self, inputs):
            time.sleep(0.08 if rank == 1 and fault == "forward" else 0.03)
            return super().forward(inputs)
    def batches():
        while True:
            time.sleep(0.05 if rank == 1 and fault.endswith("loader") else 0)
            yield torch.ones(4, 4)
    def tokenize():
        while True: pass  # SPIN
    if fault.startswith("queued"):  # as on a GPU
        rankbar._waits._blocks_the_host = lambda group: False
    model = torch.nn.parallel.DistributedDataParallel(Model(4, 1))
    for step, inputs in enumerate(rankbar.track(batches(), "train")):
        if (rank, step, fault) == (1, 20, "spin"): tokenize()
        if (rank, step, fault) == (1, 20, "barrier"): dist.barrier()  # BARRIER
        model(inputs).sum().backward()
"""


def frame_at(job, function, mark):
    lines = (job.folder / "main.py").read_text().splitlines()
    [line] = [i for i, text in enumerate(lines, 1) if text.endswith(f"# {mark}")]
    return {"function": function, "file": "main.py", "line": line}


def stalled(job):
    def is_complete(status):
        groups = [group for alert in status["alerts"] for group in alert["stacks"]]
        return groups and all(group["frames"] for group in groups)

    return job.until(is_complete)["alerts"][0]


@pytest.mark.parametrize("fault, function", [("spin", "tokenize"), ("barrier", "<module>")])
def test_a_ddp_rank_that_hangs_is_named_with_file_and_line(python, fault, function):
    job = python(DDP, fault, launcher=torchrun(3), RANKBAR_STALL_AFTER=3)
    alert = stalled(job)
    stuck, waiting = alert["stacks"]
    assert alert["ranks"] == [1] and "the other 2 wait in backward" in alert["text"], alert
    assert stuck["rank_ranges"] == [[1, 1]]
    assert frame_at(job, function, fault.upper()) in stuck["frames"]
    assert "backward" in [frame["function"] for frame in waiting["frames"]]


def test_a_hung_ddp_job_is_ended_with_its_stacks(python):
    job = python(DDP, "spin", launcher=torchrun(3), RANKBAR_STALL_AFTER=3, RANKBAR_ABORT_AFTER=5)
    assert job.wait() == 1 and re.search(r"exitcode *: 124", job.err), job.describe()
    assert (job.status["state"], job.status["exit_code"]) == ("failed", 124)
    assert job.lines("ending the job with exit code 124") and "tokenize (main.py:" in job.err


@pytest.mark.parametrize("fault", ["forward", "loader", "queued loader"])
def test_a_ddp_rank_that_is_slow_is_named(python, fault):
    alert = python(DDP, fault, launcher=torchrun(3)).until_alert("slow")
    assert alert["ranks"] == [1] and "they wait for it" in alert["text"]


def test_a_destroyed_group_is_not_kept_alive(python):
    job = python(
        """
        import weakref, torch.distributed as dist
        rankbar._waits._blocks_the_host = lambda group: False
        dist.init_process_group("gloo")
        for _ in rankbar.track(range(30), "work"): time.sleep(0.1), dist.barrier()
        time.sleep(1)
        group = weakref.ref(dist.group.WORLD)
        dist.destroy_process_group()
        for _ in range(50):
            if group() is not None: time.sleep(0.1)  # a sample may be under way
        assert group() is None
        """,
        launcher=torchrun(3),
    )
    assert job.finish()["state"] == "done"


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
