"""What the estimates of a streamed dataset's length have in common."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from rankbar import _workers

# The number of items that this rank will get in one pass, as far as is known by now.
Estimate = Callable[[], float | None]

# With more shards than this, asking for each one's size takes long, and their sizes average out.
_MOST_SIZED_SHARDS = 10_000


class UnknownLength(Exception):
    """Its text says why the length cannot be estimated."""


def are_sized(paths: Sequence[object]) -> bool:
    """Whether these shards are measured in bytes. If not, each has the size 1."""
    ends = [*paths[:1], *paths[-1:]]
    is_local = all(isinstance(path, str) and os.path.isfile(path) for path in ends)
    return is_local and 0 < len(paths) <= _MOST_SIZED_SHARDS


def size_of(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:
        return 0  # the reader will report it


class Ratio:
    """The items that a stage of a pipeline gives for each unit that it takes, over all workers."""

    def __init__(self) -> None:
        cell = _workers.new_cell()
        if cell is None:
            raise UnknownLength("there is no shared memory")
        self._cell = cell
        self._before = (0, 0.0)

    def record(self, given: int, taken: float) -> None:
        self._cell.add(given, taken)

    def begin_pass(self) -> None:
        self._before = self._cell.read()

    def sums(self) -> tuple[int, float]:
        given, taken = self._cell.read()
        return given - self._before[0], taken - self._before[1]

    def times(self, amount: float | None) -> float | None:
        given, taken = self.sums()
        if amount == 0:
            return 0
        return amount * given / taken if amount is not None and given > 0 and taken > 0 else None
