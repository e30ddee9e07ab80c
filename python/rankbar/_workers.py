"""Links bars and counters to the rank that opened them, for the copies in its worker processes."""

from __future__ import annotations

import os

from rankbar import _core, _job

Link = tuple[_core.WorkerCell | None, bool, str]  # the cell, whether it is shared, the bar's name

# A name keeps its cell, so that a worker which outlives a pass counts on the next one.
_cells: dict[tuple[object, ...], _core.WorkerCell] = {}
os.register_at_fork(after_in_child=_cells.clear)


def new_cell() -> _core.WorkerCell | None:
    """None, after a warning, if there is no shared memory."""
    try:
        return _core.WorkerCell.make()
    except RuntimeError as error:
        _job.current().native.warn("workers", f"worker processes cannot count: {error}")
        return None


def shared_cell(*key: object) -> _core.WorkerCell | None:
    if key not in _cells and (cell := new_cell()):
        _cells[key] = cell
    return _cells.get(key)


def warning_cell() -> _core.WorkerCell | None:
    try:
        return _core.WorkerCell.for_warning()
    except RuntimeError:
        return None


def link_copy(copy: _core.Bar | _core.Counter, link: Link, original_pid: int | None) -> None:
    """A copy in the rank itself is no worker's, so it does not warn."""
    _, is_shared, _ = link
    copy._link_to(*link, is_shared or original_pid != os.getpid())


def original_pid(handle: _core.Bar | _core.Counter) -> int | None:
    return None if handle._is_in_worker else os.getpid()


def copied_counter(link: Link, pid: int | None) -> _core.Counter:
    counter = _core.Counter()
    link_copy(counter, link, pid)
    return counter


def reduce_counter(counter: _core.Counter) -> tuple[object, ...]:
    return copied_counter, (counter._link, original_pid(counter))
