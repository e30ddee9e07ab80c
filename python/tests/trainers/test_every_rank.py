"""`python -m rankbar` watches every rank of a trainer from its start, with a bar or without."""

import sys
import textwrap

import pytest
from harness import eventually
from helpers import brief, free_port, torchrun

# The program defines `train(rank)`. Forked ranks share one import of torch, which is the slow part.
BEGIN = """
import datetime, os, sys, time, torch, torch.distributed as dist
from tqdm import tqdm
def wait_for(name):
    while not os.path.exists(name): time.sleep(0.02)
def ddp():
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
    optimizer = torch.optim.SGD(model.parameters())
    def step(): model(torch.ones(2, 4)).sum().backward(), optimizer.step()
    return step
"""
END = """
def main(rank):
    timeout = datetime.timedelta(seconds={timeout})
    dist.init_process_group("gloo", "tcp://127.0.0.1:{port}", timeout, {ranks}, rank)
    train(rank)
    dist.barrier()
if __name__ == "__main__":
    torch.multiprocessing.start_processes(main, nprocs={ranks}, start_method="{method}")
"""


@pytest.fixture
def ranks(folder, start):
    def run(count, code, *options, timeout=600, method="fork", **variables):
        end = END.format(ranks=count, port=free_port(), timeout=timeout, method=method)
        (folder / "train.py").write_text(BEGIN + textwrap.dedent(code) + end)
        command = [sys.executable, "-m", "rankbar", *options, "train.py"]
        return start(command, RANKBAR_DIR=folder / "shared", **variables)

    return run


def stall_with_stacks(job):
    """Also for a job that has no bar yet."""

    def found():
        alerts = [each for each in job.status["alerts"] if each["kind"] == "stalled"]
        groups = [group for alert in alerts for group in alert["stacks"]]
        return groups and all(group["frames"] for group in groups) and alerts[0]

    return eventually(found, job.describe)


def functions_of(alert, rank):
    [group] = [each for each in alert["stacks"] if each["rank_ranges"] == [[rank, rank]]]
    return [frame["function"] for frame in group["frames"]]


def test_spawned_ranks_with_no_bar_get_one_from_the_optimiser_and_are_watched(ranks):
    code = """
        def get_batch(rank, index):
            if (rank, index) == (1, 30): wait_for("go")
        def train(rank):
            step = ddp()
            for index in range(50): get_batch(rank, index), step()
    """
    job = ranks(2, code, method="spawn", RANKBAR_STALL_AFTER=2)
    alert = stall_with_stacks(job)
    assert alert["ranks"] == [1] and "get_batch" in functions_of(alert, 1), job.describe()
    job.release()
    assert brief(job.finish())["optimizer"][:2] == (1, 50)


def test_the_step_that_only_the_last_rank_prints_is_the_jobs(ranks):
    code = """
        def train(rank):
            step = ddp()
            for index in range(1, 41):
                step()
                if rank == 1 and index % 10 == 0: print(f" iteration {index:5d}/   40 | loss 1.5")
    """
    job = ranks(2, code, "--match", r"iteration +(?P<step>\d+)/ *(?P<end>\d+)")
    assert brief(job.finish()) == {"train.py": (1, 40, 40, "done")}
    assert job.out.count("| loss 1.5\n") == 4


def test_a_bar_on_the_last_stage_of_a_pipeline_is_shown_and_the_first_stage_is_watched(ranks):
    code = """
        def train(rank):
            x = torch.ones(4)
            for index in tqdm(range(60), "train") if rank == 1 else range(60):
                if (rank, index) == (0, 30): wait_for("go")
                if rank == 0: dist.send(x, 1), dist.recv(x, 1)
                else: dist.recv(x, 0), dist.send(x, 0)
    """
    job = ranks(2, code, RANKBAR_STALL_AFTER=2)
    alert = stall_with_stacks(job)
    assert alert["ranks"] == [0] and "wait_for" in functions_of(alert, 0), job.describe()
    job.release()
    assert brief(job.finish()) == {"train": (1, 60, 60, "done")}


def test_with_default_settings_a_hang_at_the_start_is_named_before_the_groups_timeout(ranks):
    code = """
        def load_checkpoint(rank):
            if rank == 1: wait_for("never")
        def train(rank): load_checkpoint(rank), ddp()
    """
    job = ranks(2, code, timeout=20)
    assert job.wait() == 1
    ours, _, _ = job.err.partition("Timed out waiting")
    assert "stalled" in ours and "Rank 1 " in ours and "load_checkpoint (train.py:" in ours, job.err


def test_a_rank_that_never_comes_to_init_process_group_is_named(unedited):
    code = """
        import os, time, torch.distributed as dist
        def download():
            while os.environ["RANK"] == "1": time.sleep(1)
        download()
        dist.init_process_group("gloo")
    """
    job = unedited(code, launcher=torchrun(2), RANKBAR_STALL_AFTER=3)
    eventually(lambda: "download (train.py:" in job.err, job.describe)
    eventually(lambda: [each for each in job.status["alerts"] if each["ranks"]], job.describe)
    assert [each["ranks"] for each in job.status["alerts"]] == [[1]]


def test_a_rank_of_tensor_parallelism_that_hangs_is_named(ranks):
    code = """
        from torch.distributed.device_mesh import DeviceMesh
        from torch.distributed.tensor import parallel
        def train(rank):
            mesh = DeviceMesh.from_group(dist.new_group([0, 1]), "cpu")
            model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Linear(8, 8))
            plan = {"0": parallel.ColwiseParallel(), "1": parallel.RowwiseParallel()}
            parallel.parallelize_module(model, mesh, plan)
            for index in tqdm(range(100), "train", disable=rank != 0):
                if (rank, index) == (1, 50): wait_for("never")
                model(torch.ones(4, 8)).square().mean().backward()
    """
    job = ranks(2, code, RANKBAR_STALL_AFTER=3)
    job.until_count(50)
    assert stall_with_stacks(job)["ranks"] == [1], job.describe()


