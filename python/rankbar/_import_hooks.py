"""Changes modules as soon as a program has imported them, and imports none itself."""

import functools
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from rankbar import _job

Hook = Callable[[ModuleType], None]


def _run(hook: Hook, warns: bool, module: ModuleType) -> None:
    try:
        hook(module)
    except Exception as error:
        name = module.__name__
        if warns:
            _job.warn(name, f"{name} is not as expected, so rankbar leaves it alone: {error!r}")


class _Loader:
    def __init__(self, loader: Any, hook: Hook) -> None:
        self._loader, self._hook = loader, hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._hook(module)


class _Finder:
    def __init__(self, hooks: dict[str, Hook]) -> None:
        self._hooks = hooks
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._hooks or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._finding.remove(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec.loader, self._hooks[name])
        return spec  # type: ignore[no-any-return]


def after_import(hooks: dict[str, Hook], warns: bool = True) -> None:
    safe: dict[str, Hook] = {
        name: functools.partial(_run, hook, warns) for name, hook in hooks.items()
    }
    for name in safe.keys() & sys.modules.keys():
        safe.pop(name)(sys.modules[name])
    if safe:
        sys.meta_path.insert(0, _Finder(safe))
