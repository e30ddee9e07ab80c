"""Runs a script, a module or a command in this process, just as `python` would."""

from __future__ import annotations

import builtins
import importlib.machinery
import io
import marshal
import os
import pkgutil
import runpy
import sys
from types import CodeType, TracebackType
from typing import Any

from rankbar import _core, _unedited

_USAGE = """\
usage: python -m rankbar [OPTION ...] (SCRIPT | -m MODULE | -c COMMAND) [ARGUMENT ...]

Runs a Python program with all its ranks watched, and its progress shown by rankbar. That comes
from its tqdm bars, its Transformers or Lightning trainer, or else its optimiser's steps.

options:
  --match REGEX   Follow the step that the program prints, as in 'iter (\\d+)'
  --total N       The last step, for --match
  --stop-in-time  Have Transformers or Lightning save and end before the time limit
"""
_IS_PATH_SAFE = getattr(sys.flags, "safe_path", False) or sys.flags.isolated


def _refuse(problem: str) -> SystemExit:
    print(f"{_USAGE.splitlines()[0]}\npython -m rankbar: error: {problem}", file=sys.stderr)
    return SystemExit(2)


def _take_options(words: list[str]) -> tuple[_unedited.Options, list[str]]:
    """Takes rankbar's own off the front, and those that launchers put before the script."""
    options, moved = _unedited.Options(), []
    while words:
        name, has_value, value = words[0].partition("=")
        if name in ("-h", "--help"):
            print(_USAGE, end="")
            raise SystemExit(0)
        if name in ("--local-rank", "--local_rank") and has_value:
            moved.append(words[0])
        elif words[0] == "--stop-in-time":
            options = options._replace(stop_in_time=True)
        elif name in ("--match", "--total"):
            if not has_value and len(words) < 2:
                raise _refuse(f"{name} needs a value")
            value = value if has_value else words.pop(1)
            options = (
                options._replace(match=value)
                if name == "--match"
                else options._replace(total=_total_in(value))
            )
        else:
            break
        del words[0]
    if options.total is not None and options.match is None:
        raise _refuse("--total needs --match")
    return options, moved


def _total_in(text: str) -> float:
    if (total := _core.position_in(text)) is None:
        raise _refuse(f"--total {text!r} is not a number of steps")
    return total


def _parse(words: list[str]) -> tuple[str, str, list[str]]:
    """Sets rankbar up. Returns the option (-m, -c or none), what it names, and its arguments."""
    options, moved = _take_options(words)
    option = words.pop(0) if words and words[0].startswith("-") else ""
    if option[:2] in ("-m", "-c") and len(option) > 2:
        option, words = option[:2], [option[2:], *words]
    if option not in ("", "--", "-m", "-c"):
        raise _refuse(f"unknown option {option}")
    if not words:
        raise _refuse("it needs a script")
    option = "" if option == "--" else option
    if not option and not os.path.exists(words[0]):
        raise _refuse(f"there is no script {words[0]!r}")
    try:
        script = "python" if option == "-c" else os.path.basename(words[0])
        _unedited.set_up(options._replace(script=script))
    except RuntimeError as error:
        raise _refuse(str(error)) from None
    return option, words[0], moved + words[1:]


def _code_of_script(path: str, names: dict[str, Any]) -> CodeType:
    with io.open_code(path) as file:
        source = file.read()
    is_compiled = path.endswith(".pyc")
    kind = (
        importlib.machinery.SourcelessFileLoader
        if is_compiled
        else importlib.machinery.SourceFileLoader
    )
    names.update(__loader__=kind("__main__", path), __file__=path, __cached__=None)
    if is_compiled:
        return marshal.loads(source[16:])  # type: ignore[no-any-return]
    return compile(source, path, "exec", dont_inherit=True)


def _forget_modules_hidden_by(folder: str) -> None:
    """The program may have a module of its own with the name of one that rankbar has imported."""
    names = list(sys.modules)
    for name in names[names.index("site") + 1 if "site" in names else 0 :]:
        ours = getattr(sys.modules[name], "__spec__", None) if name.isidentifier() else None
        if ours is None or not ours.has_location or name == "rankbar":
            continue
        its = importlib.machinery.PathFinder.find_spec(name, [folder])
        if its and its.has_location and its.origin != ours.origin:
            for part in names:
                if part.partition(".")[0] == name:
                    del sys.modules[part]


def _set_first_path(folder: str) -> None:
    if not _IS_PATH_SAFE:
        sys.path[0] = folder
        _forget_modules_hidden_by(folder)


def _hide_own_frames(error: BaseException) -> None:
    """Has the interpreter report an error without the frames that are below the program's."""
    programs = error.__traceback__
    while programs and programs.tb_frame.f_globals is globals():
        programs = programs.tb_next
    hook = sys.excepthook

    def report(kind: type[BaseException], value: BaseException, _: TracebackType | None) -> None:
        sys.excepthook, sys.last_traceback = hook, programs
        hook(kind, value.with_traceback(programs), programs)

    sys.excepthook = report


def run() -> None:
    """The program takes over the module `__main__`, and keeps it until the interpreter ends."""
    given = sys.argv[1:]
    option, program, arguments = _parse(list(given))
    sys.argv[:] = [option or program, *arguments]
    end = len(sys.orig_argv) - len(given)
    if sys.orig_argv[end - 2 : end] == ["-m", "rankbar"]:
        sys.orig_argv[end - 2 :] = [*filter(None, [option]), program, *arguments]
    names = vars(sys.modules["__main__"])
    names.clear()
    names.update(__name__="__main__", __doc__=None, __package__=None)
    names.update(__loader__=importlib.machinery.BuiltinImporter, __spec__=None)
    names.update(
        {"__annotations__": {}} if sys.version_info < (3, 14) else {}, __builtins__=builtins
    )
    path = (
        os.path.join(os.getcwd(), program) if not option and not os.path.isabs(program) else program
    )
    try:
        if option == "-m":
            runpy._run_module_as_main(program)  # type: ignore[attr-defined]
        elif option == "-c":
            _set_first_path("")
            exec(compile(program, "<string>", "exec", dont_inherit=True), names)
        elif pkgutil.get_importer(path) is not None:  # a folder or a zip file
            sys.path[: 0 if _IS_PATH_SAFE else 1] = [path]
            _forget_modules_hidden_by(path)
            runpy._run_module_as_main("__main__", False)  # type: ignore[attr-defined]
        else:
            _set_first_path(os.path.dirname(os.path.realpath(program)))
            exec(_code_of_script(path, names), names)
    except SystemExit:
        raise
    except BaseException as error:
        _hide_own_frames(error)
        raise
    finally:
        # The interpreter does so after a script, before it waits for threads and runs exit hooks.
        for stream in (sys.stderr, sys.stdout) if not option else ():
            try:
                stream.flush()
            except Exception:
                continue
