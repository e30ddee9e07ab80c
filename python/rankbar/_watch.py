"""What rankbar's thread asks of Python, several times a second, in a program that has torch."""

from contextlib import suppress
from typing import Any, NamedTuple

from rankbar import _loader_workers, _lockstep, _wrapped_stderr
from rankbar._stack_reading import Thread
from rankbar._waits import TorchWaits, Waits


class Sample(NamedTuple):
    waits: Waits | None
    waits_for_data: bool
    saves: bool


class Watch:
    frames_of_busy_worker = staticmethod(_loader_workers.frames_of_busy_worker)
    write_line = staticmethod(_wrapped_stderr.write_line)

    def __init__(self) -> None:
        self._waits = TorchWaits()

    def sample(self, given: list[Any]) -> Sample:
        """The first thread is the one that trains."""
        threads = list(map(Thread._make, given))
        call = next(filter(None, map(Thread.call, threads)), "")
        in_loader = threads[0].is_in_loader()
        waits = None
        with suppress(RuntimeError):  # some backends do not count their collectives
            waits = self._waits.sample(call, in_loader and threads[0].is_asleep())
        if waits is not None:
            _lockstep.judge_all()
        return Sample(waits, in_loader, not in_loader and threads[0].is_saving())
