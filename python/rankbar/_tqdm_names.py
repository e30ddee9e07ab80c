"""Chooses the names of tqdm's bars. Ranks match bars by name, but a `desc` is any text."""

from __future__ import annotations

import re
import weakref

from rankbar import _job
from rankbar._tqdm_count import Counting

_LONGEST_NAME = 55  # characters, of at most 4 bytes each
_MOST_NAMES_A_LINE = 64  # past this, as with desc=path, a line's bars share a name


def _without_digits(text: str) -> str:
    return re.sub(r" *\d+", "0", text)  # the spaces may be padding, as from f"{epoch:3}"


class Names:
    """The names of one job's tqdm bars."""

    def __init__(self) -> None:
        # The latest bar of each name.
        self.bars: weakref.WeakValueDictionary[str, Counting] = weakref.WeakValueDictionary()
        # By source line: the names that it has used, the latest last, each without its digits.
        self._by_line: dict[str, dict[str, str]] = {}

    def choose(self, description: str, line: str, most_names: int = _MOST_NAMES_A_LINE) -> str:
        stem = name = self._stem_for(description[:_LONGEST_NAME], line, most_names)
        number = 1
        while not self._is_free(name):
            number += 1
            name = f"{stem} ({number})"
        if (earlier := self.bars.get(name)) is not None:
            earlier.bar.finish()  # or the new bar would join its pass, if another thread opened it
        return name

    def all_closed(self) -> bool:
        return all(bar is None or bar._closed for bar in (ref() for ref in self.bars.valuerefs()))

    def _is_free(self, name: str) -> bool:
        """Many programs never close a bar that has reached its total."""
        other = self.bars.get(name)
        return other is None or other._closed or bool(other.total and other.n >= other.total)

    def _stem_for(self, name: str, line: str, most_names: int) -> str:
        used = self._by_line.setdefault(line, {})
        pattern = _without_digits(name)
        if name not in used:
            alike = [old for old, its_pattern in list(used.items()) if its_pattern == pattern]
            name = next(filter(self._is_free, reversed(alike)), name)
        if not name or (name not in used and len(used) >= most_names):
            return line
        used.pop(name, None)
        used[name] = pattern
        return name


_by_job: weakref.WeakKeyDictionary[_job.Job, Names] = weakref.WeakKeyDictionary()


def of_this_job() -> Names:
    return _by_job.setdefault(_job.current(), Names())
