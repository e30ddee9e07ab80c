"""One progress bar for a whole multi-node job."""

from rankbar._bar import Bar, Work, track
from rankbar._core import Counter, Error, Gauge, version
from rankbar._job import close, join, phase, poll, request_stop, status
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
    "phase",
    "poll",
    "request_stop",
    "status",
    "tqdm",
    "track",
    "trange",
]
