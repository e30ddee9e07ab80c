"""rankbar's bar for one of tqdm's. tqdm's `n` and `total` may be floats, and ours are whole."""

from __future__ import annotations

import math
import numbers
import operator
import os
import sys
import threading
import weakref
from collections.abc import Mapping
from typing import Any

from rankbar import _core, _job, _lockstep, _tqdm_names
from rankbar._bar import Bar, Work, inert_bar, is_the_loss, open_bar, options_of

_LARGEST_COUNT = 2**63 - 1
_lock = threading.RLock()


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_after_fork)


def finite(number: Any) -> float | None:
    """As Python's own int or float, since NumPy's wrap around and a Decimal adds to no float."""
    if type(number) is int or number is None:
        return number
    if type(number) is not float and isinstance(number, numbers.Integral):
        return operator.index(number)
    return float(number) if math.isfinite(number) else None


def _factor_of(unit_scale: Any) -> float:
    """A number other than 1 multiplies the count, where True and 1 ask for prefixes."""
    if not unit_scale or unit_scale == 1 or not 0 < unit_scale < math.inf:
        return 1
    return int(unit_scale) if unit_scale % 1 == 0 else float(unit_scale)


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


def _is_gauge(value: object) -> bool:
    if isinstance(value, int):
        return abs(value) <= sys.float_info.max
    return isinstance(value, (float, numbers.Real))


class Count(_core.TqdmCount):
    """For a bar that rankbar does not show. A tqdm has one of these as its `_rankbar`."""

    bar = inert_bar()
    postfix: tuple[object, Mapping[str, object]] = (
        None,
        {},
    )  # tqdm's text, and what it was made of

    def position(self, attributes: dict[str, Any]) -> Any:
        return self.position_and_added(attributes)[0]

    def follow(self, attributes: dict[str, Any]) -> None:
        """Brings the bar up to date. `attributes` are the tqdm's, which programs may set."""

    def close(self, attributes: dict[str, Any], error: type[BaseException] | None) -> None:
        self.is_open = False

    def restart(self, attributes: dict[str, Any]) -> None:
        self.is_open = True

    def __reduce__(self) -> tuple[object, ...]:
        """A copy in a worker process counts its whole items for the original."""
        return _copy, (self.bar, self.is_open, self.keeps_n)


class _Copy(Count):
    _initial: int | None = None

    def follow(self, attributes: dict[str, Any]) -> None:
        n, added = self.position_and_added(attributes)
        if self._initial is None:
            self._initial = math.floor(finite(n) or 0) - added
        self.bar.add(math.floor(finite(n) or 0) - self._initial - added)
        self.set_plain(type(n) is int, self._initial, attributes.get("total"))

    def close(self, attributes: dict[str, Any], error: type[BaseException] | None) -> None:
        self.follow(attributes)
        self.is_open = False


def _copy(bar: Bar, is_open: bool, keeps_n: bool) -> Count:
    copy = _Copy()
    copy.bar, copy.is_open, copy.keeps_n = bar, is_open, keeps_n
    copy.count_on(bar)
    return copy


