"""How a Lightning trainer saves its work and ends, once all ranks have agreed on the step."""

import os
import re
from collections.abc import Callable
from typing import Any

from fsspec.core import url_to_fs  # type: ignore[import-untyped]


def _next_hpc_path(folder: str) -> str:
    """Lightning resumes from the highest of these with ckpt_path="hpc", and unasked under SLURM."""
    system, path = url_to_fs(folder)
    names = system.glob(f"{path}/hpc_ckpt_*.ckpt")
    numbers = [int(found[1]) for name in names if (found := re.search(r"_(\d+)\.ckpt/?$", name))]
    return os.path.join(folder, f"hpc_ckpt_{max(numbers, default=0) + 1}.ckpt")


def save_and_stop(trainer: Any) -> Callable[[], None]:
    """Collective. Returns a function that gives the trainer its minimum length back."""
    keeps_last = [
        each for each in trainer.checkpoint_callbacks if getattr(each, "save_last", False)
    ]
    # It saves now, since Lightning validates once more before its own checkpoint.
    for callback in keeps_last:
        callback._save_last_checkpoint(trainer, callback._monitor_candidates(trainer))
    if not keeps_last:
        trainer.save_checkpoint(
            trainer.strategy.broadcast(_next_hpc_path(trainer.default_root_dir))
        )

    # Lightning puts a stop off until min_epochs and min_steps are reached.
    loop = trainer.fit_loop
    minimums = loop.min_epochs, loop.epoch_loop.min_steps
    loop.min_epochs, loop.epoch_loop.min_steps = 0, None
    trainer.should_stop = True

    def restore() -> None:
        loop.min_epochs, loop.epoch_loop.min_steps = minimums

    return restore
