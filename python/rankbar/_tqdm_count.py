"""Maps tqdm's `n` and `total`, which may be any numbers, to a bar that counts in integers."""

from __future__ import annotations

import math
import numbers
import operator
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from rankbar import _core
from rankbar._bar import Bar, Work, inert_bar, open_bar, options_of

_T = TypeVar("_T")

_LARGEST_COUNT = 2**63 - 1
_lock = threading.RLock()  # one for all bars, so that a bar can be pickled


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_after_fork)


def _finite(number: float | None) -> float | None:
    """As Python's own int or float, since NumPy's wrap around and a Decimal adds to no float."""
    if type(number) is int:
        return number
    if type(number) is not float and isinstance(number, numbers.Integral):
        return operator.index(number)
    return float(number) if number is not None and math.isfinite(number) else None


def _scaled(number: float, scale: float) -> float:
    """`number * scale`; an int if only rounding error keeps it from one, as with 10 x 0.1."""
    if number <= 0:
        return 0
    if number >= _LARGEST_COUNT or (number := number * scale) >= _LARGEST_COUNT:
        return _LARGEST_COUNT
    nearest = round(number)
    return nearest if abs(number - nearest) <= 1e-9 and nearest != 0 else number


def _has_reached(done: float, total: float) -> bool:
    """A long sum of floats, or a short one of 32-bit floats, may end just short of its total."""
    return total - done <= 1e-3 and total - done <= total * 1e-6


class _BeforeEachItem(Generic[_T]):
    """Not a generator, because threads cannot share one."""

    def __init__(self, iterable: Iterable[_T], call: Callable[[], None]) -> None:
        self._iterable, self._call = iterable, call

    def __iter__(self) -> Iterator[_T]:
        self._items = iter(self._iterable)
        return self

    def __next__(self) -> _T:
        self._call()
        return next(self._items)


class Counting:
    """The counting half of `tqdm`.

    Loops and plain updates add straight to the bar. Everything else goes through `_move`, which
    reads what they have added since its last call, and then updates the bar from `n` and `total`.
    """

    def __init__(
        self, work: Work, source: float | None, total: float | None, scale: float, shared: bool
    ) -> None:
        self._shared = shared
        self._work = work
        self._source = source
        # `int` while update() may add ints directly to the bar. A flag would cost a second test.
        self._plain_type: type[int] | None = None
        self._set_length(total, scale)

    def _set_length(self, total: float | None, scale: float) -> None:
        self._total = total
        self._scale = scale  # the bar counts n times this
        known = _finite(total)
        self._scaled_total = (
            _scaled(known, scale) if known is not None and 0 <= known <= _LARGEST_COUNT else None
        )

    def _open_pass(self, name: str, unit: str, initial: float, counts: bool, shown: bool) -> None:
        self.initial = initial
        self._n = _finite(initial) or 0  # as of the last `_move`
        self._added = 0  # the bar's `_added`, as of the last `_move`
        self._loop_n: float | None = None  # while a loop runs: `_n` without updates by hand
        self._in_plain_loop = False
        self._closed = False
        self._resumed_at = math.floor(_scaled(self._n, self._scale))
        self._bar_total = total = self._total_for_bar()
        self._in_fractions = False
        whole_total = None if total is None else math.ceil(total)
        options = options_of(self._work, whole_total, self._source, self._resumed_at, unit)
        self.bar: Bar = open_bar(name, options, shown, self._shared) if counts else inert_bar(name)
        self._add: Callable[[Any], None] = self.bar.add
        self._move()

    def _close_pass(self, error: type[BaseException] | None) -> None:
        self._closed, self._plain_type = True, None
        self.bar._conclude(error)

    def update(self, n: float | None = 1) -> None:
        if type(n) is self._plain_type and n >= 0:
            self._add(n)
        elif not self._closed and (amount := _finite(n)) is not None:
            self._move(by=amount)

    @property
    def n(self) -> float:
        """This rank's own count."""
        with _lock:
            return self._n_after(self.bar._added - self._added)

    @n.setter
    def n(self, count: float) -> None:
        self._move(to=_finite(count))

    @property
    def total(self) -> float | None:
        return self._total

    @total.setter
    def total(self, total: float | None) -> None:
        self._set_length(total, self._scale)
        self._move()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_add": None, "fp": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._add = self.bar.add

    def _n_after(self, items: int) -> float:
        if self._loop_n is None or items == 0:
            return self._n + items
        return max(self._n, self._loop_n + items)  # a body that calls update() counts no item twice

    def _total_for_bar(self) -> float | None:
        """tqdm takes a total of 0 as unknown. Before the first item it may be an empty shard."""
        return None if self._scaled_total == 0 and self._n > 0 else self._scaled_total

    def _move(self, by: float = 0, to: float | None = None) -> None:
        with _lock:
            items = self.bar._added - self._added
            self._n = self._n_after(items) + by if to is None else to
            self._added += items
            if self._loop_n is not None:
                self._loop_n += items
            if not self._closed:
                self._update_bar()

    def _update_bar(self) -> None:
        done, total = _scaled(self._n, self._scale), self._total_for_bar()
        # A bar's count cannot fall below its `initial`, but its fraction can.
        inexact = done % 1 != 0 or (total or 0) % 1 != 0 or done < self._resumed_at
        can_cover = bool(total) and self._source is None and not self._in_plain_loop
        in_fractions = can_cover and (inexact or self._in_fractions)

        count = math.floor(done)
        if total and _has_reached(done, total):
            done, count = max(done, total), max(count, math.ceil(total))
        step = count - self._resumed_at - self._added
        self._added += step
        self.bar.add(step)
        if in_fractions:
            self.bar.cover_to(done - self._resumed_at if self._work == "queue" else done)
        if (total, in_fractions) != (self._bar_total, self._in_fractions):
            self._update_total(total, in_fractions)

        whole = self._scale == 1 and self._n == done == count and total != 0 and not in_fractions
        self._plain_type = int if whole and self._loop_n is None else None

    def _update_total(self, total: float | None, in_fractions: bool) -> None:
        if total is None or (self._in_fractions and not in_fractions):
            self.bar._clear_total()
        if total is not None:
            self.bar.set_total(math.ceil(total))
            if in_fractions:
                self.bar._count_fractions(total)
        self._bar_total, self._in_fractions = total, in_fractions

    def _loop(
        self, iterable: Iterable[_T], close: Callable[[type[BaseException] | None], None]
    ) -> Iterator[_T]:
        """As in tqdm, the loop's own count is final, and leaves out an item left by break."""
        if self._closed:
            return iter(iterable)
        with _lock:
            self._move()
            self._in_plain_loop = self._plain_type is int
            self._loop_n, self._plain_type = self._n, None
        if not self._in_plain_loop:
            iterable = _BeforeEachItem(iterable, self._move)

        def end(error: type[BaseException] | None) -> None:
            with _lock:
                self._move()
                last, self._loop_n, self._in_plain_loop = self._loop_n, None, False
                self._move(to=last)
            close(error)

        return _core.Tracker(iterable, self.bar, end, False)
