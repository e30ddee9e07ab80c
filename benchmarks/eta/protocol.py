"""A job as JSON Lines, and an estimator's answers to them. README.md has the protocol."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from workloads import Pass, Times

ROUNDS = 600


@dataclass
class Trace:
    """A job as the estimator sees it, and its last pass as a one-counter bar would."""

    lines: list[str]
    clock: Times
    done: Times
    initial: float
    total: float


def observe(passes: list[Pass], seconds: float) -> Trace:
    lines, scale = [], seconds / passes[-1].duration
    for run in passes:
        ticks = np.linspace(0.0, run.duration, ROUNDS + 1)[1:]
        items = np.array([np.searchsorted(t, ticks, side="right") for t in run.done_at]).T
        initial = np.array(run.known.get("initial", [0] * len(run.done_at)))
        columns = {"count": items + initial, "finished": items == [len(t) for t in run.done_at]}
        if run.covered:
            covered = [np.append(0, c)[n] for c, n in zip(run.covered, items.T, strict=True)]
            columns["covered"] = np.array(covered, dtype=int).T
        lines.append(json.dumps({"ranks": len(run.done_at), "work": run.work, **run.known}))
        for i, tick in enumerate(ticks):
            row = {name: column[i].tolist() for name, column in columns.items()}
            lines.append(json.dumps({"t": tick * scale, **row}))

    # The peers get the best single global counter that a user could hand them.
    if run.work == "lockstep":
        done, start = columns.get("covered", columns["count"]).min(axis=1), initial.min()
    else:
        done, start = columns.get("covered", columns["count"]).sum(axis=1), initial.sum()
    return Trace(lines, ticks * scale, done, float(start), float(done[-1]))


def after(earlier: Trace, trace: Trace) -> Trace:
    """`trace` as a later run of the program that has run `earlier`."""
    first = json.dumps({"again": True, **json.loads(trace.lines[0])})
    return replace(trace, lines=[*earlier.lines, first, *trace.lines[1:]])


def by_command(command: Sequence[str], trace: Trace) -> list[dict[str, float | None]]:
    text = "\n".join(trace.lines) + "\n"
    output = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in output.stdout.splitlines()[-ROUNDS:]]
