"""What the bars of the trainers have in common."""

from contextlib import AbstractContextManager

from rankbar import _core, _job, _samples
from rankbar._bar import Bar


class Steps:
    """One pass over a loader: a bar of its batches, with a counter of all ranks' samples."""

    def __init__(self, bar: Bar, batch_size: _samples.BatchSize | None) -> None:
        self.bar = bar
        self._batch_size = batch_size
        self._counter: _core.Counter | None = None

    def add(self, batch: object) -> int | None:
        """Returns the batch's samples."""
        samples = _samples.count(batch, self._batch_size)
        if samples is not None:
            self._counter = self._counter or self.bar.counter("samples")
            self._counter.add(samples)
        self.bar.add()
        return samples


def plan_evaluations(bar: Bar, period: float, batches: int, batches_in_a_step: int = 1) -> None:
    """A batch usually takes half of a training batch's time, but one that generates takes long."""
    bar._plan_pause(period, batches / batches_in_a_step / 2, 2.5 * batches)


class Follower:
    """A bar that follows a count which the trainer keeps."""

    def __init__(self, bar: Bar, count: int) -> None:
        self.bar = bar
        self._count = count

    def move_to(self, count: int) -> None:
        self.bar.add(count - self._count)
        self._count = count


class Phases:
    """Phases that begin in one hook and end in another."""

    def __init__(self) -> None:
        self._phase: AbstractContextManager[None] | None = None

    def change_to(self, name: str | None) -> None:
        if self._phase is not None:
            self._phase.__exit__(None, None, None)
        self._phase = None if name is None else _job.phase(name)
        if self._phase is not None:
            self._phase.__enter__()
