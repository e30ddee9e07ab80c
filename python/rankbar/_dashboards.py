"""Passes rankbar's numbers and alerts on to a trainer's own loggers."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rankbar import _job, _metrics, _threads

_ALERTS = "rankbar/alerts"
_SHARE_OF_TIME = 1 / 4000  # that writing the numbers may take
_LONGEST_WAIT_FOR_NUMBERS = 30


@dataclass(frozen=True)
class Logger:
    name: str
    write_numbers: Callable[[dict[str, float]], object]
    write_alerts: Callable[[list[str]], object] | None = None  # all so far, from another thread


def alerts_to_tensorboard(writer: Any) -> Callable[[list[str]], None]:
    def write(alerts: list[str]) -> None:
        writer.add_text(_ALERTS, "    " + alerts[-1], len(alerts))  # indented, it is not Markdown
        writer.flush()

    return write


def alerts_to_mlflow(client: Any, run_id: str) -> Callable[[list[str]], object]:
    return lambda alerts: client.set_tag(run_id, _ALERTS, "\n".join(alerts)[-5000:])


def wandb_logger(run: Any) -> Logger:
    """Neither call advances the run's step, or W&B would drop rows that the program numbers."""
    return Logger(
        "W&B",
        lambda numbers: run.log(numbers, commit=False),
        lambda alerts: run.summary.update({_ALERTS: "\n".join(alerts[-20:])}),
    )


class Dashboards:
    """For rank 0. A logger that raises is left out from then on."""

    def __init__(self, find_loggers: Callable[[], list[Logger]]) -> None:
        self._loggers: list[Logger] = []
        self._began = self._next_numbers = time.monotonic()
        self._alerts: dict[int, str] = {}
        self._writing_alerts = threading.Lock()
        self._is_closed = threading.Event()
        try:
            self._loggers = find_loggers() if _job.current().native.rank == 0 else []
        except Exception as error:
            _job.warn("loggers", f"the trainer's loggers get nothing from rankbar: {error!r}")
        if any(logger.write_alerts for logger in self._loggers):
            _threads.start(self._follow_alerts)

    def write_numbers(self) -> None:
        """Is called whenever the trainer logs, and passes over calls that come too soon."""
        start = time.monotonic()
        if not self._loggers or start < self._next_numbers:
            return
        # The next turn may be minutes away, so the first waits until the main numbers are known.
        numbers = _metrics.metrics()
        is_complete = "rankbar/eta_seconds" in numbers and (
            "rankbar/waiting_share" in numbers or not _job.has_peers()
        )
        if numbers and (is_complete or start > self._began + _LONGEST_WAIT_FOR_NUMBERS):
            for logger in self._loggers:
                self._write(logger, logger.write_numbers, dict(numbers))
        self._next_numbers = start + min(300, (time.monotonic() - start) / _SHARE_OF_TIME)

    def close(self) -> None:
        self._is_closed.set()
        self._write_new_alerts()

    def _write(self, logger: Logger, write: Callable[[Any], object], what: object) -> None:
        try:
            write(what)
        except Exception as error:
            self._loggers = [each for each in self._loggers if each is not logger]
            _job.warn(logger.name, f"{logger.name} gets no more from rankbar: {error!r}")

    def _follow_alerts(self) -> None:
        """The trainer calls no logger while it hangs, which is when an alert matters most."""
        while not self._is_closed.wait(2) and not _job.is_exiting():
            self._write_new_alerts()

    def _write_new_alerts(self) -> None:
        if not self._loggers or not self._writing_alerts.acquire(timeout=1):
            return
        try:
            for alert in _job.status()["alerts"]:
                if alert["id"] in self._alerts:
                    continue
                self._alerts[alert["id"]] = f"{alert['kind']}: {alert['text']}"
                for logger in self._loggers:
                    if logger.write_alerts:
                        self._write(logger, logger.write_alerts, list(self._alerts.values()))
        finally:
            self._writing_alerts.release()
