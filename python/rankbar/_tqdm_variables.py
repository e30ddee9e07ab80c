"""The TQDM_ environment variables, which give `rankbar.tqdm`'s arguments other defaults."""

import os
from collections.abc import Callable

from rankbar import _core, _job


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


def defaults_from_environment() -> dict[str, object]:
    defaults: dict[str, object] = {}
    for name, read in _READERS.items() if _core.has_tqdm_variables() else ():
        variable = f"TQDM_{name.upper()}"
        if (text := os.environ.get(variable)) is None:
            continue
        try:
            defaults[name] = read(text)
        except ValueError:
            warning = f'{variable}="{text}" is not a number, so it is ignored'
            _job.current().native.warn(variable, warning)
    return defaults
