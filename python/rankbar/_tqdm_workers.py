"""A `rankbar.tqdm` that a worker process opens. It counts for the rank that started the worker."""

from __future__ import annotations

import math
import os
from types import FrameType
from typing import Any

from rankbar import _tqdm_names
from rankbar._bar import inert_bar
from rankbar._tqdm_mirror import Count, finite
from rankbar._worker_bars import Row, is_watched

__all__ = ["add_count", "is_watched"]

_MOST_NAMES = 16  # past this, as with desc=path, a line's bars share a name
_rows: dict[str, Row] = {}
os.register_at_fork(after_in_child=_rows.clear)


def _whole(number: Any) -> int:
    return min(max(0, math.floor(finite(number) or 0)), 2**53)


class _WorkerCount(Count):
    def __init__(self, row: Row) -> None:
        super().__init__()
        self._row = row
        self.count_on(inert_bar())

    def restart(self, attributes: dict[str, Any]) -> None:
        self.is_open = True
        self._counted = self._total = 0
        self._row.open += 1
        self._row.without_total += not attributes["total"]
        self.follow(attributes)

    def follow(self, attributes: dict[str, Any]) -> None:
        if not self.is_open:
            return
        count, total = _whole(self.position(attributes)), _whole(attributes["total"])
        self._row.count += count - self._counted
        self._row.total += total - self._total
        self._counted, self._total = count, total
        self._row.write()

    def close(self, attributes: dict[str, Any], error: type[BaseException] | None) -> None:
        self._row.open -= self.is_open
        self.follow(attributes)
        self.is_open = False


def add_count(bar: Any, frame: FrameType) -> None:
    attributes = bar.__dict__
    name = _tqdm_names.shortened(str(bar.desc).removesuffix(": "))
    if not name or (name not in _rows and len(_rows) >= _MOST_NAMES):
        name = _tqdm_names.line_of(frame)
    if name not in _rows:
        _rows[name] = Row(name, str(bar.unit))
    count = _WorkerCount(_rows[name])
    count.is_silent, count.keeps_n = attributes.get("_rankbar") is not None, True
    count.restart(attributes)
    attributes["_rankbar"] = count
