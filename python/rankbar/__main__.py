"""Runs a Python program with its tqdm bars, and those of its libraries, shown by rankbar."""

from rankbar import _import_hooks, _launch, _tqdm_hook, _trainer_hooks

if __name__ == "__main__":
    _import_hooks.after_import({"tqdm.std": _tqdm_hook.hook, **_trainer_hooks.HOOKS})
    _launch.run()  # this module's names are gone when it returns
