"""One progress bar for a whole multi-node job."""

from typing import TYPE_CHECKING

from rankbar import _compiler, _torch_hooks, _worker_bars  # noqa: F401  (each sets itself up)
from rankbar._bar import Bar, Work, track
from rankbar._core import Counter, Error, Gauge, version
from rankbar._job import close, join, phase, poll, request_stop, status
from rankbar._metrics import metrics

if TYPE_CHECKING:
    from rankbar._tqdm import tqdm, trange

__version__ = version
__all__ = [
    "Bar",
    "Counter",
    "Error",
    "Gauge",
    "Work",
    "close",
    "join",
    "metrics",
    "phase",
    "poll",
    "request_stop",
    "status",
    "tqdm",
    "track",
    "trange",
]


def __getattr__(name: str) -> object:
    """Imports tqdm only for a program that uses it."""
    if name not in ("tqdm", "trange"):
        raise AttributeError(f"module 'rankbar' has no attribute {name!r}")
    from rankbar import _tqdm

    return globals().setdefault(name, getattr(_tqdm, name))