def test_the_stack_of_a_rank_that_waits_for_its_loader_goes_on_into_the_worker(ranks):
    code = """
        class Files(torch.utils.data.Dataset):
            def __init__(self, rank): self.rank = rank
            def __len__(self): return 100
            def __getitem__(self, index):
                if (self.rank, index) == (1, 40): self.read_from_nfs()
                return index
            def read_from_nfs(self): time.sleep(600)
        def train(rank):
            step, loader = ddp(), torch.utils.data.DataLoader(Files(rank), num_workers=2)
            for _ in tqdm(loader, "train") if rank == 0 else loader: step()
    """
    alert = stall_with_stacks(ranks(2, code, RANKBAR_STALL_AFTER=3))
    assert alert["ranks"] == [1] and {"read_from_nfs", "train"} <= set(functions_of(alert, 1))


def test_the_rank_that_waits_for_one_that_skipped_a_backward_pass_is_not_blamed(ranks):
    code = """
        def train(rank):
            step = ddp()
            for index in tqdm(range(60), "train"):
                if (rank, index) != (1, 40): step()
    """
    assert stall_with_stacks(ranks(2, code, RANKBAR_STALL_AFTER=2))["ranks"] in ([], [1])


def test_the_first_rank_to_fail_is_named_with_its_error(unedited):
    code = """
        import torch, torch.distributed as dist
        dist.init_process_group("gloo")
        for index in range(100):
            if (dist.get_rank(), index) == (1, 20): raise ValueError("a bad sample\\x1b[2J")
            dist.all_reduce(torch.ones(1))
    """
    job = unedited(code, launcher=torchrun(2))
    assert job.wait() == 1
    [line] = job.lines("first to fail")
    assert "rank 1 (" in line and "ValueError: a bad sample" in line and "\x1b" not in line


def test_a_rank_whose_collective_fails_is_not_blamed_though_it_raises_its_own_error(ranks):
    code = """
        def train(rank):
            if rank == 1: wait_for("never")
            try: dist.barrier()
            except RuntimeError as error: raise ValueError("the step has failed") from error
    """
    job = ranks(2, code, timeout=3)
    assert job.wait() == 1 and job.lines("could not communicate") and not job.lines("first to fail")


def test_the_optimisers_bar_counts_nested_steps_once_and_ends_with_the_group(unedited):
    code = """
        import time, torch, torch.distributed as dist
        class Clipped(torch.optim.SGD):
            def step(self): return super().step()
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
        both = [kind([torch.nn.Parameter(torch.ones(1))]) for kind in (Clipped, torch.optim.SGD)]
        for _ in range(50): [optimizer.step() for optimizer in both]
        dist.destroy_process_group()
        time.sleep(600)  # it uploads the model
    """
    status = unedited(code).until(lambda status: status["bars"][0]["state"] == "done")
    assert brief(status)["optimizer"][1] == 50


def test_steps_in_lockstep_count_once_while_shards_and_samples_add_up(ranks):
    code = """
        def train(rank):
            step = ddp()
            for _ in tqdm(range(50), "train", disable=rank != 0): step()
            with tqdm(desc="seen", total=100, unit="samples") as bar:
                for _ in range(50): step(), bar.update(2)
            for _ in tqdm(range(50), "inference"): pass
    """
    counts = {name: each[1:3] for name, each in brief(ranks(2, code).finish()).items()}
    assert counts == {"train": (50, 50), "seen": (200, 200), "inference": (100, 100)}


def test_accelerate_launches_it_as_a_module(folder, start):
    (folder / "train.py").write_text(
        textwrap.dedent("""
        import accelerate, torch
        accelerator, model = accelerate.Accelerator(cpu=True), torch.nn.Linear(4, 1)
        model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters()))
        for _ in range(20): accelerator.backward(model(torch.ones(2, 4)).sum()), optimizer.step()
        accelerator.end_training()
        """)
    )
    # Only this mode starts several processes itself. It needs no GPU, in spite of its name.
    launch = ["accelerate.commands.launch", "--multi_gpu", "--num_processes", 2]
    address = ["--main_process_ip", "127.0.0.1", "--main_process_port", free_port()]
    command = [sys.executable, "-m", *launch, *address, "-m", "rankbar", "train.py"]
    status = start(command, RANKBAR_DIR=folder / "shared").finish()
    assert (status["ranks"], brief(status)["optimizer"][1]) == (2, 20)


def test_counting_an_optimisers_steps_breaks_no_graph(unedited):
    code = """
        import torch
        weight = torch.nn.Parameter(torch.ones(4))
        optimizer, graphs = torch.optim.Adam([weight]), []
        weight.sum().backward()
        optimizer.step()
        step = torch.compile(lambda: optimizer.step(), backend=lambda g, _: graphs.append(g) or g)
        for _ in range(3): step()
        print(len(graphs), sum(torch._dynamo.utils.counters["graph_break"].values()))
    """
    outputs = []
    for is_disabled in (1, 0):
        job = unedited(code, RANKBAR_DISABLE=is_disabled)
        job.finish()
        outputs.append(job.out)
    assert outputs[0] == outputs[1] != "" and "optimizer" in brief(job.status)
