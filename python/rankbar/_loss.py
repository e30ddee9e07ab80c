"""Watches a rank's own loss for a NaN or an infinity, and never waits for the device."""

import collections
import math
import sys
from typing import Any

from rankbar._bar import Bar


class LossWatch:
    def __init__(self) -> None:
        self.has_seen_one = False
        self._was_finite = False
        # Each loss on its way from a GPU, with the event after its copy and the bar's count.
        self._copies: collections.deque[tuple[Any, Any, Bar, int]] = collections.deque()

    def see(self, bar: Bar, loss: Any) -> None:
        """`loss` is that of the step which `bar` is about to count."""
        torch = sys.modules["torch"]
        if type(loss) is not torch.Tensor or loss.numel() != 1:
            return
        if loss.is_cpu:
            self._note(bar, loss.item(), bar._added)
        elif loss.is_cuda and not torch.cuda.is_current_stream_capturing():
            while self._copies and self._copies[0][1].query():
                copy, _, its_bar, count = self._copies.popleft()
                self._note(its_bar, copy.item(), count)
            copy, event = loss.detach().to("cpu", non_blocking=True), torch.cuda.Event()
            event.record(torch.cuda.current_stream(loss.device))
            self._copies.append((copy, event, bar, bar._added))

    def _note(self, bar: Bar, loss: float, count: int) -> None:
        self.has_seen_one = True
        is_finite = math.isfinite(loss)
        if not (is_finite and self._was_finite):
            bar._note_loss(is_finite, bar._added - count)
        self._was_finite = is_finite
