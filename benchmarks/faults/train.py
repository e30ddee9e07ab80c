"""A DDP trainer with the noise, checkpoints and fault that run.py has drawn, as in fault.c."""

import math
import os
import random
import signal
import time

import torch
import torch.distributed as dist

import rankbar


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


def main() -> None:
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    random.seed(setting("JOB_SEED") * 100 + rank)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(16, 1))
    for step in rankbar.track(range(1, 1_000_000), "train", work="lockstep"):
        do_local_work(rank, step)
        loss = model(torch.ones(8, 16)).square().mean()
        loss.backward()
        if rank == 0:
            print(f"step {step}, loss {loss.item()}")


if __name__ == "__main__":
    main()
