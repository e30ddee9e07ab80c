"""Counts on the GPU, in stream order."""

import operator
import os
import sys
from typing import Any

from rankbar import _core
from rankbar._bar import Bar

__all__ = ["add"]

_library = os.path.join(os.path.dirname(_core.__file__), "_cuda.so")
if not os.path.exists(_library):
    raise ImportError("rankbar was built without CUDA; install it again with nvcc on the PATH")
_add = _core.load_cuda(os.fsencode(_library))


def _handle_of(stream: Any) -> int:
    if stream is None:
        cuda = getattr(sys.modules.get("torch"), "cuda", None)
        stream = cuda.current_stream() if cuda and cuda.is_initialized() else 0
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))  # torch's, CuPy's
    if not isinstance(handle, int):
        raise TypeError(f"stream must be torch's, CuPy's or a handle, not {type(stream).__name__}")
    return handle


def add(bar: Bar, n: int = 1, stream: object = None) -> None:
    """Counts `n` items when the GPU gets to this point in the stream, without waiting for it.

    The default is torch's current stream. Captured in a graph, it counts at every launch.
    """
    _add(bar, operator.index(n), _handle_of(stream))
