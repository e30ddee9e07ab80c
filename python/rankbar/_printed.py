"""Follows the progress that a script prints, for `python -m rankbar --match`."""

import sys
from contextlib import suppress
from typing import Any

from rankbar import _core, _job


def _follow(stream: Any, output: int, progress: _core.PrintedProgress) -> None:
    original = stream.write

    def write(text: str) -> Any:
        written = original(text)
        with suppress(Exception):
            if progress.read(output, text) and not _job.is_exiting():
                progress.show(_job.current().native)
        return written

    stream.write = write  # the stream stays the same object, and buffers as before


def follow(pattern: str, name: str, total: float | None) -> None:
    """Raises RuntimeError for a bad pattern."""
    progress = _core.PrintedProgress(pattern, name, total)
    for output, stream in enumerate((sys.stdout, sys.stderr)):
        if stream is not None and not _job.is_disabled():
            _follow(stream, output, progress)