class Mirror(Count):
    def __init__(
        self,
        tqdm: object,
        name: str,
        names: _tqdm_names.Names,
        work: Work | None,
        source: float | None,
    ) -> None:
        super().__init__()
        self.tqdm = weakref.ref(tqdm)
        self._name, self._names, self._work, self._source = name, names, work, source
        # A disabled tqdm forgets its arguments.
        self.defaults: Mapping[str, Any] = {}
        self.copies_count = False

    def restart(self, attributes: dict[str, Any]) -> None:
        """Opens the next pass."""
        known = self.defaults | attributes if self.defaults else attributes  # type: ignore[operator]
        scale = _factor_of(known.get("unit_scale"))
        n = finite(self.position(attributes)) or 0
        self._initial = math.floor(_scaled(n, scale))
        self._total, self._in_fractions = self._total_of(known, n, scale), False
        self._seen: tuple[object, ...] = ()
        self._label, self._style = "", (True, 0)
        self._gauges: dict[str, _core.Gauge] = {}
        self._seen_postfix = Count.postfix
        self._postfix_text = ""
        whole_total = None if self._total is None else math.ceil(self._total)
        unit = str(known.get("unit", "it")).strip() or "it"  # tqdm puts no space before it
        options = options_of(self._work or "shard", whole_total, self._source, self._initial, unit)
        self.bar = open_bar(self._name, options, not attributes.get("disable"), shared=True)
        if self._work is None:
            self.bar._judge = _lockstep.judge_of(self.bar, self._name, unit)
        self.bar._counts_own_copies = self.copies_count
        self.count_on(self.bar)
        self.is_open = True
        self._names.bars[self._name] = self
        self.follow(attributes)

    def is_finished(self) -> bool:
        """Many programs never close a bar that has reached its total."""
        attributes = getattr(self.tqdm(), "__dict__", None) if self.is_open else None
        total = attributes and finite(attributes.get("total"))
        return attributes is None or bool(total and self.position(attributes) >= total)

    def flush(self) -> None:
        if (tqdm := self.tqdm()) is not None:
            self.follow(vars(tqdm))

    def follow(self, attributes: dict[str, Any]) -> None:
        if not self.is_open:
            return
        known = self.defaults | attributes if self.defaults else attributes  # type: ignore[operator]
        with _lock:
            self._follow_count(attributes, known)
        get = known.get
        seen = (
            get("desc"),
            id(get("postfix")),
            get("leave"),
            get("unit_scale"),
            get("unit_divisor"),
        )
        if seen != self._seen or self.postfix is not self._seen_postfix:
            self._seen = seen
            self._follow_looks(known)

    def close(self, attributes: dict[str, Any], error: type[BaseException] | None) -> None:
        if self.is_open:
            self.follow(attributes)
            self.is_open = False
            self.bar._conclude(error)

    @staticmethod
    def _total_of(known: Mapping[str, Any], n: float, scale: float) -> float | None:
        """tqdm takes a total of 0 as unknown. Before the first item it may be an empty shard."""
        total = finite(known.get("total"))
        if total is None or not 0 <= total <= _LARGEST_COUNT or (total == 0 and n > 0):
            return None
        return total if scale == 1 and type(total) is int else _scaled(total, scale)

    def _follow_count(self, attributes: dict[str, Any], known: Mapping[str, Any]) -> None:
        position, added = self.position_and_added(attributes)
        given_total, unit_scale = attributes.get("total"), known.get("unit_scale")
        is_up_to_date = type(position) is int and position == self._initial + added
        if self.is_plain and is_up_to_date and given_total == self._total != 0 and not unit_scale:
            return self.set_plain(True, self._initial, given_total)
        if (n := finite(position)) is None:
            return None
        scale = _factor_of(unit_scale)
        done, total = _scaled(n, scale), self._total_of(known, n, scale)
        # A bar's count cannot fall below its `initial`, but its fraction can.
        inexact = done % 1 != 0 or (total or 0) % 1 != 0 or done < self._initial
        in_fractions = bool(total) and self._source is None and (inexact or self._in_fractions)

        count = math.floor(done)
        if total and _has_reached(done, total):
            done, count = max(done, total), max(count, math.ceil(total))
        if step := count - self._initial - added:
            self.bar.add(step)
        if in_fractions:
            self.bar.cover_to(done - self._initial if self._work == "queue" else done)
        if (total, in_fractions) != (self._total, self._in_fractions):
            self._set_total(total, in_fractions)
        is_whole = scale == 1 and type(position) is int and position == count
        return self.set_plain(
            is_whole and total != 0 and not in_fractions, self._initial, given_total
        )

    def _set_total(self, total: float | None, in_fractions: bool) -> None:
        if total is None or (self._in_fractions and not in_fractions):
            self.bar._clear_total()
        if total is not None:
            self.bar.set_total(math.ceil(total))
            if in_fractions:
                self.bar._count_fractions(total)
        self._total, self._in_fractions = total, in_fractions

    def _follow_postfix(self) -> None:
        """Numbers become gauges, which are averaged over ranks. The rest is rank 0's, as text."""
        text, values = self._seen_postfix = self.postfix
        texts = []
        for key, value in values.items():
            if _is_gauge(value):
                if key not in self._gauges:
                    self._gauges[key] = self.bar.gauge(str(key))
                self._gauges[key].set(float(value))  # type: ignore[arg-type]
            elif text is not None:
                texts.append(f"{key}={value}")
            if isinstance(value, str) and is_the_loss(key):  # as from f"{loss:.4f}"
                self.bar._note_loss(value.strip().lstrip("+-") not in ("nan", "inf"), 0)
        self._postfix_text = ", ".join(texts)

    def _follow_looks(self, known: Mapping[str, Any]) -> None:
        if self.postfix is not self._seen_postfix:
            self._follow_postfix()
        postfix = known.get("postfix")
        text = self._postfix_text if postfix is self.postfix[0] else postfix
        label = str(known.get("desc") or "").removesuffix(": ") or self._name
        label += f" [{text}]" if text and isinstance(text, str) else ""
        if (label := "" if label == self._name else label) != self._label:
            self._label = label
            self.bar.set_label(label)
        leave = known.get("leave")
        divisor = 1024 if known.get("unit_divisor") == 1024 else 1000
        style = (
            not known.get("pos") if leave is None else bool(leave),
            divisor if known.get("unit_scale") == 1 else 0,
        )
        if style != self._style:
            self._style = style
            self.bar._set_style(*style)


def flush_all() -> None:
    for names in list(_tqdm_names.by_job.values()):
        for mirror in list(names.bars.values()):
            mirror.flush()


_job.before_reading.append(flush_all)
