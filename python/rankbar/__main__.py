"""Runs a Python program with its tqdm bars, and those of its libraries, shown by rankbar."""

import argparse
import os
import runpy
import sys

from rankbar import _import_hooks, _tqdm_hook, _trainer_hooks

_HOOKS: dict[str, _import_hooks.Hook] = {
    "tqdm.std": _tqdm_hook.hook,
    "transformers.trainer": _trainer_hooks.hook_transformers,
    "lightning.pytorch.trainer.trainer": _trainer_hooks.hook_lightning,
    "pytorch_lightning.trainer.trainer": _trainer_hooks.hook_lightning,
    "lightning.fabric.strategies.launchers.subprocess_script": (
        _trainer_hooks.hook_lightning_launcher
    ),
    "lightning_fabric.strategies.launchers.subprocess_script": (
        _trainer_hooks.hook_lightning_launcher
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m rankbar", description=__doc__)
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module")
    parser.add_argument("program", nargs=argparse.PARSER, help="the script, and its arguments")
    options, unknown = parser.parse_known_args()
    # argparse drops a "--" among the arguments, and the program must get them all.
    start = sys.argv.index(options.program[0], 1)
    program, *arguments = sys.argv[start:]
    if misplaced := [word for word in unknown if word in sys.argv[1:start]]:
        # Launchers put --local-rank before the script.
        if not all(word.startswith(("--local-rank=", "--local_rank=")) for word in misplaced):
            parser.error(f"unknown option {misplaced[0]}")
        arguments = misplaced + arguments
    if not options.is_module and not os.path.exists(program):
        parser.error(f"there is no script {program!r}")

    sys.argv[:] = [program, *arguments]
    _import_hooks.after_import(_HOOKS)
    if options.is_module:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        if not getattr(sys.flags, "safe_path", False):
            sys.path[0] = os.path.dirname(os.path.realpath(program))
        runpy.run_path(os.path.abspath(program), run_name="__main__")


if __name__ == "__main__":
    main()
