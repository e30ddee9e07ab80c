"""Gives each Transformers or Lightning trainer that a program makes rankbar's bar."""

import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from rankbar import _job


def _after_init(cls: Any, action: Callable[[Any], None]) -> None:
    original = cls.__init__

    @functools.wraps(original)
    def init(self: Any, *arguments: Any, **keywords: Any) -> None:
        original(self, *arguments, **keywords)
        if _job.current().native.rank is not None:  # which it is with RANKBAR_DISABLE
            action(self)

    cls.__init__ = init


def hook_transformers(module: ModuleType) -> None:
    def attach(trainer: Any) -> None:
        from rankbar.transformers import ProgressBar

        given = [each for each in trainer.callback_handler.callbacks if type(each) is ProgressBar]
        (given[0] if given else ProgressBar()).attach(trainer)

    _after_init(module.Trainer, attach)


def hook_lightning(module: ModuleType) -> None:
    package = module.__name__.removesuffix(".trainer.trainer")

    def attach(trainer: Any) -> None:
        from rankbar import lightning

        base = importlib.import_module(f"{package}.callbacks").ProgressBar
        old = trainer.progress_bar_callback
        # If the program uses both of Lightning's packages, the other keeps its tqdm bars.
        if issubclass(lightning.ProgressBar, base) and not isinstance(old, lightning.ProgressBar):
            place = trainer.callbacks.index(old) if old else 0
            trainer.callbacks[place : place + bool(old)] = [lightning._InPlaceOfDefault()]

    _after_init(module.Trainer, attach)


def hook_lightning_launcher(module: ModuleType) -> None:
    """Lightning starts the other ranks by running the script again, which must be through us."""

    def with_rankbar(command: Any) -> Any:
        if isinstance(command, tuple):  # Hydra's, with a working directory
            return (with_rankbar(command[0]), *command[1:])
        return [command[0], "-m", "rankbar", *command[1:]]

    def wrap(original: Any) -> Any:
        return lambda *arguments, **keywords: with_rankbar(original(*arguments, **keywords))

    for name in ("_basic_subprocess_cmd", "_hydra_subprocess_cmd"):
        setattr(module, name, wrap(getattr(module, name)))
