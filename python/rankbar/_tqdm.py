from __future__ import annotations

import contextlib
import math
import numbers
import operator
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO, Any, Generic, TypeVar

from rankbar import _core, _job
from rankbar._bar import Work, call_site, inert_bar, length_of, open_bar, options_of

_T = TypeVar("_T")

_LONGEST_NAME = 55  # characters, of at most 4 bytes each
_MOST_NAMES_A_LINE = 64  # past this, as with desc=f"epoch {n}", a line's bars share a name
_names_by_line: dict[str, set[str]] = {}
_open: weakref.WeakValueDictionary[str, tqdm[Any]] = weakref.WeakValueDictionary()


def _name_for(description: str) -> str:
    line = call_site()
    names = _names_by_line.setdefault(line, set())
    name = description[:_LONGEST_NAME]
    if name and len(names) < _MOST_NAMES_A_LINE:
        names.add(name)
    stem = name = name if name in names else line
    number = 1
    while (other := _open.get(name)) is not None and not (other.total and other.n >= other.total):
        number += 1
        name = f"{stem} ({number})"
    return name


def _count_of(total: float | None) -> int | None:
    return None if total is None or not 0 <= total < 2**63 else math.ceil(total)


def _is_vast(number: object) -> bool:
    return isinstance(number, int) and abs(number) > sys.float_info.max


class _CountingStream:
    def __init__(self, stream: Any, method: str, update: Callable[[int], None]) -> None:
        self.__stream, self.__method, self.__update = stream, method, update

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self.__stream, name)
        if name != self.__method:
            return attribute

        def counted(*arguments: Any, **keywords: Any) -> Any:
            result = attribute(*arguments, **keywords)
            self.__update(len(arguments[0] if name == "write" else result))
            return result

        return counted


