"""Which rank of a trainer is slow or stuck, and its Python stack, with no phases marked."""

import re

import pytest
from helpers import frame_at, stalled, torchrun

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
