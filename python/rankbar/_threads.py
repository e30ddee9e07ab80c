"""Starts rankbar's own Python threads."""

import _thread
import signal
from collections.abc import Callable
from contextlib import suppress


def start(work: Callable[[], None]) -> bool:
    """Returns whether it could. Unlike a Thread, it is in no list, and nothing waits for it."""

    def run() -> None:
        with suppress(OSError), open("/proc/thread-self/comm", "w") as name:
            name.write("rankbar-io")
        with suppress(Exception):
            work()

    # The thread inherits the mask, and so takes none of the program's signals.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        _thread.start_new_thread(run, ())
    except RuntimeError:
        return False
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return True
