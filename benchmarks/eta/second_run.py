#!/usr/bin/env python3
"""Score an estimator that remembers an earlier run. Exits 1 if it misses a target."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import real_workloads
from numpy.random import Generator
from peers import PEERS
from protocol import Trace, after, observe
from score import SETS, average, measure
from workloads import Pass, Times

ERROR_RATIO = 0.15  # of the best peer's error, after a run of the same job
MISLED_RATIO = 1.1  # of the error without an earlier run, after a misleading one
TRACES = {"real": real_workloads.TUNING, "held-out": real_workloads.HELD_OUT}


def with_costs(run: Pass, costs: list[Times]) -> Pass:
    """Ranks in lockstep all have the first rank's costs."""
    shared = [costs[0]] * len(costs) if run.work == "lockstep" else costs
    return replace(run, done_at=[np.cumsum(each) for each in shared])


def with_fresh_noise(rng: Generator, run: Pass) -> Pass:
    """Each item's cost varies by 20% between runs, and each rank's speed by 2%."""
    costs = [np.diff(times, prepend=0) for times in run.done_at]
    noise = [rng.lognormal(0, 0.2, len(each)) * rng.lognormal(0, 0.02) for each in costs]
    return with_costs(run, [each * factor for each, factor in zip(costs, noise, strict=True)])


def with_costs_of(run: Pass, other: Pass) -> Pass:
    """The same lengths and counts, so nothing but the course of time tells the runs apart."""
    theirs = np.concatenate([np.diff(times, prepend=0) for times in other.done_at])
    ends = np.cumsum([len(times) for times in run.done_at])
    return with_costs(run, np.split(np.resize(theirs, ends[-1]), ends[:-1]))


def cases(name: str, seed: int, jobs: int) -> Iterator[tuple[Trace, dict[str, Trace]]]:
    """Each job of a set, and the earlier runs to try it with."""
    workloads = SETS[name][0]
    healthy = real_workloads.workloads(TRACES.get(name, ()), with_faults=False)
    for index, (title, workload) in enumerate(workloads.items()):
        for job in range(jobs):
            passes = workload(np.random.default_rng([seed, index, job]))
            rng = np.random.default_rng([seed, index, job, 1])
            other_kind = list(workloads.values())[rng.integers(len(workloads))](rng)[-1]
            earlier = {
                "other input": workload(rng),
                "other costs": [with_costs_of(run, other_kind) for run in passes],
            }
            # A simulated job's costs are noise already, which a second run would not repeat.
            if name in TRACES:
                without_fault = healthy[title](np.random.default_rng([seed, index, job]))
                earlier["same job"] = [with_fresh_noise(rng, run) for run in passes]
                earlier["no fault"] = [with_fresh_noise(rng, run) for run in without_fault]
            seconds = (120, 600, 3600)[job % 3]
            before = seconds * 2 ** rng.uniform(-1, 1)
            yield (
                observe(passes, seconds),
                {kind: observe(runs, before) for kind, runs in earlier.items()},
            )


def score(name: str, seed: int, jobs: int, command: Sequence[str]) -> bool:
    """Prints one set's table, and returns whether it meets its targets."""
    rows: dict[str, list[dict[str, float]]] = {"none": []}
    for trace, earlier in cases(name, seed, jobs):
        rows["none"].append(measure(command, trace))
        for kind, run in earlier.items():
            rows.setdefault(kind, []).append(measure(command, after(run, trace), with_peers=False))
    table = {kind: average(each) for kind, each in rows.items()}
    best_peer, alone = min(table["none"][peer] for peer in PEERS), table["none"]["ours"]

    print(f"{name}, seed {seed}\nearlier run     error  / best peer   / none  covered    width")
    for kind, row in table.items():
        error = row["ours"]
        print(
            f"{kind:12}{error:9.2f}{error / best_peer:13.3f}{error / alone:9.3f}"
            f"{row['covered']:9.2f}{row['width']:9.2f}"
        )
    limits = {
        "same job": ERROR_RATIO * best_peer,
        "other input": MISLED_RATIO * alone,
        "other costs": MISLED_RATIO * alone,
    }
    missed = [kind for kind, row in table.items() if row["ours"] > limits.get(kind, np.inf)]
    print(f"error too high after: {', '.join(missed)}\n" if missed else "all targets met\n")
    return not missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, action="append", help="default: all of them")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=9, help="jobs per workload")
    parser.add_argument("command", nargs="+", help="the estimator")
    args = parser.parse_args()
    if args.jobs < 1 or args.seed < 0:
        parser.error("--jobs must be at least 1, and --seed at least 0")
    met = [score(name, args.seed, args.jobs, args.command) for name in args.set or SETS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
