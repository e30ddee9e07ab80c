"""Writes the log to whatever has wrapped `sys.stderr`. That happens on rankbar's thread."""

import os
import threading
from contextlib import suppress
from typing import Any

# A wrapper may hold a lock of its own as it writes, which a child that is forked meanwhile, such as
# a loader's worker, could never take. So a fork waits for the line.
_writing = threading.RLock()


def write_line(stream: Any, line: str) -> None:
    with _writing:
        stream.write(line)
        with suppress(Exception):
            stream.flush()


def _before_fork() -> None:
    _writing.acquire(timeout=1)


def _after_fork_in_parent() -> None:
    with suppress(RuntimeError):  # the wait has timed out
        _writing.release()


def _after_fork_in_child() -> None:
    global _writing
    _writing = threading.RLock()


os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
)
