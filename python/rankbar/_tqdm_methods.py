"""The methods with which a class of tqdm's is shown by rankbar.

They go onto `rankbar.tqdm`, and under `python -m rankbar` onto tqdm's own class. tqdm's code still
runs. These observe it, keep it from drawing, and let no fault of their own reach the program.
"""

from __future__ import annotations

import functools
import inspect
import io
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from types import FrameType, ModuleType, SimpleNamespace
from typing import Any

from tqdm import std

from rankbar import _core, _job, _tqdm_names
from rankbar._bar import Work
from rankbar._tqdm_mirror import Count, Mirror, finite

_HAS_FILE_NAME = re.compile(r"\w/\w|\w\.[A-Za-z]\w{0,11}\b")
_OBSERVED = ("__iter__", "__exit__", "close", "refresh", "reset", "set_postfix")
_DRAWING = ("display", "clear", "moveto")

# Taken before any of them is replaced.
original = SimpleNamespace(
    **{name: getattr(std.tqdm, name) for name in ("__init__", "update", *_OBSERVED, *_DRAWING)}
)
_declared_init: Any = vars(std.tqdm)["__init__"]
# tqdm gives its arguments the defaults of the TQDM_ variables by way of a slow wrapper.
init_without_variables = inspect.unwrap(getattr(_declared_init, "func", _declared_init))
init = (
    vars(original)["__init__"] if getattr(_declared_init, "keywords", True) else _declared_init.func
)
PARAMETERS = list(inspect.signature(init_without_variables).parameters)[1:]


class _Discard(io.TextIOBase):
    """Passes for a terminal, so that `disable=None` does not turn the bar off in a batch job."""

    encoding = "utf-8"
    write = len  # type: ignore[assignment]

    def isatty(self) -> bool:
        return True


DISCARD = _Discard()


def _guarded(action: Callable[..., None], *arguments: Any) -> None:
    try:
        action(*arguments)
    except Exception as error:
        if not sys.is_finalizing():
            _job.warn("tqdm", f"a tqdm bar may be shown wrongly: {error!r}")


def frame_that_opened(bar: object) -> FrameType:
    """The innermost frame that is neither in tqdm nor in the `__init__` of a subclass."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and (
        str(frame.f_globals.get("__name__")).partition(".")[0] in ("rankbar", "tqdm")
        or (frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is bar)
    ):
        frame = frame.f_back
    return frame


def init_silently(initialise: Any, bar: Any, given: dict[str, Any]) -> None:
    """Runs tqdm's `__init__` so that the bar draws nothing, yet keeps the file it was given."""
    silent = bar.__dict__["_rankbar"] = Count()
    initialise(bar, **given | {"file": DISCARD})
    attributes = bar.__dict__
    silent.is_open = not attributes["disable"]
    if silent.is_open:
        attributes["fp"] = given.get("file") or sys.stderr


def add_mirror(
    bar: Any,
    given: Mapping[str, Any],
    frame: FrameType,
    *,
    is_own_class: bool,
    work: Work | None = None,
    source: float | None = None,
    shared: bool = False,
) -> None:
    """For a bar whose `__init__` has run. `given` are its arguments."""
    attributes = bar.__dict__
    description = str(attributes.get("desc", given.get("desc")) or "").removesuffix(": ")
    line = _tqdm_names.line_of(frame)
    names = _tqdm_names.of_this_job()
    if is_own_class:
        name = names.choose(description, line)
    else:
        # Each rank has other files, and all their names would count against the job's limit.
        name = names.choose("" if _HAS_FILE_NAME.search(description) else description, line, 8)
    mirror = Mirror(bar, name, names, work, source)
    before = attributes.get("_rankbar")
    mirror.is_silent, mirror.keeps_n, mirror.copies_count = before is not None, is_own_class, shared
    if before is not None:
        mirror.postfix = before.postfix
    if attributes["disable"]:
        mirror.defaults = {key: value for key, value in given.items() if key != "iterable"}
        if not is_own_class:
            mirror.has_hidden_n, attributes["_rankbar_n"] = True, attributes["n"]
    mirror.restart(attributes)
    attributes["_rankbar"] = mirror


