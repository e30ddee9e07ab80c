"""Shows bars in the notebook cell that opened them. The core's own output would miss the cell."""

import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from rankbar import _core

_PERIOD = 0.25


def kernel() -> Any:
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython and hasattr(ipython, "get_ipython") else None
    return shell if getattr(shell, "kernel", None) is not None else None


class _Cell:
    def __init__(self, job: _core.Job) -> None:
        self.job = job
        self.running: dict[str, Callable[[], bool]] = {}
        self.executing = True
        self._over = False
        self._frame = _core.TextFrame()
        self._text = ""
        self._lock = threading.Lock()
        display = sys.modules["IPython.display"].display
        self._handle = display({"text/plain": ""}, raw=True, display_id=True)
        kernel().events.register("post_execute", self._on_executed)
        threading.Thread(target=self._follow, name="rankbar-cell", daemon=True).start()

    def _refresh(self) -> None:
        with self._lock:
            if self._over:  # a later cell may have opened the same names again
                return
            self._over = not self.executing and not any(ask() for ask in [*self.running.values()])
            text = "\n".join(self._frame.draw(self.job, list(self.running)))
            if text != self._text:
                self._text = text
                self._handle.update({"text/plain": text}, raw=True)

    def _follow(self) -> None:
        while not self._over:
            time.sleep(_PERIOD)
            self._refresh()

    def _on_executed(self) -> None:
        kernel().events.unregister("post_execute", self._on_executed)
        self.executing = False
        self._refresh()


_cell: _Cell | None = None


def show(job: _core.Job, name: str, is_running: Callable[[], bool]) -> None:
    global _cell
    if _cell is None or not _cell.executing or _cell.job is not job:
        _cell = _Cell(job)
    _cell.running[name] = is_running
