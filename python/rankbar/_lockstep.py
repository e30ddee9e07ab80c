"""Sees from torch's collectives whether the ranks take the steps of a tqdm bar together."""

from __future__ import annotations

import re
import sys
import weakref
from contextlib import suppress

from rankbar import _core

# Samples, tokens and bytes add up over the ranks, however those move.
_UNIT_OF_STEPS = re.compile(r"it$|iter|step|ba$|batch|ep$|epoch|update|round", re.IGNORECASE)
_MOST_STEPS_A_COLLECTIVE = 16  # as when gradients are accumulated
_FEWEST_COLLECTIVES = 3  # a model's first call may issue a few, and none later

_open: dict[int, Judge] = {}
_last_verdicts: dict[str, bool] = {}  # by bar name; a pass begins as the one before has ended


class Judge:
    def __init__(self, bar: _core.Bar, name: str) -> None:
        self._bar, self._name = weakref.ref(bar), name
        self._issued_at_start = _core.collectives_issued()
        self._issued = 0
        self._is_in_step = self._was_in_step = _last_verdicts.get(name, False)
        bar._set_in_step(self._is_in_step)
        _open[id(self)] = self

    def judge(self, is_last: bool = False) -> None:
        bar = self._bar()
        if bar is None or is_last:
            _open.pop(id(self), None)
        try:
            issued = _core.collectives_issued() - self._issued_at_start
        except RuntimeError:
            return
        if bar is None or issued < self._issued:  # a group has been destroyed
            return
        self._issued = issued
        # One more may be just about to come.
        is_enough = bar._added <= _MOST_STEPS_A_COLLECTIVE * (issued + (not is_last))
        is_in_step = is_enough and (self._was_in_step or issued >= _FEWEST_COLLECTIVES)
        if is_in_step != self._is_in_step:
            self._is_in_step = _last_verdicts[self._name] = is_in_step
            bar._set_in_step(is_in_step)


def judge_of(bar: _core.Bar, name: str, unit: str) -> Judge | None:
    if "torch.distributed" in sys.modules and _UNIT_OF_STEPS.match(unit):
        with suppress(RuntimeError):  # some backends do not count their collectives
            return Judge(bar, name)
    return None


def judge_all() -> None:
    for judge in list(_open.values()):
        judge.judge()
