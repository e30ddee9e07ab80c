"""Usage: tqdm_calls.py [own]. Prints, as JSON, the nanoseconds that each of tqdm's calls takes.

It times tqdm's class, as it is or under `python -m rankbar`, or with `own` it times rankbar.tqdm.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

if sys.argv[1:] == ["own"]:
    from rankbar import tqdm
else:
    from tqdm import tqdm  # type: ignore[assignment]


def loop(calls: int, **options: Any) -> None:
    for _ in tqdm(range(calls), **options):
        pass


def update(calls: int, amount: float = 1, **options: Any) -> None:
    bar: Any
    with tqdm(total=calls, **options) as bar:
        for _ in range(calls):
            bar.update(amount)


def short_bars(calls: int, **options: Any) -> None:
    for _ in range(calls):
        loop(5, desc="short", **options)


def set_postfix(calls: int, refresh: bool) -> None:
    bar: Any
    with tqdm(total=calls) as bar:
        for step in range(calls):
            bar.set_postfix(loss=1 / (step + 1), step=step, refresh=refresh)


def set_description(calls: int) -> None:
    bar: Any
    with tqdm(total=calls) as bar:
        for step in range(calls):
            bar.set_description(f"step {step}")


WAYS: dict[str, tuple[int, Callable[[int], None]]] = {
    "An item of a loop": (1_000_000, loop),
    "`update()`": (500_000, update),
    "`update(0.5)`": (500_000, lambda calls: update(calls, 0.5)),
    "A bar of 5 items": (500, short_bars),
    "`set_postfix`": (2000, lambda calls: set_postfix(calls, True)),
    "`set_postfix(refresh=False)`": (10_000, lambda calls: set_postfix(calls, False)),
    "`set_description`": (2000, set_description),
    "Disabled: an item": (1_000_000, lambda calls: loop(calls, disable=True)),
    "Disabled: `update()`": (500_000, lambda calls: update(calls, disable=True)),
    "Disabled: a bar of 5 items": (5000, lambda calls: short_bars(calls, disable=True)),
}


def nanoseconds(calls: int, way: Callable[[int], None]) -> float:
    start = time.thread_time_ns()
    way(calls)
    return (time.thread_time_ns() - start) / calls


if __name__ == "__main__":
    print(
        json.dumps({name: min(nanoseconds(*way) for _ in range(5)) for name, way in WAYS.items()})
    )
