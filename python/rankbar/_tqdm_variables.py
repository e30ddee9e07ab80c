"""The TQDM_ environment variables, which give tqdm's arguments other defaults."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

from rankbar import _job

_Function = TypeVar("_Function", bound=Callable[..., None])


def _flag(text: str) -> bool:
    return text.strip().lower() not in ("", "0", "false", "no", "off")


def _number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)


# The arguments that have an effect here.
_READERS: dict[str, Callable[[str], object]] = {
    "desc": str,
    "disable": _flag,
    "initial": _number,
    "leave": _flag,
    "position": _number,
    "postfix": str,
    "total": _number,
    "unit": str,
    "unit_divisor": _number,
    "unit_scale": _flag,
}


def with_defaults_from_environment(function: _Function) -> _Function:
    """An argument that is passed wins over its variable, even if it has the default value."""
    parameters = list(inspect.signature(function).parameters)
    variables = [(name, f"TQDM_{name.upper()}", parameters.index(name)) for name in _READERS]

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> None:
        for name, variable, position in variables:
            text = os.environ.get(variable)
            if text is None or name in keywords or position < len(arguments):
                continue
            try:
                keywords[name] = _READERS[name](text)
            except ValueError:
                warning = f'{variable}="{text}" is not a number, so it is ignored'
                _job.current().native.warn(variable, warning)
        function(*arguments, **keywords)

    return cast(_Function, call)
