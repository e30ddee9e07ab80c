"""Gives a script that has no bar one of its optimiser's steps."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from types import FrameType, ModuleType
from typing import Any

from rankbar import _job, _place
from rankbar._bar import Bar, open_bar, options_of

_NAME = "optimizer"


def _steps_before(optimizer: Any) -> int:
    """Adam and its like keep the count in their checkpoint. One on a GPU is left alone."""
    state: dict[str, Any] = next(iter(optimizer.state.values()), {})
    step = state.get("step", 0)
    return max(0, int(step) - 1) if getattr(step, "is_cpu", True) else 0


class _Steps:
    def __init__(self) -> None:
        self._bar: Bar | None = None
        self._is_over = False
        self._stepped: set[int] = set()  # the optimisers that have had their part in this step

    def count(self, optimizer: Any) -> None:
        if self._is_over:
            return
        job = self._bar._job if self._bar else None
        if job is None or job is not _job._job or job.closed or len(job.running) > 1:
            self._open_or_give_way(optimizer)
        if id(optimizer) in self._stepped or not self._stepped:
            self._stepped.clear()
            if self._bar:
                self._bar.add()
        self._stepped.add(id(optimizer))

    def end(self) -> None:
        """A later step begins another pass."""
        bar, self._bar = self._bar, None
        self._stepped.clear()
        if bar and not self._is_over:
            bar._conclude(sys.exc_info()[0])

    def _open_or_give_way(self, optimizer: Any) -> None:
        # A script that has closed its job wants no other.
        if _place.is_worker() or (_job._job is not None and _job._job.closed):
            self._is_over = True
            return
        job = _job.current()
        others = [bar for bar in list(job.running.values()) if bar is not self._bar]
        if job.native.rank is None or _NAME in (getattr(bar, "name", "") for bar in others):
            self._is_over = True
        elif any(getattr(bar, "_is_shown", False) for bar in others):
            self._is_over = True
            open_bar(_NAME, options_of(unit="steps"), shown=None).finish()
        elif self._bar is None or self._bar._job is not job:
            if self._bar:
                self._bar._withdraw()
            self._bar = Bar(_NAME, initial=_steps_before(optimizer), unit="steps")
            self._bar._set_observed()


_steps = _Steps()


def end() -> None:
    """For when the training is over, so that what follows is not taken for a stall."""
    _steps.end()


def _is_inside_another_step(wrapper: FrameType) -> bool:
    """As in `super().step()`. `wrapper` is the frame of torch's that runs the hooks."""
    frame = wrapper.f_back
    for _ in range(6):  # room for decorators
        if frame is None or frame.f_code is wrapper.f_code:
            return frame is not None
        frame = frame.f_back
    return False


def hook(optimizer_module: ModuleType) -> None:
    torch = optimizer_module.torch

    def after_step(optimizer: Any, *_: object) -> None:
        if not torch.compiler.is_compiling():  # where counting would break the graph
            with suppress(Exception):
                if not _is_inside_another_step(sys._getframe(1)):
                    _steps.count(optimizer)

    optimizer_module.register_optimizer_step_post_hook(after_step)


def _after_fork() -> None:
    """The child may yet become a rank."""
    global _steps
    _steps = _Steps()


os.register_at_fork(after_in_child=_after_fork)
