"""Jobs made of recorded traces: real files, split over ranks in folder order, plus faults."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import traces
from numpy.random import Generator
from workloads import Pass, Times, Workload

# The estimator's constants were chosen on all but HELD_OUT. README.md names the one exception.
TUNING = (
    "deflate_headers",
    "compile_python",
    "gunzip_manuals",
    "xz_catalogues",
    "words_pascal",
    "bzip2_docs",
    "words_python",
    "sha256_icons",
    "xz_cmake",
)
# In these, a few huge files take most of the time.
UNEVEN = ("sha256_programs", "sha256_objects", "words_lammps", "sha256_openfoam", "sha256_conda")
# These are the steps of whole programs.
STEPS = ("lammps_pour", "lammps_crack", "openfoam_dam_break", "transformers_gpt2")
HELD_OUT = ("sha256_libraries", "deflate_vim", "bzip2_perl", "words_packages", "xz_stdlib")

Fault = Callable[[Generator, list[Times]], list[Times]]
load = cache(traces.load)


def no_fault(rng: Generator, done_at: list[Times]) -> list[Times]:
    return done_at


def end_of(done_at: list[Times]) -> float:
    return max(float(times[-1]) for times in done_at)


def outage(rng: Generator, done_at: list[Times]) -> list[Times]:
    """Every rank stands still once, as when a file system hangs."""
    start, length = end_of(done_at) * rng.uniform((0.1, 0.1), (0.6, 0.4))
    return [times + length * (times > start) for times in done_at]


def drift(rng: Generator, done_at: list[Times]) -> list[Times]:
    """Costs change linearly, to twice or to half their starting value."""
    slope = rng.choice([1.0, 1.0, -0.5]) / end_of(done_at)
    return [times + slope * times**2 / 2 for times in done_at]


def late_rank(rng: Generator, done_at: list[Times]) -> list[Times]:
    late, delay = rng.integers(len(done_at)), end_of(done_at) * rng.uniform(0.2, 0.6)
    return [times + delay * (rank == late) for rank, times in enumerate(done_at)]


def slow_rank(rng: Generator, done_at: list[Times]) -> list[Times]:
    slow, factor = rng.integers(len(done_at)), rng.uniform(1.5, 3.0)
    return [times * (factor if rank == slow else 1) for rank, times in enumerate(done_at)]


def excerpt(rng: Generator, name: str) -> tuple[Times, Times]:
    """At least half of a trace, from any file on, forwards or backwards."""
    trace = load(name)
    files = len(trace.costs)
    picked = (rng.integers(files) + np.arange(rng.integers(files // 2, files))) % files
    picked = picked[:: rng.choice([1, -1])]
    return trace.sizes[picked], trace.costs[picked]


def sharded(rng: Generator, name: str, by_bytes: bool, ranks: int, fault: Fault) -> list[Pass]:
    sizes, costs = excerpt(rng, name)
    done_at = fault(rng, [np.cumsum(part) for part in np.array_split(costs, ranks)])
    if not by_bytes:
        return [Pass(done_at, "shard", {"total": [len(times) for times in done_at]})]
    covered = [np.cumsum(part) for part in np.array_split(sizes, ranks)]
    return [Pass(done_at, "shard", {"source": [int(c[-1]) for c in covered]}, covered)]


def queued(rng: Generator, name: str, ranks: int = 8) -> list[Pass]:
    done_at = [[0.0] for _ in range(ranks)]
    costs = excerpt(rng, name)[1]
    for cost in costs:
        first_free = min(done_at, key=lambda times: times[-1])
        first_free.append(first_free[-1] + cost)
    known = {"total": [len(costs)] * ranks}
    return [Pass([np.array(times[1:]) for times in done_at], "queue", known)]


def stepped(rng: Generator, name: str, fault: Fault) -> list[Pass]:
    """At least the first half of a program's steps. One of varying size has a source."""
    trace = load(name)
    steps = int(rng.integers(len(trace.costs) // 2, len(trace.costs)))
    done_at = fault(rng, [np.cumsum(trace.costs[:steps])]) * 2
    if np.ptp(trace.sizes) <= 1:
        return [Pass(done_at, "lockstep", {"total": [steps] * 2})]
    covered = np.cumsum(trace.sizes[:steps])
    return [Pass(done_at, "lockstep", {"source": [int(covered[-1])] * 2}, [covered] * 2)]


def step_workloads() -> dict[str, Workload]:
    def job(among: Sequence[str], fault: Fault) -> Workload:
        return lambda rng: stepped(rng, str(rng.choice(among)), fault)

    healthy = {name: job([name], no_fault) for name in STEPS}
    return healthy | {fault.__name__: job(STEPS, fault) for fault in (outage, drift)}


def workloads(names: Sequence[str], with_faults: bool = True) -> dict[str, Workload]:
    """Each trace by count and by bytes; then each other situation, on the traces at random."""

    def job(
        among: Sequence[str],
        by_bytes: bool,
        fault: Fault = no_fault,
        ranks: Sequence[int] = (4, 8, 16, 32),
    ) -> Workload:
        return lambda rng: sharded(
            rng, str(rng.choice(among)), by_bytes, int(rng.choice(ranks)), fault
        )

    found: dict[str, Workload] = {}
    for unit, by_bytes in (("count", False), ("bytes", True)):
        for name in names:
            found[f"{name}/{unit}"] = job([name], by_bytes)
        for fault in (outage, drift, late_rank, slow_rank):
            found[f"{fault.__name__}/{unit}"] = job(
                names, by_bytes, fault if with_faults else no_fault
            )
        found[f"one_rank/{unit}"] = job(names, by_bytes, ranks=[1])
    found["queue/count"] = lambda rng: queued(rng, str(rng.choice(names)))
    return found
