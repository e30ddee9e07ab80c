"""Adds rankbar's bar to each Transformers or Lightning trainer that a program makes.

The trainer keeps all of its callbacks. Its own tqdm bars still run, and draw nothing.
"""

import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from rankbar import _import_hooks, _job, _tqdm_hook


def never_raising(
    cls: type, is_hook: Callable[[str], bool], on_fault: Callable[[Any], None]
) -> None:
    """Has an observer turn itself off at its first error, which the program never sees."""

    def guarded(hook: Any) -> Any:
        @functools.wraps(hook)
        def call(self: Any, *arguments: Any, **keywords: Any) -> None:
            if vars(self).get("_is_off"):
                return
            try:
                hook(self, *arguments, **keywords)
            except Exception as error:
                self._is_off = True
                _job.warn("trainer", f"the trainer's progress is no longer shown: {error!r}")
                _tqdm_hook.superseded_modules.clear()
                on_fault(self)

        return call

    for name in filter(is_hook, vars(cls.__mro__[1])):
        setattr(cls, name, guarded(getattr(cls, name)))


def _after_init(cls: Any, action: Callable[[Any, list[Any]], None]) -> None:
    """`action` gets the trainer, and the callbacks that the program gave it by keyword."""
    original = cls.__init__

    @functools.wraps(original)
    def init(self: Any, *arguments: Any, **keywords: Any) -> None:
        given = keywords.get("callbacks")
        given = list(given) if isinstance(given, (list, tuple)) else [given]
        original(self, *arguments, **keywords)
        try:
            if not _job.is_disabled():
                action(self, given)
        except Exception as error:
            _job.warn("trainer", f"the trainer keeps its own progress bar: {error!r}")

    cls.__init__ = init


def _hook_transformers(stop_in_time: bool, module: ModuleType) -> None:
    def attach(trainer: Any, _: list[Any]) -> None:
        from rankbar import transformers

        callbacks = trainer.callback_handler.callbacks
        given = [each for each in callbacks if type(each) is transformers.ProgressBar]
        bar = given[0] if given else transformers._Observer()
        bar._stop_in_time |= stop_in_time
        bar.attach(trainer)
        _tqdm_hook.superseded_modules.add("transformers.trainer_callback")

    _after_init(module.Trainer, attach)


def _hook_lightning(stop_in_time: bool, module: ModuleType) -> None:
    package = module.__name__.removesuffix(".trainer.trainer")

    def attach(trainer: Any, given: list[Any]) -> None:
        from rankbar import lightning

        base = importlib.import_module(f"{package}.callbacks").Callback
        has_ours = isinstance(trainer.progress_bar_callback, lightning.ProgressBar)
        if has_ours:
            trainer.progress_bar_callback._stop_in_time |= stop_in_time
        # If the program uses both of Lightning's packages, the other keeps its tqdm bars.
        if issubclass(lightning._Observer, base) and not has_ours:
            # Checkpoints stay last, as Lightning wants them.
            last = importlib.import_module(f"{package}.callbacks").Checkpoint
            place = sum(not isinstance(each, last) for each in trainer.callbacks)
            trainer.callbacks.insert(place, lightning._Observer(stop_in_time=stop_in_time))
            _tqdm_hook.superseded_modules.add(f"{package}.callbacks.progress.tqdm_progress")
            # Where rich is installed, the default bar is not tqdm's. It is off as on other ranks.
            bar = trainer.progress_bar_callback
            if type(bar).__name__ == "RichProgressBar" and not any(bar is each for each in given):
                bar.disable()

    _after_init(module.Trainer, attach)


def _hook_lightning_launcher(options: list[str], module: ModuleType) -> None:
    """Lightning starts the other ranks by running the script again, which must be through us."""

    def with_rankbar(command: Any) -> Any:
        if isinstance(command, tuple) and command:  # Hydra's, with a working directory
            return (with_rankbar(command[0]), *command[1:])
        if not isinstance(command, list) or not command:
            return command
        return [command[0], "-m", "rankbar", *options, *command[1:]]

    def wrap(original: Any) -> Any:
        return lambda *arguments, **keywords: with_rankbar(original(*arguments, **keywords))

    for name in ("_basic_subprocess_cmd", "_hydra_subprocess_cmd"):
        setattr(module, name, wrap(getattr(module, name)))


def hooks(options: list[str], stop_in_time: bool) -> dict[str, _import_hooks.Hook]:
    """`options` are those of `python -m rankbar`."""
    lightning = functools.partial(_hook_lightning, stop_in_time)
    launcher = functools.partial(_hook_lightning_launcher, options)
    return {
        "transformers.trainer": functools.partial(_hook_transformers, stop_in_time),
        "lightning.pytorch.trainer.trainer": lightning,
        "pytorch_lightning.trainer.trainer": lightning,
        "lightning.fabric.strategies.launchers.subprocess_script": launcher,
        "lightning_fabric.strategies.launchers.subprocess_script": launcher,
    }
