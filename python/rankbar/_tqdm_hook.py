"""Shows the installed tqdm's bars through rankbar. tqdm's own code runs, but draws nowhere."""

from __future__ import annotations

import functools
import inspect
import io
import os
import re
import sys
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any

from rankbar import _job, _place, _tqdm_names
from rankbar._tqdm import tqdm

_PARAMETERS = list(inspect.signature(tqdm.__init__).parameters)[1:]
_FILE = _PARAMETERS.index("file")
_HAS_FILE_NAME = re.compile(r"\w/\w|\w\.[A-Za-z]\w{0,11}\b")
_MOST_NAMES_A_LINE = 8


class _Discard(io.TextIOBase):
    """Passes for a terminal, so that `disable=None` does not turn the bar off in a batch job."""

    def write(self, text: str) -> int:
        return len(text)

    def isatty(self) -> bool:
        return True


def _line_that_opened(bar: object) -> str:
    """The innermost line that is neither in tqdm nor in the `__init__` of a subclass."""
    frame: FrameType = sys._getframe()
    while frame.f_back and (
        str(frame.f_globals.get("__name__")).partition(".")[0] in ("rankbar", "tqdm")
        or (frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is bar)
    ):
        frame = frame.f_back
    return f"{os.path.basename(frame.f_code.co_filename)[-50:]}:{frame.f_lineno}"


class _Mirror(tqdm[Any]):
    """rankbar's bar for one of tqdm's."""

    def __init__(self, bar: Any, given: dict[str, Any]) -> None:
        self._line = _line_that_opened(bar)
        self.is_in_loop = False
        self.seen_postfix = getattr(bar, "postfix", None)
        known = {name: value for name, value in given.items() if name in _PARAMETERS}
        if isinstance(known.get("unit"), str):
            known["unit"] = known["unit"].strip() or "it"  # tqdm puts no space before it
        known.update(iterable=None, total=bar.total, disable=bar.disable)
        super().__init__(**known)

    def _choose_name(self, names: _tqdm_names.Names, description: str) -> str:
        # Each rank has other files, and all their names would count against the job's limit.
        name = "" if _HAS_FILE_NAME.search(description) else description
        return names.choose(name, self._line, _MOST_NAMES_A_LINE)

    def follow(self, bar: Any) -> None:
        """Programs also set these attributes directly. A disabled tqdm keeps no count."""
        if bar.total != self.total:
            self.total = bar.total
        if not bar.disable and not self.is_in_loop and bar.n != self.n:
            self.n = bar.n
        if getattr(bar, "desc", self.desc) != self.desc:
            self.desc = bar.desc
        if (postfix := getattr(bar, "postfix", None)) is not self.seen_postfix:
            self.postfix = self.seen_postfix = postfix
        if bar.leave != self.leave:
            self.leave = bar.leave


def _warn_of(error: Exception) -> None:
    _job.current().native.warn("tqdm", f"a tqdm bar may be shown wrongly: {error!r}")


def _open(original: Any, bar: Any, *arguments: Any, **keywords: Any) -> None:
    given = dict(zip(_PARAMETERS, arguments, strict=False)) | keywords
    # A worker process has no job, and keeps its own bars.
    if _place.is_worker() or _job.current().native.rank is None:
        original(bar, *arguments, **keywords)
        return
    if given.get("file") in (None, sys.stdout, sys.stderr):
        if len(arguments) > _FILE:
            arguments = (*arguments[:_FILE], _Discard(), *arguments[_FILE + 1 :])
        else:
            keywords["file"] = _Discard()
    original(bar, *arguments, **keywords)
    try:
        bar._rankbar = _Mirror(bar, given)
    except Exception as error:
        _warn_of(error)


def _loop(original: Any, bar: Any) -> Iterator[Any]:
    """tqdm counts a loop's items only when it draws, so they are counted here."""
    items: Iterator[Any] = original(bar)
    if (mirror := getattr(bar, "_rankbar", None)) is None:
        return items

    def end(error: type[BaseException] | None) -> None:
        mirror.is_in_loop = False
        mirror.__exit__(error)

    mirror.is_in_loop = True
    return mirror._loop(items, end)  # type: ignore[no-any-return]


def _update(mirror: _Mirror, bar: Any, n: float = 1) -> None:
    if bar.disable and not mirror.is_in_loop:
        mirror.update(n)
    mirror.follow(bar)


def _set_postfix(mirror: _Mirror, bar: Any, /, *arguments: Any, **values: Any) -> None:
    mirror.seen_postfix = bar.postfix
    mirror.set_postfix(*arguments, **values)


def _refresh(mirror: _Mirror, bar: Any, *arguments: Any, **keywords: Any) -> None:
    # Inside `set_postfix` and `reset`, whose own hooks run next, the state is half way.
    if sys._getframe(2).f_code.co_name not in ("set_postfix", "reset"):
        mirror.follow(bar)


def _reset(mirror: _Mirror, bar: Any, total: float | None = None) -> None:
    if not mirror._closed:
        mirror.reset(total)


def _close(mirror: _Mirror, bar: Any, error: Any = None, *details: object) -> None:
    mirror.follow(bar)
    if not mirror.is_in_loop:  # or else the end of the loop closes it, and knows why
        mirror.__exit__(error)


def _also(original: Any, action: Callable[..., None], comes_first: bool = False) -> Any:
    """tqdm's method, with an action on the mirror whose faults never reach the program."""

    @functools.wraps(original)
    def method(bar: Any, /, *arguments: Any, **keywords: Any) -> Any:
        result = None if comes_first else original(bar, *arguments, **keywords)
        if (mirror := getattr(bar, "_rankbar", None)) is not None:
            try:
                action(mirror, bar, *arguments, **keywords)
            except Exception as error:
                _warn_of(error)
        return original(bar, *arguments, **keywords) if comes_first else result

    return method


def hook(std: ModuleType) -> None:
    """Takes the module `tqdm.std`. All of tqdm's other classes derive from the one in it."""
    real, original_open, original_loop = std.tqdm, std.tqdm.__init__, std.tqdm.__iter__

    @functools.wraps(original_open)
    def open_bar(self: Any, *arguments: Any, **keywords: Any) -> None:
        _open(original_open, self, *arguments, **keywords)

    real.__init__ = open_bar
    real.__iter__ = lambda bar: _loop(original_loop, bar)
    real.update = _also(real.update, _update)
    real.set_postfix = _also(real.set_postfix, _set_postfix)
    real.refresh = _also(real.refresh, _refresh)
    real.reset = _also(real.reset, _reset)
    real.close = _also(real.close, _close, comes_first=True)
    real.__exit__ = _also(real.__exit__, _close, comes_first=True)
