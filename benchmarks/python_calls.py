"""Prints, as JSON, the nanoseconds that counting takes from Python and from JAX, beside peers."""

import io
import json
import statistics
import time
from collections.abc import Callable, Iterable

import jax
import jax.numpy as jnp
import rich.console
import rich.progress
import tqdm

import rankbar
import rankbar.jax

ITEMS = 1_000_000
DEVICES = 4


def loop(items: Iterable[int]) -> int:
    for _ in items:
        pass
    return ITEMS


def bar_add() -> int:
    with rankbar.Bar("add") as bar:
        for _ in range(ITEMS):
            bar.add()
    return ITEMS


def tqdm_update() -> int:
    with tqdm.tqdm(file=io.StringIO()) as bar:
        for _ in range(ITEMS):
            bar.update()
    return ITEMS


def rich_advance() -> int:
    with rich.progress.Progress(console=rich.console.Console(file=io.StringIO())) as progress:
        task = progress.add_task("")
        for _ in range(ITEMS // 10):
            progress.advance(task)
    return ITEMS // 10


def compiled_loop(steps: int, count: Callable[[], None]) -> Callable[[], int]:
    def step(_: jax.Array, values: jax.Array) -> jax.Array:
        count()
        return jnp.cos(values)

    @jax.jit
    @jax.shard_map(mesh=jax.make_mesh((DEVICES,), ("x",)), in_specs=(), out_specs=jax.P("x"))
    def compiled() -> jax.Array:
        start = jnp.full(1, jax.lax.axis_index("x"), float)
        return jnp.asarray(jax.lax.fori_loop(0, steps, step, start))

    def run() -> int:
        compiled().block_until_ready()
        return steps * DEVICES

    run()
    return run


def dispatches(count: Callable[[], None]) -> Callable[[], int]:
    value = jnp.zeros(())

    @jax.jit
    def compiled(value: jax.Array) -> jax.Array:
        count()
        return value + 1

    def run() -> int:
        for _ in range(10_000):
            compiled(value)
        return 10_000

    run()
    return run


def main() -> None:
    jax.config.update("jax_num_cpu_devices", DEVICES)
    rankbar.join(display="off")
    bar = rankbar.Bar("jax")
    console = rich.console.Console(file=io.StringIO())
    ways: dict[str, Callable[[], int]] = {
        "bare loop": lambda: loop(range(ITEMS)),
        "track": lambda: loop(rankbar.track(range(ITEMS), "track")),
        "tqdm": lambda: loop(tqdm.tqdm(range(ITEMS), file=io.StringIO())),
        "rich track": lambda: loop(rich.progress.track(range(ITEMS), console=console)),
        "add": bar_add,
        "tqdm update": tqdm_update,
        "rich advance": rich_advance,
        "jax add": compiled_loop(100_000, lambda: rankbar.jax.add(bar)),
        "jax callback": compiled_loop(2000, lambda: jax.debug.callback(bar.add)),
        "jax dispatch": dispatches(lambda: rankbar.jax.add(bar)),
        "bare dispatch": dispatches(lambda: None),
    }
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(9):
        for name, way in ways.items():
            start = time.perf_counter_ns()
            calls = way()
            times[name].append((time.perf_counter_ns() - start) / calls)
    print(json.dumps({name: statistics.median(each) for name, each in times.items()}))


if __name__ == "__main__":
    main()
