"""Counts the bars that a rank's worker processes open, on bars of the rank's own.

Each worker keeps running sums for each name, in its own row of a table that it shares with the
rank. A thread of the rank's adds the rows up.
"""

from __future__ import annotations

import contextlib
import fcntl
import mmap
import os
import struct
import sys
import threading
import time
from collections import defaultdict
from dataclasses import dataclass

from rankbar import _core, _import_hooks, _job, _place
from rankbar._bar import Bar

_NAME = "rankbar-worker-bars"
_HEADER = struct.Struct("qq")  # rows in use, and whether the rank reads them
_ROW = struct.Struct("qqqq208s16s")  # count, total, bars without a total, open bars, name, unit
_MOST_ROWS = 1 << 16  # only the pages that are used take memory
_PERIOD = 0.2


class _Table:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.memory = mmap.mmap(descriptor, _HEADER.size + _MOST_ROWS * _ROW.size)


_table: _Table | None = None
_making = threading.RLock()


def _make_table(*_: object) -> None:
    """It must be there before the first worker. Nothing announces one that is spawned, so the
    import of `multiprocessing` stands for that."""
    global _table
    if _place.is_forked() or _place.is_multiprocessing_child():
        return
    size = _HEADER.size + _MOST_ROWS * _ROW.size
    with _making, contextlib.suppress(OSError):
        if _table is None and (descriptor := _core.memory_file(_NAME, size)) >= 0:
            _table = _Table(descriptor)


def _table_of_parent() -> _Table | None:
    """For a worker that was started afresh, and has inherited nothing."""
    parent = getattr(sys.modules["multiprocessing.process"].parent_process(), "pid", os.getppid())
    with contextlib.suppress(OSError):
        for entry in os.scandir(f"/proc/{parent}/fd"):
            with contextlib.suppress(OSError):
                if _NAME in os.readlink(entry.path):
                    return _Table(os.open(entry.path, os.O_RDWR))
    return None


def _workers_table() -> _Table | None:
    global _table
    if _table is None and _place.is_multiprocessing_child():
        _table = _table_of_parent()
    return _table


def is_watched() -> bool:
    """In a worker: whether the rank shows the rows while they change, and not only at its end."""
    table = _workers_table()
    return table is not None and _HEADER.unpack_from(table.memory)[1] != 0


@dataclass
class Sums:
    count: int = 0
    total: int = 0
    without_total: int = 0
    open: int = 0


class Row(Sums):
    """One worker's bars of one name."""

    def __init__(self, name: str, unit: str) -> None:
        super().__init__()
        self._texts = [text.encode(errors="replace") for text in (name, unit)]
        self._offset: int | None = None
        if (table := _workers_table()) is None:
            return
        fcntl.lockf(table.descriptor, fcntl.LOCK_EX)
        try:
            if (used := _HEADER.unpack_from(table.memory)[0]) < _MOST_ROWS:
                self._offset = _HEADER.size + used * _ROW.size
                _ROW.pack_into(table.memory, self._offset, 0, 0, 0, 0, *self._texts)
                table.memory[:8] = struct.pack("q", used + 1)
        finally:
            fcntl.lockf(table.descriptor, fcntl.LOCK_UN)

    def write(self) -> None:
        if _table is not None and self._offset is not None:
            sums = (self.count, self.total, self.without_total, self.open)
            # pack_into would first fill them with zeros, which the rank could read.
            _table.memory[self._offset : self._offset + 32] = struct.pack("qqqq", *sums)


class _Collector:
    """The rank's side. More bars of a name may come at any time, so its pass lasts as long as the
    workers do."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bars: dict[str, Bar] = {}
        self._ended: dict[str, Sums] = defaultdict(Sums)  # what earlier passes have counted
        self._thread: threading.Thread | None = None

    def _sums(self, table: _Table) -> dict[tuple[str, str], Sums]:
        sums: dict[tuple[str, str], Sums] = defaultdict(Sums)
        rows = table.memory[
            _HEADER.size : _HEADER.size + _HEADER.unpack_from(table.memory)[0] * _ROW.size
        ]
        for count, total, without_total, open_bars, *texts in _ROW.iter_unpack(rows):
            name, unit = (text.rstrip(b"\0").decode(errors="ignore") for text in texts)
            own = sums[name, unit]
            own.count, own.total = own.count + count, own.total + total
            own.without_total, own.open = own.without_total + without_total, own.open + open_bars
        return sums

    def collect(self, workers_have_ended: bool) -> None:
        if _table is None or _place.is_worker():
            return
        with self._lock:
            for (name, unit), sums in self._sums(_table).items():
                before = self._ended[name]
                if name not in self._bars and sums == before:
                    continue
                bar = self._bars.get(name) or self._bars.setdefault(name, Bar(name, unit=unit))
                bar.add(sums.count - before.count - bar._added)
                # While the workers live they may open more, so the total so far is not the length.
                if workers_have_ended:
                    if sums.without_total == before.without_total:
                        bar.set_total(sums.total - before.total)
                    self._bars.pop(name).finish()
                    self._ended[name] = sums

    def watch(self) -> None:
        if _table is None or (self._thread is not None and self._thread.is_alive()):
            return
        _table.memory[8:16] = struct.pack("q", 1)
        self._thread = threading.Thread(target=self._run, name="rankbar-workers", daemon=True)
        with contextlib.suppress(RuntimeError):
            self._thread.start()

    def _run(self) -> None:
        while not _job.is_exiting():
            time.sleep(_PERIOD)
            with contextlib.suppress(Exception):
                self.collect(workers_have_ended=not _has_workers())


def _has_workers() -> bool:
    children = getattr(sys.modules.get("multiprocessing.process"), "_children", ())
    return bool(children)


_collector = _Collector()


def _after_fork_in_child() -> None:
    global _collector
    _collector = _Collector()


def _after_fork_in_parent() -> None:
    """A program that has no `rankbar.tqdm` gets no thread."""
    if "rankbar._tqdm" in sys.modules and not _place.is_worker():
        _collector.watch()


_import_hooks.after_import({"multiprocessing": _make_table}, warns=False)
os.register_at_fork(
    before=_make_table, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
)
_job.before_reading.append(lambda: _collector.collect(workers_have_ended=False))
_job.before_ending.append(lambda: _collector.collect(workers_have_ended=True))
