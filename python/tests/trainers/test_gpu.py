"""The package on a real GPU, with torch and JAX. scripts/test-gpu runs these."""

import ctypes
import importlib.util
import textwrap

import pytest
from consumers import cache_of
from harness import BUILD
from helpers import brief, torchrun
from test_cuda import PROGRAM, counts_in_stream_order

RUNTIME = cache_of(BUILD).get("CUDA_cudart_LIBRARY")


@pytest.fixture(autouse=True)
def gpu():
    if not RUNTIME or ctypes.CDLL(RUNTIME).cudaGetDeviceCount(ctypes.byref(ctypes.c_int())) != 0:
        pytest.skip("there is no GPU")


def test_a_count_waits_for_the_stream_and_a_graph_counts_at_each_launch(python):
    assert counts_in_stream_order(python(PROGRAM, RUNTIME))


def test_torchs_current_stream_is_the_default_also_in_a_graph(python):
    job = python("""
        import rankbar.cuda, torch
        x, graph = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph()
        with rankbar.Bar("work") as bar:
            rankbar.cuda.add(bar, 3)
            with torch.cuda.graph(graph):
                x += 1
                rankbar.cuda.add(bar, 10)
                while not rankbar.status()["bars"]: time.sleep(0.01)
            for _ in range(5): graph.replay()
            torch.cuda.synchronize()
        assert x[0].item() == 6
    """)
    assert job.finish()["bars"][0]["count"] == 53 and not job.lines("cuda::add")


def test_nvml_gives_the_memory_and_the_load_of_a_torch_program(python):
    job = python("""
        import torch
        held, x = torch.ones(2**28, device="cuda"), torch.ones(4096, 4096, device="cuda")
        with rankbar.Bar("work") as bar:
            while not os.path.exists("go"):
                (x @ x).sum().item()
                bar.add()
    """)
    seen = job.until(lambda status: status["hardware"].get("gpu", {"mean": 0})["mean"] > 0.5)
    assert seen["hardware"]["gpu"]["mean"] <= 1
    job.until(lambda status: status["hardware"]["gpu_memory"]["mean"] > 2**30)
    job.release()
    job.finish()


DDP = """
    rank = int(os.environ["RANK"])
    # NCCL refuses two ranks on one GPU, unless it takes them to be on different hosts.
    os.environ.update(NCCL_HOSTID=f"rank{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    import torch, torch.distributed as dist
    torch.cuda.set_device(rank % torch.cuda.device_count())
    dist.init_process_group("nccl")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(16, 1).cuda())
    inputs = torch.ones(32, 16, device="cuda")
    def step():
        loss = model(inputs).square().mean()
        loss.backward()
        return loss
    for _ in range(3): step().item()  # NCCL connects, and DDP lays out its buckets
"""


def ddp(python, ranks, code, **variables):
    program = textwrap.dedent(DDP) + textwrap.dedent(code) + "dist.destroy_process_group()\n"
    return python(program, launcher=torchrun(ranks), **variables)


def test_ddp_over_nccl_is_counted_exactly_and_never_waits_for_the_gpu(python):
    code = """
        import rankbar.cuda
        with rankbar.Bar("samples") as samples:
            rankbar.cuda.add(samples, 0)
            torch.cuda.set_sync_debug_mode("error")
            for _ in rankbar.track(range(200), "train", work="lockstep"):
                step()
                rankbar.cuda.add(samples, 32)
            torch.cuda.set_sync_debug_mode("default")
        torch.cuda.synchronize()
    """
    status = ddp(python, 2, code).finish()
    assert (status["state"], status["ranks"], status["alerts"]) == ("done", 2, [])
    assert brief(status) == {"train": (1, 200, 200, "done"), "samples": (1, 12800, 12800, "done")}


def test_ddp_over_nccl_names_the_rank_that_hangs_with_its_stack(python):
    code = """
        def load_batch(index):
            if (rank, index) == (1, 50): wait_for("go")
        for index in rankbar.track(range(100), "train", work="lockstep"):
            load_batch(index)
            step().item()
    """
    job = ddp(python, 2, code, RANKBAR_STALL_AFTER=3)
    alert = job.until_alert("stalled")
    assert alert["ranks"] == [1], alert
    [stack] = [group for group in alert["stacks"] if group["rank_ranges"] == [[1, 1]]]
    assert "load_batch" in [frame["function"] for frame in stack["frames"]]
    job.release()
    assert brief(job.finish()) == {"train": (1, 100, 100, "done")}


