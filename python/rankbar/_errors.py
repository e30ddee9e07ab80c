"""Tells the job which error ends a rank, so that rank 0 can name the first to fail."""

import re
import time

from rankbar import _core

# A launcher kills rank 0 as soon as another rank has exited. Rank 0 needs this long to speak.
_TIME_TO_TELL = 0.6


def _is_of_communication(error: BaseException | None) -> bool:
    """Also if the program has raised an error of its own for it."""
    for _ in range(10):  # causes may form a ring
        if error is None:
            break
        names = [kind.__name__ for kind in type(error).__mro__]
        if "DistError" in names or ("RuntimeError" in names and re.search("gloo|NCCL", str(error))):
            return True
        error = error.__cause__ or error.__context__
    return False


def tell(job: _core.Job, error: BaseException | None) -> bool:
    """Is called before the job ends. Returns whether to call `linger` afterwards."""
    if isinstance(error, SystemExit):  # as torch.multiprocessing makes of any error
        error = error.__context__ if error.code else None
    if not isinstance(error, Exception) or job.rank is None:
        return False
    words = str(error).strip().partition("\n")[0]
    words = re.sub(r"^\[\S+:\d+\] ", "", words)  # gloo begins with a line of its own source
    text = f"{type(error).__name__}: {words}".removesuffix(": ")
    is_of_communication = _is_of_communication(error)
    job.set_error(
        text if len(text) <= 200 else text[:197] + "...", time.time(), is_of_communication
    )
    if job.rank == 0 and is_of_communication:
        linger()  # the rank that is the cause may be about to tell
    return job.rank != 0


def linger() -> None:
    time.sleep(_TIME_TO_TELL)
