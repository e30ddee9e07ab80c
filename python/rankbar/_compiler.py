"""Keeps a function that counts, or marks a phase, compiled under torch.compile.

The compiler cannot trace native calls, and would run the whole function eagerly. So once it starts,
`add` becomes a Python function, which in compiled code puts the count off until the graph has run.
"""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from rankbar import _bar, _core, _import_hooks, _job


def _make_traceable(*_: object) -> None:
    if _job.is_being_compiled is not _job.never:
        return
    is_being_compiled = _job.is_being_compiled = sys.modules["torch"].compiler.is_dynamo_compiling

    def make_traceable(cls: Any) -> None:
        native = cls.add

        def add(self: Any, n: int = 1) -> None:
            if is_being_compiled():
                self._to_add += n
            else:
                native(self, n)

        # The compiler takes this for a plain attribute, which it sets after the graph has run.
        cls._to_add = property(lambda _: 0, native)
        cls.add = add

    make_traceable(_bar.Bar)
    make_traceable(_core.Counter)


def _hook(dynamo: ModuleType) -> None:
    dynamo.on_compile_start(_make_traceable)


_import_hooks.after_import({"torch._dynamo": _hook}, warns=False)
