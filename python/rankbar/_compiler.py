"""Keeps a function that counts, or marks a phase, compiled under torch.compile.

The compiler cannot trace native calls, and would run the whole function eagerly. So once it starts,
`add` becomes a Python function, which in compiled code puts the count off until the graph has run.
"""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from rankbar import _bar, _core, _import_hooks, _job


def _add_later(key: str, amount: str) -> None:
    """The compiler calls this after the graph, as it does `print`, with only text and tensors."""
    if (handle := _bar.counters.get(key) or _job.running(key)) is not None:
        _bar.native_add[isinstance(handle, _core.Counter)](handle, int(amount))


def _make_traceable(*_: object) -> None:
    if _job.is_being_compiled is not _job.never:
        return
    is_being_compiled = _job.is_being_compiled = sys.modules["torch"].compiler.is_dynamo_compiling

    def traceable(native: Any) -> Any:
        def add(self: Any, n: int = 1) -> None:
            if is_being_compiled():
                _add_later(self.name, f"{n}")
            else:
                native(self, n)

        return add

    _bar.Bar.add, _core.Counter.add = map(traceable, _bar.native_add)  # type: ignore[method-assign]


def _hook(dynamo: ModuleType) -> None:
    dynamo.config.reorderable_logging_functions.add(_add_later)
    dynamo.on_compile_start(_make_traceable)


_import_hooks.after_import({"torch._dynamo": _hook}, warns=False)
