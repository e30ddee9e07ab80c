"""Draws a job's history: progress, throughput, the ETA against the real finish, and alerts."""

from __future__ import annotations

import argparse
import math
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from rankbar._history import HistoryError, Point, Run, Trace, read

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__: list[str] = []  # the command is the interface

_MOST_BARS = 3
_MOST_ALERTS_LISTED = 8
_UNITS = [(2 * 86400, 86400, "days"), (2 * 3600, 3600, "hours"), (300, 60, "minutes")]


def _printable(text: str, width: int) -> str:
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[: width + 1])
    return text if len(text) <= width else text[: width - 1] + "…"


def _draw_bar(rows: list[Axes], trace: Trace, scale: float, time_unit: str) -> None:
    def series(value: Callable[[Point], float]) -> list[float]:
        """With a gap between passes."""
        values = []
        for before, point in zip([None, *trace.points], trace.points, strict=False):
            if before and before.number != point.number:
                values.append(math.nan)
            values.append(value(point))
        return values

    def real(point: Point) -> float:
        return max(trace.finishes.get(point.number, math.nan) - point.time, 0) / scale

    times = series(lambda point: point.time / scale)
    progress, throughput, eta = rows
    unit = _printable(trace.unit, 20)
    dots = "." if len(times) < 200 else ""
    progress.plot(times, series(lambda point: point.count), marker=dots, label="count")
    progress.plot(times, series(lambda point: point.total), ":", color="grey", label="total")
    progress.set_ylabel(unit)
    throughput.plot(times, series(lambda point: point.rate), marker=dots)
    throughput.set_ylabel(f"{unit} a second")
    low = series(lambda point: point.eta_low / scale)
    high = series(lambda point: point.eta_high / scale)
    eta.fill_between(times, low, high, alpha=0.2, linewidth=0, label="80% range")
    eta.plot(times, series(lambda point: point.eta / scale), marker=dots, label="ETA")
    if trace.finishes:
        eta.plot(times, series(real), "--", color="black", label="real finish")
    eta.set_ylabel(f"{time_unit} to go")
    eta.set_xlabel(f"{time_unit} since the start")
    for axes in rows:
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
    progress.legend(loc="lower right")
    eta.legend(loc="upper right")


def _draw(run: Run, names: list[str]) -> Figure:
    from matplotlib.figure import Figure

    _, scale, time_unit = next((u for u in _UNITS if run.elapsed >= u[0]), (0, 1, "seconds"))
    figure = Figure(figsize=(max(9, 5.5 * len(names)), 9), layout="constrained")
    grid = figure.subplots(3, len(names), sharex=True, squeeze=False)
    figure.suptitle(f"{_printable(run.state, 20)}, on {run.ranks} rank{'s' * (run.ranks != 1)}")
    alerts = list(run.alerts.values())
    for rows, name in zip(grid.T, names, strict=True):
        rows[0].set_title(_printable(name, 50))
        _draw_bar(list(rows), run.bars[name], scale, time_unit)
        for number, alert in enumerate(alerts[:500], 1):
            for axes in rows:
                axes.axvspan(alert.start / scale, alert.end / scale, color="red", alpha=0.15)
            if number <= _MOST_ALERTS_LISTED:
                top = rows[1].get_xaxis_transform()
                rows[1].text(alert.start / scale, 1.01, str(number), transform=top, color="red")
    notes = [
        textwrap.fill(f"{number}. " + _printable(f"{alert.kind}: {alert.text}", 300), 120)
        for number, alert in enumerate(alerts[:_MOST_ALERTS_LISTED], 1)
    ]
    if len(alerts) > len(notes):
        notes.append(f"and {len(alerts) - len(notes)} more alerts")
    if notes:
        figure.supxlabel("\n".join(notes), x=0.01, ha="left", size="small", color="darkred")
    return figure


def _choose(run: Run, asked: list[str]) -> list[str]:
    """By default the bars that were seen running for longest, in their own order."""
    if missing := [name for name in asked if name not in run.bars]:
        raise HistoryError(f"it has no bar {missing[0]!r}, but {list(run.bars)[:20]}")
    if not run.bars:
        raise HistoryError("that run has no bar")
    longest = sorted(run.bars, key=lambda name: -len(run.bars[name].points))[:_MOST_BARS]
    return asked or [name for name in run.bars if name in longest]


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m rankbar.plot", description=__doc__)
    parser.add_argument("history", type=Path, help="a file that RANKBAR_HISTORY wrote")
    parser.add_argument("-o", "--output", type=Path, help="PNG, SVG or PDF; default: HISTORY.png")
    parser.add_argument("--bar", action="append", default=[], help="default: the three longest")
    parser.add_argument("--run", type=int, help="in a file with several, from 1; default: the last")
    arguments = parser.parse_args()
    try:
        import matplotlib
    except ImportError:
        sys.exit("rankbar: plotting needs matplotlib; install rankbar[plot]")
    history = arguments.history
    try:
        runs, skipped = read(history)
        number = len(runs) if arguments.run is None else arguments.run
        if not 1 <= number <= len(runs):
            raise HistoryError(f"it has runs 1 to {len(runs)}, not {number}")
        names = _choose(runs[number - 1], arguments.bar)
    except (HistoryError, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        sys.exit(f"rankbar: cannot plot {str(history)!r}: {reason}")
    if skipped:
        lines = f"{len(skipped)} line(s), from line {skipped[0]},"
        print(f"rankbar: {lines} hold no Status and are left out", file=sys.stderr)
    if len(runs) > 1:
        print(f"rankbar: this is run {number} of {len(runs)}; see --run", file=sys.stderr)
    output = arguments.output or history.with_suffix(".png")
    try:
        if output.exists() and output.samefile(history):
            raise ValueError("it is the history itself; give another with -o")
        with matplotlib.rc_context({"text.parse_math": False}):
            _draw(runs[number - 1], names).savefig(output)
    except (OSError, ValueError) as error:
        sys.exit(f"rankbar: cannot write {str(output)!r}: {error}")
    print(output)


if __name__ == "__main__":
    _main()
