"""Sets up `python -m rankbar`: in the script's process, and in those that it spawns."""

from __future__ import annotations

import os
import sys
from types import ModuleType
from typing import Any, NamedTuple

from rankbar import (
    _import_hooks,
    _job,
    _optimizer_steps,
    _place,
    _printed,
    _tqdm_hook,
    _trainer_hooks,
)


class Options(NamedTuple):
    script: str = ""
    match: str | None = None
    total: float | None = None
    stop_in_time: bool = False

    def words(self) -> list[str]:
        """As on the command line."""
        given = {"--match": self.match, "--total": self.total}
        words = [f"{name}={value}" for name, value in given.items() if value is not None]
        return words + ["--stop-in-time"] * self.stop_in_time


class _SetUpInChild:
    """Sets a spawned process up as it is unpickled, before the script is imported there."""

    def __init__(self, options: Options) -> None:
        self._options = options

    def __reduce__(self) -> tuple[object, ...]:
        code = """if True:
            import contextlib, sys
            sys.path.append(folder)
            with contextlib.suppress(Exception):
                from rankbar import _unedited
                _unedited.set_up(_unedited.Options(*options))
        """
        folder = os.path.dirname(os.path.dirname(__file__))
        return exec, (code, {"folder": folder, "options": tuple(self._options)})


def _warn_unless_stoppable(optimizer_module: ModuleType) -> None:
    """At the first step, when there is still time to mend it."""

    def check(*_: object) -> None:
        trainers = ("transformers.trainer", "lightning.pytorch", "pytorch_lightning")
        if not optimizer_module.torch.compiler.is_compiling() and not checked:
            checked.append(True)
            place = _place.find()
            if place and place.rank == 0 and sys.modules.keys().isdisjoint(trainers):
                _job.warn(
                    "stop in time",
                    "--stop-in-time can stop only a Transformers or Lightning trainer; "
                    "a loop of your own must call should_stop",
                )

    checked: list[bool] = []
    optimizer_module.register_optimizer_step_post_hook(check)


def set_up(options: Options) -> None:
    """Raises RuntimeError for a bad pattern."""

    def hook_spawn(spawn: Any) -> None:
        original = spawn.get_preparation_data
        spawn.get_preparation_data = lambda name: (
            original(name) | {"rankbar": _SetUpInChild(options)}
        )

    def hook_optimizers(module: ModuleType) -> None:
        if options.match is None and not _job.is_disabled():
            _optimizer_steps.hook(module)
        if options.stop_in_time:
            _warn_unless_stoppable(module)

    _job.is_asked_for = True
    if options.match is not None:
        _printed.follow(options.match, options.script, options.total)
    hooks: dict[str, _import_hooks.Hook] = {
        "tqdm.std": _tqdm_hook.hook,
        "multiprocessing.spawn": hook_spawn,
        "torch.optim.optimizer": hook_optimizers,
    }
    _import_hooks.after_import(hooks | _trainer_hooks.hooks(options.words(), options.stop_in_time))
