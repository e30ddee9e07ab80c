import enum
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import SupportsIndex, TypeVar

_T = TypeVar("_T")

version: str

class Error(RuntimeError):
    """Misuse in code, such as joining before MPI_Init."""

class Counter:
    """A second count beside a bar's items, such as tokens. Summed over ranks."""

    def add(self, n: SupportsIndex = 1) -> None: ...

class Gauge:
    """A value such as the loss. Averaged over the ranks that have set it."""

    def set(self, value: float) -> None: ...

class Bar:
    def add(self, n: SupportsIndex = 1) -> None:
        """Counts n more of this rank's own items."""

    def cover(self, amount: float) -> None:
        """Says that so much more of the source has been used up."""

    def cover_to(self, position: float) -> None:
        """Says how much of the source has been used up in all."""

    def set_total(self, total: int) -> None: ...
    def set_label(self, label: str) -> None:
        """Text to show in place of the name, for the rest of this pass. Rank 0's is shown."""

    def counter(self, name: str) -> Counter: ...
    def gauge(self, name: str) -> Gauge: ...
    def should_stop(self) -> bool:
        """Whether it is time to save and end: the time limit is near, or a stop was requested.

        Call it once a step. On lockstep bars, where every rank must make the same calls, it turns
        true at the same call on all ranks. It then stays true, on every bar.
        """

    def _stop(self) -> None: ...
    def _set_deadline(self, seconds_from_now: float, runs_to_it: bool, /) -> None: ...
    def _end(self, failed: bool, /) -> None: ...
    def _suggest_total(self, length: int, /) -> None: ...
    def _count_fractions(self, total: float, /) -> None: ...
    def _clear_total(self) -> None: ...
    def _set_style(self, leave: bool, divisor: int, /) -> None: ...
    @property
    def _added(self) -> int: ...

class Phase:
    def __init__(self, job: Job, name: str, /) -> None: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...

class Tracker(Iterator[_T]):
    def __init__(
        self,
        iterable: Iterable[_T],
        bar: Bar,
        on_end: Callable[[type[BaseException] | None], None] | None,
        counts_break: bool,
        /,
    ) -> None: ...
    def __next__(self) -> _T: ...

class Work(enum.Enum):
    shard = 0
    queue = 1
    lockstep = 2

class Display(enum.Enum):
    auto = 0
    live = 1
    log = 2
    off = 3

class BarOptions:
    def __init__(
        self,
        work: Work,
        total: int | None,
        source: float | None,
        initial: int | None,
        unit: str,
        pass_: int | None,
    ) -> None: ...

class Settings:
    display: Display | None

class Group:
    def __init__(self, rank: int, ranks: int, name: str, /) -> None: ...

class StoreAddress:
    def __init__(
        self,
        host: str,
        port: int,
        served_by_a_rank: bool,
        worker: str,
        restarts: int,
        /,
    ) -> None: ...

class Job:
    @property
    def rank(self) -> int | None: ...
    def open(
        self, into: Bar, name: str, options: BarOptions, shown: bool, opener: int, /
    ) -> int | None: ...
    def status(self) -> str: ...
    def poll(self) -> None: ...
    def request_stop(self) -> None: ...
    def close(self) -> None: ...
    def stop_waiting_for_peers(self) -> None: ...
    def close_in_doubt(self) -> None: ...
    def begin_exit(self) -> None: ...
    def exit(self, exit_code: int, /) -> None: ...
    def fail(self) -> None: ...
    def warn(self, topic: str, text: str, /) -> None: ...
    def refresh_schedule(self) -> tuple[int, float]: ...

class InspectionThread:
    def __init__(
        self,
        job: Job,
        sample: Callable[[list[tuple[int, str, str]]], object],
        own_folder: str,
        main_thread: int,
        /,
    ) -> None: ...
    def stop(self) -> None: ...

class TextFrame:
    def draw(self, job: Job, names: list[str], /) -> list[str]: ...

def join_environment(
    settings: Settings,
    timeout: float,
    program: str,
    group: Group | None,
    store: StoreAddress | None,
    only_to_close: bool,
) -> Job: ...
def join_mpi(mpi: ModuleType, comm: object, settings: Settings, /) -> Job: ...
def with_add(subclass: _T, /) -> _T: ...
def issued_at_step_end() -> int | None: ...
def launched_as() -> tuple[int, int]: ...
def load_cuda(path: bytes, /) -> Callable[[Bar, int, int], None]: ...
def xla_handler() -> object: ...
def xla_add(key: int, n: int, /) -> None: ...
def xla_key(bar: Bar, name: str, /) -> int: ...
