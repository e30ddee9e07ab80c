"""`rankbar.tqdm`, for programs that change their import."""

from __future__ import annotations

import inspect
import math
import threading
import time
import weakref
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from tqdm import std

from rankbar import _job, _place, _tqdm_methods, _tqdm_workers
from rankbar._bar import Bar, Work, length_of, options_of
from rankbar._tqdm_mirror import Count, finite
from rankbar._tqdm_variables import defaults_from_environment

_T = TypeVar("_T")

if TYPE_CHECKING:
    _Base = std.tqdm
else:

    class _Base(std.tqdm, Generic[_T]):
        """tqdm's class is generic only for a type checker."""


class _Followed:
    """An attribute whose changes rankbar's bar shows at once. Reading it costs nothing extra."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, bar: Any, value: object) -> None:
        bar.__dict__[self._name] = value
        bar._rankbar_follow()


class tqdm(_Base[_T]):
    """tqdm, over one bar for all ranks.

    It draws nothing itself, so arguments about layout have no effect. A bar is shown unless all
    ranks disable it, and a disabled bar still counts. `work`, `source` and `shared` are as for
    `Bar`.
    Without `work`, steps count once where torch's collectives show that they are in lockstep.
    """

    # Apart from tqdm's own, whose bars are on the screen.
    monitor_interval = 0
    _instances: Any = weakref.WeakSet()
    _lock: Any = threading.RLock()
    _rankbar: Any

    if not TYPE_CHECKING:
        total = _Followed()
        # A disabled tqdm does not have these.
        desc, postfix, unit, unit_scale, unit_divisor, initial = "", None, "it", False, 1000, 0
        leave, pos, fp, ncols, nrows, dynamic_ncols, ascii = True, 0, None, None, None, False, None
        bar_format = colour = None
        mininterval, maxinterval, miniters, smoothing, delay = 0.1, 10.0, 0, 0.3, 0.0
        _time = time.time
        _ema_dn = _ema_dt = staticmethod(float)

    def __new__(cls, *arguments: Any, **keywords: Any) -> tqdm[_T]:
        return object.__new__(cls)

    def __init__(
        self,
        *arguments: Any,
        work: Work | None = None,
        source: float | None = None,
        shared: bool = False,
        **keywords: Any,
    ) -> None:
        given = dict(zip(_tqdm_methods.PARAMETERS, arguments, strict=False))
        given = dict(**given, **keywords) if given else keywords
        given = defaults_from_environment() | given
        if work is not None:
            options_of(work)  # refuses a wrong one
        is_shown = not given.get("disable") or _job.has_peers()
        attributes = self.__dict__
        if given.get("disable"):
            self._init_disabled(given)
        else:
            with self._lock:
                self._instances.add(self)
            if _place.is_worker() and not _tqdm_workers.is_watched():
                _tqdm_methods.init_without_variables(self, **given)
            else:
                _tqdm_methods.init_silently(_tqdm_methods.init_without_variables, self, given)
        if type(attributes["n"]) is not int:
            attributes["n"] = finite(attributes["n"]) or 0
        if not is_shown:
            self._rankbar.keeps_n = True
        elif _place.is_worker():
            _tqdm_workers.add_count(self, _tqdm_methods.frame_that_opened(self))
        else:
            frame = _tqdm_methods.frame_that_opened(self)
            _tqdm_methods.add_mirror(
                self, given, frame, is_own_class=True, work=work, source=source, shared=shared
            )

    def _init_disabled(self, given: dict[str, Any]) -> None:
        """tqdm's own would forget most of the arguments, which a program may read on every rank."""
        iterable, total = given.get("iterable"), given.get("total")
        self.__dict__.update(given, iterable=iterable, disable=True, _rankbar=Count())
        self.__dict__["n"] = given.get("initial", 0)
        self.__dict__["total"] = length_of(iterable) if total is None else finite(total)

    @property
    def bar(self) -> Bar:
        """rankbar's bar for this one, as for `should_stop`."""
        return self._rankbar.bar  # type: ignore[no-any-return]

    @property
    def n(self) -> Any:
        """This rank's own count. In a loop, it is right after every item."""
        attributes = self.__dict__
        return (attributes.get("_rankbar") or _NO_COUNT).position(attributes)

    @n.setter
    def n(self, count: Any) -> None:
        self.__dict__["n"] = count
        self._rankbar_follow()  # type: ignore[attr-defined]

    def __len__(self) -> int:
        length: Any = super().__len__()
        return math.ceil(length) if isinstance(length, float) else length

    def __bool__(self) -> bool:
        return (self.total is None and self.iterable is None) or super().__bool__()

    def __getstate__(self) -> dict[str, Any]:
        """A copy has no file, and is a disabled tqdm that counts."""
        return self.__dict__ | {"fp": None, "sp": None, "disable": True, "n": self.n}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._rankbar_follow()  # type: ignore[attr-defined]


_NO_COUNT = Count()
_tqdm_methods.add_methods(tqdm)
tqdm.__init__.__signature__ = inspect.signature(_tqdm_methods.init_without_variables)  # type: ignore[attr-defined]


def trange(*arguments: int, **keywords: Any) -> tqdm[int]:
    return tqdm(range(*arguments), **keywords)
