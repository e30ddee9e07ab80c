"""A trainer with the noise, checkpoints and fault that run.py has drawn, as in fault.c.

Its arguments are the kind of parallelism, and which ranks have a tqdm bar. It does not use rankbar.
"""

import math
import os
import random
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import fsdp, pipelining
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import parallel
from torch.multiprocessing.spawn import start_processes
from tqdm import tqdm

WIDTH = 24  # which any number of ranks divides


def setting(name: str) -> float:
    return float(os.environ[name])


def compute_for(seconds: float) -> None:
    end = time.thread_time() + seconds
    matrix = torch.ones(128, 128)
    while time.thread_time() < end:
        torch.mm(matrix, matrix)


def never_converge() -> None:
    while True:
        pass


def load_mesh() -> None:
    os.read(os.pipe()[0], 1)


def do_local_work(rank: int, step: int) -> None:
    is_culprit = rank == setting("JOB_CULPRIT") and step >= setting("JOB_FAULT_STEP")
    fault = os.environ["JOB_FAULT"] if is_culprit else ""
    if fault == "spin":
        never_converge()
    if fault == "read":
        load_mesh()
    if fault == "stopped":
        os.kill(os.getpid(), signal.SIGSTOP)
    if fault == "collective":
        dist.barrier()
    noise = math.exp(setting("JOB_NOISE") * random.uniform(-1, 1))
    noise *= 4 if random.random() < 0.01 else 1
    compute_for(setting("JOB_STEP") * noise * (setting("JOB_SLOWDOWN") if is_culprit else 1))
    if rank == 0 and step % setting("JOB_CHECKPOINT_EVERY") == 0:
        time.sleep(setting("JOB_CHECKPOINT"))


def pipeline(model: nn.Module, batch: torch.Tensor) -> Callable[[], object]:
    stage = pipelining.PipelineStage(
        model, dist.get_rank(), dist.get_world_size(), torch.device("cpu")
    )
    schedule = pipelining.ScheduleGPipe(stage, 4, loss_fn=nn.functional.mse_loss)
    return lambda: schedule.step(*[batch] * stage.is_first, target=batch if stage.is_last else None)


def forward_and_backward(kind: str, model: Any) -> Callable[[], object]:
    batch, ranks = torch.ones(8, WIDTH), dist.get_world_size()
    if kind == "pipeline":
        return pipeline(model, batch)
    if kind == "DDP":
        model = nn.parallel.DistributedDataParallel(model)
    elif kind == "tensor parallel":
        plan = {"0": parallel.ColwiseParallel(), "2": parallel.RowwiseParallel()}
        parallel.parallelize_module(model, init_device_mesh("cpu", (ranks,)), plan)
    else:
        shape = {"replicate": 2, "shard": ranks // 2} if kind == "HSDP" else {"shard": ranks}
        mesh = init_device_mesh("cpu", tuple(shape.values()), mesh_dim_names=tuple(shape))
        for part in (model[0], model[2], model):
            fsdp.fully_shard(part, mesh=mesh)
    return lambda: model(batch).square().mean().backward()


def train(kind: str, bar: str) -> None:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    random.seed(setting("JOB_SEED") * 100 + rank)
    model = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
    run = forward_and_backward(kind, model)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    has_bar = {"none": -1, "first rank": 0, "last rank": ranks - 1, "every rank": rank}[bar] == rank
    steps = range(1, 1_000_000)
    for step in tqdm(steps, "train") if has_bar else steps:
        do_local_work(rank, step)
        run()
        optimizer.step()
        optimizer.zero_grad()


def forked_rank(rank: int, store: str) -> None:
    ranks = int(setting("JOB_RANKS"))
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=ranks)
    train(*sys.argv[1:])


def main() -> None:
    if "RANK" in os.environ:
        dist.init_process_group("gloo")
        train(*sys.argv[1:])
        return
    with tempfile.TemporaryDirectory() as folder:
        start_processes(
            forked_rank, (f"{folder}/store",), int(setting("JOB_RANKS")), start_method="fork"
        )


if __name__ == "__main__":
    main()