class tqdm(Generic[_T]):
    """tqdm's arguments and methods, over one bar for all ranks.

    Arguments about looks and timing have no effect. `disable` hides the bar on rank 0; elsewhere a
    disabled bar still counts. `work` and `source` are as for `Bar`.
    """

    _lock: Any = threading.RLock()

    def __init__(
        self,
        iterable: Iterable[_T] | None = None,
        desc: str | None = None,
        total: float | None = None,
        leave: bool | None = True,
        file: IO[str] | None = None,
        ncols: int | None = None,
        mininterval: float = 0.1,
        maxinterval: float = 10.0,
        miniters: float | None = None,
        ascii: bool | str | None = None,
        disable: bool | None = False,
        unit: str = "it",
        unit_scale: bool | float = False,
        dynamic_ncols: bool = False,
        smoothing: float = 0.3,
        bar_format: str | None = None,
        initial: float = 0,
        position: int | None = None,
        postfix: Mapping[str, object] | str | None = None,
        unit_divisor: float = 1000,
        write_bytes: bool = False,
        lock_args: tuple[Any, ...] | None = None,
        nrows: int | None = None,
        colour: str | None = None,
        delay: float | None = 0.0,
        gui: bool = False,
        *,
        work: Work = "shard",
        source: float | None = None,
    ) -> None:
        self.iterable = iterable
        self.leave = leave
        self.disable = bool(disable)
        self.unit = unit
        self._work = work
        self._source = source
        self._description = str(desc or "")
        self._postfix = ""
        self._name = _name_for(self._description.removesuffix(": "))
        if total is None and (length := length_of(iterable)) is not None:
            total = initial + length
        self._begin(total, initial)
        if isinstance(postfix, Mapping):
            self.set_postfix(postfix)
        elif postfix:
            self.set_postfix_str(str(postfix))

    def _begin(self, total: float | None, initial: float) -> None:
        self._total = total if total != math.inf else None
        self.initial = initial
        self._uncounted = initial - math.floor(initial) or 0  # of an item
        self._gauges: dict[str, _core.Gauge] = {}
        self.start_t = time.time()
        options = options_of(
            self._work, _count_of(total), self._source, math.floor(initial), self.unit
        )
        if self.disable and not _job.has_peers():
            self.bar = inert_bar(self._name)
        else:
            self.bar = open_bar(self._name, options, shown=not self.disable)
        _open[self._name] = self
        self._relabel()

    def _relabel(self) -> None:
        label = self._description.removesuffix(": ") or self._name
        label += f" [{self._postfix}]" if self._postfix else ""
        self.bar.set_label("" if label == self._name else label)

    def update(self, n: float | None = 1) -> None:
        if type(n) is int:
            self.bar.add(n)
        elif isinstance(n, numbers.Integral):
            self.bar.add(operator.index(n))
        elif n is not None and math.isfinite(n):
            amount = self._uncounted + float(n)
            whole = math.floor(amount + 1e-9)  # ten tenths make one
            self._uncounted = amount - whole
            self.bar.add(whole)

    @property
    def n(self) -> float:
        """This rank's own count."""
        return math.floor(self.initial) + self.bar._added + self._uncounted

    @n.setter
    def n(self, count: float) -> None:
        self.update(count - self.n)

    @property
    def last_print_n(self) -> float:
        return self.n

    @last_print_n.setter
    def last_print_n(self, count: float) -> None:
        """Code that sets `n` often sets this too."""

    @property
    def total(self) -> float | None:
        return self._total

    @total.setter
    def total(self, total: float | None) -> None:
        self._total = total
        if (count := _count_of(total)) is not None:
            self.bar.set_total(count)

    @property
    def desc(self) -> str:
        return self._description

    @desc.setter
    def desc(self, text: str | None) -> None:
        self._description = str(text or "")
        self._relabel()

    @property
    def postfix(self) -> str:
        return self._postfix

    @postfix.setter
    def postfix(self, text: str | None) -> None:
        self._postfix = str(text or "")
        self._relabel()

    def set_description(self, desc: str | None = None, refresh: bool | None = True) -> None:
        self.desc = f"{desc}: " if desc else ""

    def set_description_str(self, desc: str | None = None, refresh: bool | None = True) -> None:
        self.desc = desc

    def set_postfix(
        self,
        ordered_dict: Mapping[str, object] | None = None,
        refresh: bool | None = True,
        **values: object,
    ) -> None:
        """Numbers become gauges, which are averaged over ranks. The rest is rank 0's, as text."""
        texts = []
        for key, value in {**dict(ordered_dict or {}), **values}.items():
            if isinstance(value, numbers.Real) and not _is_vast(value):
                if key not in self._gauges:
                    self._gauges[key] = self.bar.gauge(str(key))
                self._gauges[key].set(float(value))
            elif not self.disable:
                texts.append(f"{key}={value}")
        if texts or self._postfix:
            self.postfix = ", ".join(texts)

    def set_postfix_str(self, s: str = "", refresh: bool | None = True) -> None:
        self.postfix = s

    def reset(self, total: float | None = None) -> None:
        """Starts the next pass."""
        self.close()
        self._begin(self._total if total is None else total, 0)

    def close(self) -> None:
        self.__exit__(None)

    @property
    def format_dict(self) -> dict[str, Any]:
        """Of this rank alone."""
        elapsed = time.time() - self.start_t
        return {
            "n": self.n,
            "total": self.total,
            "elapsed": elapsed,
            "rate": (self.n - self.initial) / elapsed if self.n > self.initial else None,
            "prefix": self.desc,
            "postfix": self.postfix,
            "unit": self.unit,
            "initial": self.initial,
        }

    def refresh(self, nolock: bool = False, lock_args: object = None) -> None:
        """rankbar's own thread draws, so this and the next three have nothing to do."""

    def clear(self, nolock: bool = False) -> None: ...

    def display(self, msg: str | None = None, pos: int | None = None) -> None: ...

    def unpause(self) -> None: ...

    @classmethod
    def write(
        cls, s: str, file: IO[str] | None = None, end: str = "\n", nolock: bool = False
    ) -> None:
        print(s, file=file, end=end)

    @classmethod
    def external_write_mode(
        cls, file: IO[str] | None = None, nolock: bool = False
    ) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    @classmethod
    def set_lock(cls, lock: object) -> None:
        cls._lock = lock

    @classmethod
    def get_lock(cls) -> Any:
        return cls._lock

    @classmethod
    @contextlib.contextmanager
    def wrapattr(
        cls, stream: Any, method: str, total: float | None = None, bytes: bool = True, **rest: Any
    ) -> Iterator[Any]:
        """The stream, counting what its method "read" or "write" passes."""
        if method not in ("read", "write"):
            raise KeyError(f"can only wrap read or write, not {method!r}")
        with cls(total=total, **(rest | {"unit": "B"} if bytes else rest)) as progress:
            yield _CountingStream(stream, method, progress.update)

    @staticmethod
    def format_interval(t: float) -> str:
        minutes, seconds = divmod(int(t), 60)
        hours, minutes = divmod(minutes, 60)
        return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes:02}:{seconds:02}"

    def __iter__(self) -> Iterator[_T]:
        if self.iterable is None:
            raise TypeError("this tqdm was given no iterable")
        return _core.Tracker(self.iterable, self.bar, self.__exit__)

    def __reversed__(self) -> Iterator[_T]:
        backwards = reversed(self.iterable)  # type: ignore[call-overload]
        return _core.Tracker(backwards, self.bar, self.__exit__)

    def __contains__(self, item: object) -> bool:
        return item in self.iterable  # type: ignore[operator]

    def __len__(self) -> int:
        length = length_of(self.iterable)
        length = _count_of(self.total) if length is None else length
        if length is None:
            raise TypeError("this tqdm has no length")
        return length

    def __bool__(self) -> bool:
        return self.total > 0 if self.total is not None else True

    def __enter__(self) -> tqdm[_T]:
        return self

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        if _open.get(self._name) is self:
            del _open[self._name]
        self.bar._conclude(error)

    def __str__(self) -> str:
        total = "" if self.total is None else f"/{self.total}"
        return f"{self._description.removesuffix(': ') or self._name}: {self.n}{total} {self.unit}"


def trange(*arguments: int, **keywords: Any) -> tqdm[int]:
    return tqdm(range(*arguments), **keywords)
