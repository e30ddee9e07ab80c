"""Reads what RANKBAR_HISTORY wrote."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_SCHEMA = 1
_LONGEST_LINE = 64 << 20


class HistoryError(Exception):
    pass


@dataclass
class Point:
    """One bar in one Status. Unknown numbers are NaN."""

    time: float
    number: int  # of the pass
    count: float
    total: float
    rate: float
    eta: float
    eta_low: float
    eta_high: float


@dataclass
class Trace:
    unit: str
    points: list[Point] = field(default_factory=list)
    starts: dict[int, float] = field(default_factory=dict)  # by pass
    finishes: dict[int, float] = field(default_factory=dict)
    ended: set[int] = field(default_factory=set)


@dataclass
class Alert:
    kind: str
    text: str
    start: float
    end: float


@dataclass
class Run:
    elapsed: float = 0
    state: str = "running"
    ranks: int = 0
    bars: dict[str, Trace] = field(default_factory=dict)
    alerts: dict[object, Alert] = field(default_factory=dict)


def _number(value: Any) -> float:
    return math.nan if value is None or not math.isfinite(value) else float(value)


def _add_bar(run: Run, bar: dict[str, Any]) -> None:
    trace = run.bars.setdefault(str(bar["name"]), Trace(str(bar["unit"])))
    number, elapsed = int(bar["pass"]), _number(bar.get("elapsed"))
    if (before := bar.get("previous")) and before["pass"] in trace.starts:
        trace.finishes.setdefault(before["pass"], trace.starts[before["pass"]] + before["elapsed"])
    if bar["state"] == "running":
        trace.starts.setdefault(number, run.elapsed - elapsed)
        trace.ended.discard(number)  # an idle pass may run again
        trace.finishes.pop(number, None)
    elif number in trace.ended:
        return
    else:
        trace.ended.add(number)
        if bar["state"] in ("done", "idle") and number in trace.starts:
            trace.finishes[number] = trace.starts[number] + elapsed
    figures = (
        _number(bar[key]) for key in ("count", "total", "rate", "eta", "eta_low", "eta_high")
    )
    trace.points.append(Point(run.elapsed, number, *figures))


_LAST_STATES = ("done", "failed", "stale", "stopped")


def _add_status(runs: list[Run], status: dict[str, Any]) -> None:
    elapsed = _number(status["elapsed"])
    if math.isnan(elapsed):
        raise ValueError
    if not runs or elapsed < runs[-1].elapsed or runs[-1].state in _LAST_STATES:
        runs.append(Run())
    run = runs[-1]
    run.elapsed, run.state, run.ranks = elapsed, str(status["state"]), int(status["ranks"])
    for bar in status["bars"]:
        _add_bar(run, bar)
    for alert in status["alerts"]:
        first = Alert(str(alert["kind"]), str(alert["text"]), elapsed, elapsed)
        run.alerts.setdefault(alert.get("id", first.kind), first).end = elapsed


def _lines_of(path: Path) -> Iterator[tuple[int, bytes]]:
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 1):
            if len(line) == _LONGEST_LINE:
                raise HistoryError(f"line {number} is over {_LONGEST_LINE >> 20} MiB")
            if line.strip():
                yield number, line


def read(path: Path) -> tuple[list[Run], list[int]]:
    """The runs in a file (a requeue appends one), and the numbers of the invalid lines."""
    runs: list[Run] = []
    skipped = []
    for number, line in _lines_of(path):
        try:
            status = json.loads(line)
            if status["schema"] > _SCHEMA:
                raise HistoryError(f"line {number} is from a newer rankbar; upgrade to read it")
            _add_status(runs, status)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            skipped.append(number)
        if not runs and len(skipped) > 100:
            break
    if not runs:
        raise HistoryError("it holds no Status; give a file that RANKBAR_HISTORY wrote")
    return runs, skipped
