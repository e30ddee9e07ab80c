"""Has each rank of a torch job watched from the start, whether or not it ever opens a bar.

The hooks go onto small functions that torch calls on its way, so none is in a traceback.
"""

import functools
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from rankbar import _import_hooks, _job, _loader_workers, _optimizer_steps, _place, _waits


def _after(module: ModuleType, name: str, action: Callable[..., None]) -> None:
    original = getattr(module, name)

    @functools.wraps(original)
    def hooked(*arguments: Any) -> Any:
        result = original(*arguments)
        with suppress(Exception):
            action(*arguments)
        return result

    setattr(module, name, hooked)


def _watch() -> None:
    place = _place.find()
    if place is not None and place.ranks > 1:
        _job.watch()


def _on_timeout_given(timeout: Any) -> None:
    if sys._getframe(2).f_code.co_name == "init_process_group":
        _waits.is_awaiting_group, _waits.timeout_of_init = True, timeout.total_seconds()
        _watch()


def _on_default_group(group: object) -> None:
    _waits.is_awaiting_group = False
    if group is None:
        _optimizer_steps.end()
    else:
        _watch()


def _hook_groups(c10d: ModuleType) -> None:
    _after(c10d, "_check_valid_timeout", _on_timeout_given)
    _after(c10d, "_update_default_pg", _on_default_group)
    if _job.is_asked_for and "TORCHELASTIC_RUN_ID" in os.environ:
        _waits.is_awaiting_group = True
        _watch()


def _hook_workers(signal_handling: ModuleType) -> None:
    def serve() -> None:
        if not _job.is_disabled():
            _loader_workers.serve()

    _after(signal_handling, "_set_worker_signal_handlers", serve)


_import_hooks.after_import(
    {
        "torch.distributed.distributed_c10d": _hook_groups,
        "torch.utils.data._utils.signal_handling": _hook_workers,
    },
    warns=False,
)
