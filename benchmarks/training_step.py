"""Times a training step of torch on a GPU, with and without rankbar.

Blocks of steps take turns. A block with rankbar has a job of its own, with default settings, so the
blocks without it have none of its threads either.
"""

import statistics
import sys
import time
from collections.abc import Callable

import torch

import rankbar
import rankbar.cuda

BLOCKS = 15
BLOCK_SECONDS = 0.6


def make_step(width: int, layers: int, batch: int) -> Callable[[], None]:
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, layers).to("cuda", torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    inputs = torch.randn(batch, 512, width, device="cuda", dtype=torch.bfloat16)

    def step() -> None:
        optimizer.zero_grad()
        model(inputs).square().mean().backward()
        optimizer.step()

    return step


def seconds_a_step(step: Callable[[], None], steps: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(steps):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps


def seconds_a_counted_step(step: Callable[[], None], steps: int) -> float:
    rankbar.join(display="off")
    with rankbar.Bar("train", total=steps) as bar:

        def counted_step() -> None:
            step()
            rankbar.cuda.add(bar)

        seconds = seconds_a_step(counted_step, steps)
    rankbar.close()
    if (count := rankbar.status()["bars"][0]["count"]) != steps:
        sys.exit(f"rankbar counted {count} of {steps} steps")
    return seconds


def compare(name: str, step: Callable[[], None]) -> None:
    seconds_a_counted_step(step, 10)  # loads the kernels
    steps = round(BLOCK_SECONDS / seconds_a_step(step, 10)) + 1
    pairs = [
        (seconds_a_step(step, steps), seconds_a_counted_step(step, steps)) for _ in range(BLOCKS)
    ]
    bare = statistics.median(without for without, _ in pairs)
    low, middle, high = statistics.quantiles(counted / without - 1 for without, counted in pairs)
    print(
        f"torch, {name}: {1e3 * bare:.2f} ms a step without rankbar, {middle:+.2%} with it"
        f" (quartiles {low:+.2%} and {high:+.2%})"
    )


if __name__ == "__main__":
    if not torch.cuda.is_available():
        print("skipped: there is no GPU")
        sys.exit()
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    compare("bound by the GPU", make_step(width=1024, layers=8, batch=32))
    compare("bound by the host", make_step(width=64, layers=2, batch=1))