def test_ddp_over_nccl_names_the_slow_one_of_three_ranks(python):
    code = """
        with rankbar.Bar("train", work="lockstep") as bar:
            while not bar.should_stop():
                time.sleep(0.15 if rank == 2 else 0.01)
                step().item()
                bar.add()
                if os.path.exists("go"): rankbar.request_stop()
    """
    job = ddp(python, 3, code)
    assert job.until_alert("slow")["ranks"] == [2], job.describe()
    job.release()
    assert job.finish()["state"] == "stopped"


def test_a_healthy_job_that_uses_only_other_groups_loses_little_to_waiting(python):
    code = """
        group, x = dist.new_group(), torch.ones(4096, 4096, device="cuda")
        for _ in rankbar.track(range(600), "train", work="lockstep"):
            dist.all_reduce((x @ x).sum(), group=group)
            torch.cuda.synchronize()
    """
    status = ddp(python, 3, code).finish()
    use = status["time_use"]
    lost = use["losses"].get("waiting", {"core_seconds": 0})["core_seconds"]
    assert lost < 0.5 * use["cores"] * status["elapsed"] and not status["alerts"]


@pytest.mark.parametrize("records", [0, 2000])
def test_the_rank_that_reads_the_loss_is_not_blamed_for_one_whose_gpu_is_stuck(python, records):
    code = """
        for index in rankbar.track(range(200), "train", work="lockstep"):
            if (rank, index) == (2, 50): torch.cuda._sleep(10**11)  # as if its link had died
            loss = step()
            if rank == 0: loss.item()
        torch.cuda.synchronize()
    """
    job = ddp(python, 3, code, RANKBAR_STALL_AFTER=3, TORCH_NCCL_TRACE_BUFFER_SIZE=records)
    assert job.until_alert("stalled")["ranks"] in ([], [2]), job.describe()


def test_the_flight_recorder_shows_which_rank_of_a_pipeline_hangs(python):
    code = """
        for index in rankbar.track(range(100), "train", work="lockstep"):
            if (rank, index) == (1, 50): wait_for("go")
            if rank > 0: dist.recv(inputs, rank - 1)
            if rank < 2: dist.send(inputs, rank + 1)
            step().item()
    """
    job = ddp(python, 3, code, RANKBAR_STALL_AFTER=3, TORCH_NCCL_TRACE_BUFFER_SIZE=2000)
    assert job.until_alert("stalled")["ranks"] == [1], job.describe()


def test_a_nan_loss_is_seen_with_no_wait_for_the_gpu(python):
    job = python("""
        import torch
        from rankbar._loss import LossWatch
        watch, losses = LossWatch(), torch.tensor([1.0] * 9 + [float("nan")], device="cuda")
        torch.cuda.set_sync_debug_mode("error")
        with rankbar.Bar("train", work="lockstep") as bar:
            for index in range(10_000):
                watch.see(bar, losses[min(index, 9)])
                bar.add()
                time.sleep(0.01)
    """)
    assert "after step 9" in job.until_alert("diverged")["text"]


def test_jax_counts_with_no_host_to_call_back(python):
    program = """
        import jax, rankbar.jax
        with rankbar.Bar("work") as bar:
            step = lambda index, x: rankbar.jax.add(bar, index % 2) or jax.numpy.cos(x)
            jax.jit(lambda x: jax.lax.fori_loop(0, 10_000, step, x))(1.0)
    """
    job = python(program, JAX_PLATFORMS="cuda", XLA_PYTHON_CLIENT_PREALLOCATE="false")
    assert job.finish()["bars"][0]["count"] == 5000 and not job.lines("callback")


def test_transformers_waits_for_the_gpu_no_more_often_with_the_bar(python):
    for package in ("transformers", "accelerate"):
        if not importlib.util.find_spec(package):
            pytest.skip(f"needs {package}")
    program = """
        import rankbar.transformers, torch, transformers_trainer, warnings
        torch.cuda.set_sync_debug_mode("warn")
        waits = []
        for has_bar in (False, False, True):  # the first run warms up
            trainer = transformers_trainer.make_trainer(max_steps=30)
            if has_bar: rankbar.transformers.ProgressBar(stop_in_time=True).attach(trainer)
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                trainer.train()
            waits.append(sum("synchroniz" in str(each.message) for each in caught))
        assert waits[1] == waits[2] > 0, waits
    """
    assert python(program).finish()["bars"][0]["count"] == 30