class Methods:
    """Never instantiated. `self` is a tqdm, whose `_rankbar` is None if rankbar leaves it alone."""

    _rankbar: Any = None

    def __iter__(self: Any) -> Iterator[Any]:
        count = self._rankbar
        if count is None or not count.is_open or count.loop_n is not None:
            return original.__iter__(self)  # type: ignore[no-any-return]
        attributes = self.__dict__

        def begin() -> None:
            count.begin_loop(count.position(attributes))

        def end(error: type[BaseException] | None) -> None:
            # As in tqdm, the loop's own count is final, and leaves out an item left by break.
            attributes["_rankbar_n" if count.has_hidden_n else "n"] = count.loop_n
            count.end_loop()
            _guarded(count.close, attributes, error)
            if not count.has_hidden_n:
                self.close()

        return _core.Tracker(self.iterable, self, count, begin, end)

    def refresh(self: Any, *arguments: Any, **keywords: Any) -> Any:
        result = original.refresh(self, *arguments, **keywords)
        self._rankbar_follow()
        return result

    def reset(self: Any, total: Any = None) -> None:
        count, attributes = self._rankbar, self.__dict__
        if count is None or not (count.is_open or count.keeps_n):
            original.reset(self, total)
            return
        _guarded(count.close, attributes, None)
        if count.keeps_n and "start_t" in attributes:  # ours opens again, where tqdm's stays closed
            attributes["disable"] = False
        original.reset(self, total)
        if count.has_hidden_n:
            attributes["_rankbar_n"] = 0
        if count.loop_n is not None:
            count.begin_loop(0)
        _guarded(count.restart, attributes)

    def close(self: Any) -> None:
        if (count := self._rankbar) is None:
            if not getattr(self, "disable", True):
                original.close(self)
            return
        attributes = self.__dict__
        # In a loop, the end of that closes the pass, and knows why.
        if count.is_open and count.loop_n is None:
            _guarded(count.close, attributes, None)
        if attributes.get("disable") is True:
            return
        if not count.is_silent or "fp" not in attributes:
            return original.close(self)  # type: ignore[no-any-return]
        file, attributes["fp"] = attributes["fp"], DISCARD
        try:
            original.close(self)
        finally:
            attributes["fp"] = file

    def __exit__(self: Any, exc_type: Any, exc_value: Any, traceback: Any) -> Any:
        count = self._rankbar
        if exc_type is not None and count is not None and count.loop_n is None:
            _guarded(count.close, self.__dict__, exc_type)
        return original.__exit__(self, exc_type, exc_value, traceback)

    def set_postfix(
        self: Any, ordered_dict: Any = None, refresh: Any = True, **kwargs: Any
    ) -> None:
        count = self._rankbar
        if count is None:
            return original.set_postfix(self, ordered_dict, refresh, **kwargs)  # type: ignore[no-any-return]
        values = dict(ordered_dict) if ordered_dict is not None else {}
        for key in sorted(kwargs):
            values[key] = kwargs[key]
        texts, format_num = [], self.format_num
        for key, value in values.items():
            if type(value) is float or type(value) is int:
                texts.append(key + "=" + format_num(value).strip())
            else:
                original.set_postfix(self, values, False)
                break
        else:
            self.postfix = ", ".join(texts)
        count.postfix = (self.postfix, values)
        if (
            "nan" in self.postfix or "inf" in self.postfix
        ):  # the exact step shows which rank is first
            count.follow(vars(self))
        if refresh:
            self.refresh()

    def display(self: Any, msg: Any = None, pos: Any = None) -> Any:
        count = self._rankbar
        return (count is not None and count.is_silent) or original.display(self, msg, pos)

    def clear(self: Any, nolock: bool = False) -> None:
        if self._rankbar is None or not self._rankbar.is_silent:
            original.clear(self, nolock)

    def moveto(self: Any, n: int) -> None:
        if self._rankbar is None or not self._rankbar.is_silent:
            original.moveto(self, n)

    # The native `update` and the native loop call the rest.

    def _rankbar_follow(self: Any) -> None:
        if self._rankbar is not None:
            _guarded(self._rankbar.follow, self.__dict__)

    def _rankbar_update(self: Any, n: Any) -> Any:
        """An update by a negative amount or by another kind of number, or of an unusual bar."""
        count, attributes = self._rankbar, self.__dict__
        if count is None or not count.is_open:
            return original.update(self, n)
        if count.keeps_n and (n := finite(n)) is None:
            return None
        if attributes["disable"] and (count.keeps_n or count.has_hidden_n):
            key = "n" if count.keeps_n else "_rankbar_n"
            _guarded(lambda: attributes.update({key: count.position(attributes) + n}))
        result = original.update(self, n)
        self._rankbar_follow()
        return result

    def _rankbar_draw(self: Any) -> Any:
        return original.update(self, 0)

    def _rankbar_draw_loop(self: Any) -> None:
        count = self._rankbar
        self.update(0 if count.keeps_n else count.loop_n - self.last_print_n)


def add_methods(cls: type) -> None:
    for name, method in vars(Methods).items():
        if name in _OBSERVED or name in _DRAWING:
            setattr(cls, name, functools.wraps(getattr(original, name))(method))
        elif name.startswith("_rankbar"):
            setattr(cls, name, method)
    _core.give_update(cls)


# At exit Python empties all modules, and may collect and close a bar afterwards. A copy takes this
# module's place, so that the names which the methods use stay.
sys.modules[__name__] = ModuleType(__name__)
vars(sys.modules[__name__]).update(globals())
