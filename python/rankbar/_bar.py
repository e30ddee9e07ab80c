from __future__ import annotations

import itertools
import operator
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sized
from types import FrameType
from typing import Any, Generic, Literal, TypeVar

from rankbar import _core, _job, _lockstep, _notebook, _workers

_T = TypeVar("_T")

Work = Literal["shard", "queue", "lockstep"]


_WORKS = dict(_core.Work.__members__)
_SHOWN = {True: _core.Shown.yes, False: _core.Shown.no, None: _core.Shown.on_no_rank}
_NAMES_OF_THE_LOSS = frozenset({"loss", "train_loss", "train/loss", "training_loss"})


def _whole(option: str, value: Any) -> int | None:
    if value is None or (type(value) is int and 0 <= value < 2**63):
        return value
    try:
        is_whole_float = isinstance(value, float) and value.is_integer()
        number = int(value) if is_whole_float else operator.index(value)
    except TypeError:
        raise TypeError(f"{option} must be a whole number, not {value!r}") from None
    if abs(number) >= 2**63:
        raise OverflowError(f"{option} must be less than 2**63")
    return number


def options_of(
    work: Work = "shard",
    total: float | None = None,
    source: float | None = None,
    initial: float | None = None,
    unit: str = "it",
    pass_: int | None = None,
    target: float | None = None,
    limit: float | None = None,
) -> _core.BarOptions:
    if work not in _WORKS:
        raise ValueError(f"work={work!r} is not 'shard', 'queue' or 'lockstep'")
    return _core.BarOptions(
        _WORKS[work],
        _whole("total", total),
        None if source is None else float(source),
        _whole("initial", initial),
        str(unit),
        _whole("pass_", pass_),
        None if target is None else float(target),
        _whole("limit", limit),
    )


def length_of(iterable: object) -> int | None:
    try:
        return len(iterable) if isinstance(iterable, Sized) else None
    except Exception:  # as a DataLoader over a stream does
        return None


def call_site() -> str:
    """A name for a bar that has none, which is the same on every rank."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return f"{os.path.basename(frame.f_code.co_filename)[-50:]}:{frame.f_lineno}"


def _opener() -> int:
    """An id for the current asyncio task, or else for the current thread."""
    asyncio = sys.modules.get("asyncio")
    loop = asyncio._get_running_loop() if hasattr(asyncio, "current_task") and asyncio else None
    task = asyncio.current_task(loop) if asyncio and loop else None
    return threading.get_ident() if task is None else id(task)


# By name, and by a number that tells apart the threads which have that name open together.
_shared_bars: weakref.WeakValueDictionary[tuple[str, int], Bar] = weakref.WeakValueDictionary()
os.register_at_fork(after_in_child=_shared_bars.clear)


@_core.with_add
class Bar(_core.Bar):
    """This rank's part in the next pass of the bar with this name. Opening one is not collective.

    `total`, `source` and `initial` are this rank's; for a queue they are the whole job's. A copy,
    as in a DataLoader's worker, counts for this rank with `shared`, and otherwise counts nothing.
    With `target` or `limit` the pass ends by converging: see `residual`.
    """

    name = ""
    _opener = 0
    _is_shown = False
    _judge: _lockstep.Judge | None = None
    _job: _job.Job | None = None  # while the pass is open
    _shared_as: tuple[str, int] | None = None
    _counts_own_copies = True  # if it is shared: also those in the rank's own process
    _counter_cells: dict[str, _core.WorkerCell | None] = {}  # replaced, never changed

    def __init__(
        self,
        name: str,
        *,
        work: Work = "shard",
        total: float | None = None,
        source: float | None = None,
        initial: float | None = None,
        unit: str = "it",
        pass_: int | None = None,
        target: float | None = None,
        limit: float | None = None,
        shared: bool = False,
    ) -> None:
        super().__init__()
        options = options_of(work, total, source, initial, unit, pass_, target, limit)
        self._open(name, options, True, shared)

    def _open(self, name: str, options: _core.BarOptions, shown: bool | None, shared: bool) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a bar's name must be a str, not {type(name).__name__}")
        self.name, self._is_shown = name, bool(shown)
        job = _job.current()
        self._opener = _opener()
        if isinstance(earlier := job.running.get(name), Bar):
            if earlier._opener == self._opener:
                earlier.finish()
            else:  # the core decides whether this bar joins that pass or ends it
                _job.flush(name)
        number = job.native.open(self, name, options, _SHOWN[shown], self._opener)
        if number is None:
            return
        self._job = job
        job.running[name], job.passes[name] = self, number
        self._link_to(self._share() if shared else _workers.warning_cell(), shared, name, False)
        if job.in_notebook and shown:
            weak = weakref.ref(self)
            _notebook.show(job.native, name, lambda: getattr(weak(), "_job", None) is not None)

    def _share(self) -> _core.WorkerCell | None:
        for number in itertools.count():
            self._shared_as = (self.name, number)
            other = _shared_bars.get(self._shared_as)
            if other is None or other._job is not self._job:
                break
        assert self._shared_as
        _shared_bars[self._shared_as] = self
        return _workers.shared_cell(self._shared_as)

    def counter(self, name: str) -> _core.Counter:
        """A second count beside the items. A worker counts only on those that the rank has made."""
        counter = self._counter(name)
        cell, is_shared, _ = self._link
        if is_shared and self._job is not None and not self._is_in_worker:
            cell = _workers.shared_cell(self._shared_as, name)
            self._counter_cells = self._counter_cells | {name: cell}
        elif is_shared:
            cell = self._counter_cells.get(name)
        counter._link_to(cell, is_shared, self.name, self._is_in_worker)
        return counter

    def gauge(self, name: str) -> _core.Gauge:
        """A value beside the count. A NaN or infinite `loss` raises the alert `diverged`."""
        return self._gauge(name, is_the_loss(name))

    def _conclude(self, error: type[BaseException] | None, stopped: bool = False) -> None:
        failed = error is not None and not issubclass(error, (GeneratorExit, SystemExit))
        job, self._job = self._job, None
        try:
            if job is not None:
                if job.running.get(self.name) is self:
                    job.running.pop(self.name, None)
                if error is None:
                    _job.flush(self.name)
                if self._judge is not None:
                    self._judge.judge(is_last=True)
        finally:
            if stopped:
                self._stop()
            self._end(failed)

    def track(self, iterable: Iterable[_T]) -> Iterator[_T]:
        """Counts each item when its loop body ends, also by `break` but not by an exception.

        It marks the phases "fetch" and "loop body".

        A length sets the total, unless the bar has one, has a source, has counted or is a queue.
        """
        return self._track(iterable, finishes=False)

    def _track(self, iterable: Iterable[_T], finishes: bool) -> Iterator[_T]:
        if (length := length_of(iterable)) is not None:
            self._suggest_total(length)
        return _core.Tracker(iterable, self, self._conclude if finishes else None, True)

    def finish(self) -> None:
        """Ends this rank's pass without waiting for the others. Later calls are not counted."""
        self._conclude(None)

    def stop(self) -> None:
        """As `finish`, for work that will be resumed."""
        self._conclude(None, stopped=True)

    def fail(self) -> None:
        """As `finish`, for a pass that was cut short by an error."""
        self._conclude(Exception)

    def _withdraw(self) -> None:
        """Ends the pass and takes it off the display, for work that can no longer be followed."""
        self._set_style(False, 0)
        self.finish()

    def __enter__(self) -> Bar:
        return self

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        self._conclude(error)

    def __reduce__(self) -> tuple[object, ...]:
        pid = _workers.original_pid(self)
        state = (self._link, pid, self._counts_own_copies, self._counter_cells, self._added)
        return inert_bar, (self.name,), state

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        link, pid, counts_own_copies, self._counter_cells, self._added = state
        if counts_own_copies or pid != os.getpid():
            _workers.link_copy(self, link, pid)


