from __future__ import annotations

import contextlib
import math
import numbers
import operator
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO, Any, Generic, TypeVar

from rankbar import _core, _job, _tqdm_names
from rankbar._bar import Work, call_site, length_of
from rankbar._tqdm_count import Counting
from rankbar._tqdm_variables import with_defaults_from_environment

_T = TypeVar("_T")


def _factor_of(unit_scale: bool | float | None) -> float:
    """A number other than 1 multiplies the count, where True and 1 ask for prefixes."""
    if not unit_scale or unit_scale == 1 or not 0 < unit_scale < math.inf:
        return 1
    return int(unit_scale) if unit_scale % 1 == 0 else float(unit_scale)


def _overflows_float(number: object) -> bool:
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


class tqdm(Counting, Generic[_T]):
    """tqdm's arguments and methods, over one bar for all ranks.

    Arguments about layout and timing have no effect. `disable` hides the bar on rank 0, but a
    disabled bar still counts. `work`, `source` and `shared` are as for `Bar`.
    """

    _lock: Any = threading.RLock()

    @with_defaults_from_environment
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
        postfix: Any = None,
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
        shared: bool = False,
    ) -> None:
        if total is None:
            total = length_of(iterable)
        total = None if total == math.inf else total
        super().__init__(work, source, total, _factor_of(unit_scale), shared)
        self.iterable = iterable
        self.unit = unit
        # These have no effect, but code that was written for tqdm reads them.
        self.fp, self.pos, self.ncols, self.nrows = file or sys.stderr, position or 0, ncols, nrows
        self.mininterval, self.maxinterval, self.miniters = mininterval, maxinterval, miniters or 0
        self.ascii, self.dynamic_ncols, self.smoothing = ascii, dynamic_ncols, smoothing
        self.bar_format, self.colour, self.delay = bar_format, colour, delay
        self._leave = leave
        self._disable = bool(disable)
        self._unit_scale = unit_scale
        self._unit_divisor = unit_divisor
        self._description = str(desc or "")
        self._postfix: Any = ""
        names = self._names()
        self._name = self._choose_name(names, self._description.removesuffix(": "))
        self._is_outermost = names.all_closed() if position is None else position == 0
        self._begin(initial)
        if isinstance(postfix, Mapping):
            self.set_postfix(postfix)
        elif postfix:
            self.postfix = postfix

    def _choose_name(self, names: _tqdm_names.Names, description: str) -> str:
        return names.choose(description, call_site())

    def _counts(self) -> bool:
        return not self._disable or _job.has_peers()

    def _names(self) -> _tqdm_names.Names:
        return _tqdm_names.of_this_job() if self._counts() else _tqdm_names.Names()

    def _begin(self, initial: float) -> None:
        self._gauges: dict[str, _core.Gauge] = {}
        self.start_t = self.last_print_t = time.time()
        self._open_pass(self._name, self.unit, initial, self._counts(), shown=not self._disable)
        self._names().bars[self._name] = self
        self._relabel()
        self._restyle()

    def _restyle(self) -> None:
        leave = self._is_outermost if self._leave is None else bool(self._leave)
        divisor = 1024 if self._unit_divisor == 1024 else 1000
        self.bar._set_style(leave, divisor if self._unit_scale == 1 else 0)

    def _relabel(self) -> None:
        label = self._description.removesuffix(": ") or self._name
        label += f" [{self._postfix}]" if self._postfix and isinstance(self._postfix, str) else ""
        self.bar.set_label("" if label == self._name else label)

    @property
    def last_print_n(self) -> float:
        return self.n

    @last_print_n.setter
    def last_print_n(self, count: float) -> None:
        """Code that sets `n` often sets this too."""

    @property
    def disable(self) -> bool:
        """As in tqdm, also true of a closed bar."""
        return self._disable or self._closed

    @disable.setter
    def disable(self, disable: bool | None) -> None:
        self._disable = bool(disable)

    @property
    def leave(self) -> bool | None:
        return self._leave

    @leave.setter
    def leave(self, leave: bool | None) -> None:
        self._leave = leave
        self._restyle()

    @property
    def unit_scale(self) -> bool | float:
        return self._unit_scale

    @unit_scale.setter
    def unit_scale(self, unit_scale: bool | float) -> None:
        self._unit_scale = unit_scale
        self._set_length(self.total, _factor_of(unit_scale))
        self._move()
        self._restyle()

    @property
    def unit_divisor(self) -> float:
        return self._unit_divisor

    @unit_divisor.setter
    def unit_divisor(self, unit_divisor: float) -> None:
        self._unit_divisor = unit_divisor
        self._restyle()

    @property
    def desc(self) -> str:
        return self._description

    @desc.setter
    def desc(self, text: str | None) -> None:
        self._description = str(text or "")
        self._relabel()

    @property
    def postfix(self) -> Any:
        return self._postfix

    @postfix.setter
    def postfix(self, text: Any) -> None:
        """A list or a dict is kept for the program, which fills it for its own `bar_format`."""
        self._postfix = text if isinstance(text, (list, dict)) else str(text or "")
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
            if isinstance(value, numbers.Real) and not _overflows_float(value):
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
        """Starts the next pass, also of a closed bar."""
        self.close()
        if total is not None:
            self._set_length(None if total == math.inf else total, self._scale)
        self._begin(0)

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
            "unit_scale": self.unit_scale,
            "unit_divisor": self.unit_divisor,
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
        if bytes:
            rest |= {"unit": "B", "unit_scale": True, "unit_divisor": 1024}
        with cls(total=total, **rest) as progress:
            yield _CountingStream(stream, method, progress.update)

    @staticmethod
    def format_interval(t: float) -> str:
        minutes, seconds = divmod(int(t), 60)
        hours, minutes = divmod(minutes, 60)
        return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes:02}:{seconds:02}"

    def __iter__(self) -> Iterator[_T]:
        if self.iterable is None:
            raise TypeError("this tqdm was given no iterable")
        return self._loop(self.iterable, self.__exit__)

    def __reversed__(self) -> Iterator[_T]:
        backwards = reversed(self.iterable)  # type: ignore[call-overload]
        return self._loop(backwards, self.__exit__)

    def __contains__(self, item: object) -> bool:
        return item in self.iterable  # type: ignore[operator]

    def __len__(self) -> int:
        length = length_of(self.iterable)
        if length is None and hasattr(self.iterable, "__length_hint__"):
            length = operator.length_hint(self.iterable)
        if length is None and self.total is not None and 0 <= self.total <= sys.maxsize:
            length = math.ceil(self.total)
        if length is None:
            raise TypeError("this tqdm has no length")
        return length

    def __bool__(self) -> bool:
        return self.total > 0 if self.total is not None else length_of(self.iterable) != 0

    def __enter__(self) -> tqdm[_T]:
        return self

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        self._close_pass(error)

    def __str__(self) -> str:
        total = "" if self.total is None else f"/{self.total}"
        return f"{self._description.removesuffix(': ') or self._name}: {self.n}{total} {self.unit}"


def trange(*arguments: int, **keywords: Any) -> tqdm[int]:
    return tqdm(range(*arguments), **keywords)
