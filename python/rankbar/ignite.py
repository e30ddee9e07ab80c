"""A progress bar for Ignite, with the samples a second of all ranks beside the steps."""

import itertools
from collections.abc import Callable
from functools import partial

from ignite.engine import Engine, Events
from ignite.handlers import Checkpoint

from rankbar._bar import Bar, Work, options_of, pass_for
from rankbar._samples import BatchSize
from rankbar._steps import Follower, Phases, Steps

__all__ = ["ProgressBar"]

_unnamed = itertools.count(1)


def _save_checkpoints(engine: Engine) -> None:
    """Runs the engine's Checkpoint handlers that keep the latest state, unless its end does."""
    due: dict[int, Callable[[], object]] = {}
    run_anyway = set()
    for event, handlers in engine._event_handlers.items():
        for handler, arguments, keywords in handlers:
            inner = handler._parent() if hasattr(handler, "_parent") else handler  # of a filter
            if isinstance(inner, Checkpoint) and inner.score_function is None:
                due[id(inner)] = partial(inner, engine, *arguments[1:], **keywords)
                if event in (Events.COMPLETED, Events.TERMINATE):
                    run_anyway.add(id(inner))
    for key, save in due.items():
        if key not in run_anyway:
            save()


class ProgressBar:
    """`ProgressBar().attach(engine)`, on every rank.

    `source` is the size of this rank's data, for an epoch of unknown length: in samples, or in
    what `cover` gives for the engine's latest batch. `batch_size` is a function that gives a
    batch's number of samples, where its shapes do not. For uneven shards, give work="shard".
    With `stop_in_time`, all ranks end at the same step when `should_stop` turns true, and the
    engine's Checkpoint handlers save it.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        work: Work = "lockstep",
        source: float | None = None,
        cover: Callable[[Engine], float] | None = None,
        batch_size: BatchSize | None = None,
        stop_in_time: bool = False,
    ) -> None:
        options_of(work, source=source)
        self._stop_in_time = stop_in_time
        self._name = name
        self._work = work
        self._source = source
        self._cover = cover
        self._batch_size = batch_size

    def attach(self, engine: Engine) -> None:
        name = self._name
        if name is None:
            number = next(_unnamed)
            name = "steps" if number == 1 else f"steps ({number})"
        run = _Run(self, name)
        # None for EXCEPTION_RAISED: with a handler there, the engine swallows the exception.
        engine.add_event_handler(Events.STARTED, run.end)
        engine.add_event_handler(Events.GET_BATCH_STARTED, run.begin_fetch)
        engine.add_event_handler(Events.ITERATION_STARTED, run.begin_step)
        engine.add_event_handler(Events.ITERATION_COMPLETED, run.end_step)
        for event in (Events.EPOCH_COMPLETED, Events.TERMINATE_SINGLE_EPOCH):
            engine.add_event_handler(event, run.end_epoch)
        for event in (Events.COMPLETED, Events.INTERRUPT):
            engine.add_event_handler(event, run.end)
        engine.add_event_handler(Events.TERMINATE, run.terminate)
        engine.add_event_handler(Events.COMPLETED, run.save_if_stopped)


class _Run:
    def __init__(self, owner: ProgressBar, name: str) -> None:
        self._owner = owner
        self._name = name
        self._epochs: Follower | None = None
        self._steps: Steps | None = None
        self._resuming = True
        self._has_stopped = False
        self._terminated_at: int | None = None  # a run resumed from here starts a new epoch
        self._phases = Phases()

    def _open(self, engine: Engine, iterations: int) -> Steps:
        state, owner = engine.state, self._owner
        length = state.epoch_length  # Ignite learns it from the first epoch
        within_an_epoch = self._resuming and iterations != self._terminated_at
        done = iterations % length if length and within_an_epoch else 0
        self._resuming = False
        if last := getattr(state, "max_iters", None):
            length = min(length, done + last - iterations) if length else None
        if self._epochs is None and (state.max_epochs or 1) > 1:
            name = "epochs" if self._name == "steps" else f"{self._name} epochs"
            ended = state.epoch - 1
            bar = Bar(name, work="lockstep", total=state.max_epochs, initial=ended, unit="epochs")
            self._epochs = Follower(bar, ended)
        bar = Bar(
            self._name,
            work=owner._work,
            total=length,
            source=owner._source if length is None else None,
            initial=done,
            unit="steps",
            pass_=pass_for(self._name, state.epoch),
        )
        return Steps(bar, owner._batch_size)

    def begin_fetch(self, engine: Engine) -> None:
        self._steps = self._steps or self._open(engine, engine.state.iteration)
        self._phases.change_to("fetch")

    def begin_step(self, engine: Engine) -> None:
        # An engine that runs without data fetches nothing.
        self._steps = self._steps or self._open(engine, engine.state.iteration - 1)
        self._phases.change_to("loop body")

    def end_step(self, engine: Engine) -> None:
        if self._steps is None:
            return
        samples = self._steps.add(engine.state.batch)
        if self._owner._source is not None:
            cover = self._owner._cover
            self._steps.bar.cover(cover(engine) if cover else samples or 0)
        if self._owner._stop_in_time and self._steps.bar.should_stop():
            # Ignite would skip the handlers of an epoch that is terminated at its last step.
            self._has_stopped = True
            length = engine.state.epoch_length
            if not length or engine.state.iteration % length != 0:
                engine.terminate()

    def save_if_stopped(self, engine: Engine) -> None:
        if self._has_stopped:
            self._has_stopped = False
            _save_checkpoints(engine)

    def _finish_steps(self) -> None:
        self._phases.change_to(None)
        if self._steps:
            self._steps.bar.finish()
        self._steps = None

    def end_epoch(self, engine: Engine, iter_counter: int = 0) -> None:
        self._finish_steps()
        if self._epochs:
            self._epochs.move_to(engine.state.epoch)
        if self._has_stopped and engine.state.epoch != engine.state.max_epochs:
            engine.terminate()

    def end(self, engine: Engine) -> None:
        self._finish_steps()
        if self._epochs:
            self._epochs.bar.finish()
        self._epochs, self._resuming = None, True

    def terminate(self, engine: Engine) -> None:
        self._terminated_at = engine.state.iteration
        self.end(engine)