def is_the_loss(name: object) -> bool:
    return isinstance(name, str) and name.lower() in _NAMES_OF_THE_LOSS


def inert_bar(name: str = "") -> Bar:
    bar = Bar.__new__(Bar)
    _core.Bar.__init__(bar)
    bar.name = name
    return bar


def open_bar(
    name: str, options: _core.BarOptions, shown: bool | None = True, shared: bool = False
) -> Bar:
    """A hidden bar still counts, since another rank may show it. With None, no rank does."""
    bar = inert_bar()
    bar._open(name, options, shown, shared)
    return bar


def pass_for(name: str, epoch: int) -> int | None:
    """The pass number for an epoch, or None if an earlier run in this process has reached it."""
    return epoch if epoch > _job.current().passes.get(name, 0) else None


def _no_bar() -> None: ...


class Tracked(Generic[_T]):
    """What `track` returns. Each loop over it is a pass."""

    def __init__(self, iterable: Iterable[_T], name: str, options: list[_core.BarOptions]) -> None:
        self._iterable = iterable
        self._name = name
        self._options = options  # of the first pass, and of later ones
        self._iterator: Iterator[_T] | None = None
        self._bar: Callable[[], Bar | None] = _no_bar  # weak, since the loop's end ends the pass

    def __iter__(self) -> Iterator[_T]:
        if self._iterator is not None:  # next() has begun this pass
            iterator, self._iterator = self._iterator, None
            return iterator
        bar = open_bar(self._name, self._options[0])
        self._options, self._bar = self._options[-1:], weakref.ref(bar)
        return bar._track(self._items_for(bar), finishes=True)

    def should_stop(self) -> bool:
        """`Bar.should_stop`, inside the loop."""
        bar = self._bar()
        return bar is not None and bar.should_stop()

    def residual(self, value: float) -> None:
        """`Bar.residual`, inside the loop."""
        if (bar := self._bar()) is not None:
            bar.residual(value)

    def _items_for(self, bar: Bar) -> Iterable[_T]:
        return self._iterable

    def __next__(self) -> _T:
        if self._iterator is None:
            self._iterator = iter(self)
        try:
            return next(self._iterator)
        except BaseException:
            self._iterator = None  # that pass has ended
            raise

    def __len__(self) -> int:
        return len(self._iterable)  # type: ignore[arg-type]

    def __bool__(self) -> bool:
        return length_of(self._iterable) != 0


def track(
    iterable: Iterable[_T],
    name: str | None = None,
    *,
    work: Work = "shard",
    total: float | None = None,
    source: float | None = None,
    initial: float | None = None,
    unit: str = "it",
    pass_: int | None = None,
    target: float | None = None,
    limit: float | None = None,
) -> Tracked[_T]:
    """`Bar.track` on a bar that lasts as long as the loop. The default name is file:line."""
    first = options_of(work, total, source, initial, unit, pass_, target, limit)
    later = options_of(work, total, source, None, unit, None, target, limit)
    return Tracked(iterable, call_site() if name is None else name, [first, later])
