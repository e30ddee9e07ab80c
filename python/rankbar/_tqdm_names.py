"""Chooses the names of tqdm's bars. Ranks match bars by name, but a `desc` is any text."""

from __future__ import annotations

import re
import weakref
from types import FrameType
from typing import TYPE_CHECKING

from rankbar import _job

if TYPE_CHECKING:
    from rankbar._tqdm_mirror import Mirror

_LONGEST_NAME = 55  # characters, of at most 4 bytes each
_MOST_NAMES_A_LINE = 64  # past this, as with desc=path, a line's bars share a name


def shortened(description: str) -> str:
    return description[:_LONGEST_NAME]


def line_of(frame: FrameType) -> str:
    """The name of a bar that has no `desc`, which is the same on every rank."""
    return f"{frame.f_code.co_filename.rpartition('/')[2][-50:]}:{frame.f_lineno}"


def _without_digits(text: str) -> str:
    return re.sub(r" *\d+", "0", text)  # the spaces may be padding, as from f"{epoch:3}"


class Names:
    """The names of one job's tqdm bars."""

    def __init__(self) -> None:
        # The latest bar of each name.
        self.bars: weakref.WeakValueDictionary[str, Mirror] = weakref.WeakValueDictionary()
        # By source line: the names that it has used, the latest last, each without its digits.
        self._by_line: dict[str, dict[str, str]] = {}

    def choose(self, description: str, line: str, most_names: int = _MOST_NAMES_A_LINE) -> str:
        stem = name = self._stem_for(shortened(description), line, most_names)
        number = 1
        while not self._is_free(name):
            number += 1
            name = f"{stem} ({number})"
        if (earlier := self.bars.get(name)) is not None and earlier.is_open:
            earlier.flush()
            earlier.bar.finish()  # or the new bar would join its pass, if another thread opened it
        return name

    def _is_free(self, name: str) -> bool:
        other = self.bars.get(name)
        return other is None or other.is_finished()

    def _stem_for(self, name: str, line: str, most_names: int) -> str:
        if not name:
            return line
        used = self._by_line.setdefault(line, {})
        pattern = used.get(name) or _without_digits(name)
        if name not in used:
            alike = [old for old, its_pattern in list(used.items()) if its_pattern == pattern]
            name = next(filter(self._is_free, reversed(alike)), name)
        if name not in used and len(used) >= most_names:
            return line
        used.pop(name, None)
        used[name] = pattern
        return name


by_job: weakref.WeakKeyDictionary[_job.Job, Names] = weakref.WeakKeyDictionary()


def of_this_job() -> Names:
    job = _job.current()
    return by_job.get(job) or by_job.setdefault(job, Names())
