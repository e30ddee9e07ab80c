"""Prints, as JSON, what share of a DDP trainer's time `python -m rankbar` takes on each rank.

That is the time in the optimiser's hook, and all the CPU time of the thread that samples the rank,
since it holds Python's lock. Comparing whole runs could not show a tenth of a percent.
"""

import json
import sys
import threading
import time
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torch.distributed as dist
from torch.optim.optimizer import _global_optimizer_post_hooks

from rankbar._watch import Watch

STEP_SECONDS = 0.1


def sampling_thread() -> Path:
    """It is the one that looks at the trainer."""
    found: list[int] = []
    sample = Watch.sample

    def note(*arguments: Any) -> Any:
        found.append(threading.get_native_id())
        return sample(*arguments)

    with mock.patch.object(Watch, "sample", note):
        while not found:
            time.sleep(0.01)
    return Path(f"/proc/self/task/{found[0]}")


def seconds_of(thread: Path) -> float:
    return int((thread / "schedstat").read_text().split()[0]) / 1e9


def main(warm_up: float, seconds: float) -> None:
    dist.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256))
    optimizer = torch.optim.AdamW(model.parameters())
    hook: Any = _global_optimizer_post_hooks.popitem()[1]

    def train(steps: int) -> float:
        in_hook = 0.0
        for _ in range(steps):
            model(torch.ones(64, 256)).sum().backward()
            time.sleep(STEP_SECONDS)  # as for a GPU
            optimizer.step()
            start = time.thread_time()
            hook(optimizer)
            in_hook += time.thread_time() - start
        return in_hook

    thread = sampling_thread()
    train(int(warm_up / STEP_SECONDS))
    before, start = seconds_of(thread), time.monotonic()
    in_hook = train(int(seconds / STEP_SECONDS))
    elapsed, sampling = time.monotonic() - start, seconds_of(thread) - before
    print(json.dumps({"hook": in_hook / elapsed, "sampling": sampling / elapsed}))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
