"""The ETAs of the real tqdm and rich on a virtual clock, and that of the mean rate."""

from __future__ import annotations

import io
from unittest import mock

import rich.console
import rich.progress
import tqdm.std
from protocol import Trace


def by_tqdm(trace: Trace) -> list[float | None]:
    now, etas = 0.0, []
    with mock.patch.object(tqdm.std, "time", lambda: now):
        tqdm.std.tqdm.monitor_interval = 0
        bar = tqdm.std.tqdm(total=trace.total, initial=trace.initial, file=io.StringIO())
        for now, done in zip(trace.clock, trace.done, strict=True):  # noqa: B007
            if done > bar.n:
                bar.update(done - bar.n)
            rate = bar.format_dict["rate"]
            etas.append((trace.total - bar.n) / rate if rate else None)
        bar.close()
    return etas


def by_rich(trace: Trace) -> list[float | None]:
    now, etas = 0.0, []
    console = rich.console.Console(file=io.StringIO())
    progress = rich.progress.Progress(get_time=lambda: now, console=console, auto_refresh=False)
    task_id = progress.add_task("", total=trace.total, completed=int(trace.initial))
    for now, done in zip(trace.clock, trace.done, strict=True):  # noqa: B007
        progress.update(task_id, completed=done)
        etas.append(progress.tasks[0].time_remaining)
    return etas


def by_mean_rate(trace: Trace) -> list[float | None]:
    return [
        now * (trace.total - done) / (done - trace.initial) if done > trace.initial else None
        for now, done in zip(trace.clock, trace.done, strict=True)
    ]


PEERS = {"tqdm": by_tqdm, "rich": by_rich, "mean": by_mean_rate}
