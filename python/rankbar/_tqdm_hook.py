"""Shows the installed tqdm's bars through rankbar."""

from __future__ import annotations

import functools
import sys
from types import ModuleType
from typing import Any

from rankbar import _job, _place

# Modules whose tqdm bars a trainer's bar of rankbar's stands for. They are kept from drawing.
superseded_modules: set[str] = set()


def hook(std: ModuleType) -> None:
    """Takes the module `tqdm.std`. All of tqdm's other classes derive from the one in it."""
    from rankbar import _tqdm_methods as methods

    parameters, init = methods.PARAMETERS, methods.init
    if not {"iterable", "desc", "file", "disable", "delay"} <= set(parameters):
        raise TypeError("this tqdm is too old, or takes other arguments")
    first_to_matter = parameters.index("disable")

    def has_peers() -> bool:
        """A disabled bar counts only for the other ranks."""
        try:
            return _job.has_peers()
        except Exception:
            return False

    def is_left_alone() -> bool:
        """A worker has no job, and keeps its own bars."""
        try:
            return _place.is_worker() or _job.current().native.rank is None
        except Exception as error:
            _job.warn("tqdm", f"tqdm keeps its own bar: {error!r}")
            return True

    @functools.wraps(vars(methods.original)["__init__"])
    def open_bar(self: Any, *arguments: Any, **keywords: Any) -> None:
        if keywords.get("disable") and len(arguments) <= first_to_matter and not has_peers():
            self._rankbar = None
            return init(self, *arguments, **keywords)  # type: ignore[no-any-return]
        given = dict(zip(parameters, arguments, strict=False), **keywords)
        # tqdm itself refuses an argument that is given twice.
        if len(given) != len(arguments) + len(keywords) or is_left_alone():
            return init(self, *arguments, **keywords)  # type: ignore[no-any-return]
        file = given.get("file")
        if file is None or file is sys.stderr or file is sys.stdout:
            methods.init_silently(init, self, given)
        else:
            init(self, **given)
        try:
            frame = methods.frame_that_opened(self)
            if superseded_modules.isdisjoint(
                (frame.f_globals.get("__name__"), type(self).__module__)
            ):
                methods.add_mirror(self, given, frame, is_own_class=False)
        except Exception as error:
            _job.warn("tqdm", f"a tqdm bar is not shown: {error!r}")

    methods.add_methods(std.tqdm)
    std.tqdm.__init__ = open_bar
