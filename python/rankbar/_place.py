"""Finds this process's rank in a job, from the frameworks that the program has imported."""

import os
import sys
from dataclasses import dataclass, field
from typing import Any

from rankbar import _core

_forked = False
_inherited: tuple[object, ...] = ()  # the groups of the process that this one was forked from


@dataclass(frozen=True)
class Place:
    rank: int
    ranks: int
    group: str | None = field(default=None, compare=False)  # if a framework gave the rank


def torch_group() -> Any:
    group = getattr(sys.modules.get("torch.distributed"), "group", None)
    return getattr(group, "WORLD", None)


def _jax_state() -> Any:
    # jax.process_index() would start the backends.
    state = getattr(sys.modules.get("jax._src.distributed"), "global_state", None)
    return state if getattr(state, "client", None) is not None else None


def groups() -> tuple[object, ...]:
    """A cheap key that stays equal for as long as the result of `find` does."""
    group = torch_group()
    return (id(group) if group is not None else None, _jax_state() is not None)


def _torch_place() -> Place:
    distributed = sys.modules["torch.distributed"]
    base = distributed.distributed_c10d._get_default_store()
    while hasattr(base, "underlying_store"):
        base = base.underlying_store
    is_tcp = isinstance(base, distributed.TCPStore)
    name = base.port if is_tcp else os.path.basename(getattr(base, "path", ""))
    return Place(distributed.get_rank(), distributed.get_world_size(), f"torch-{name}")


def is_multiprocessing_child() -> bool:
    process = sys.modules.get("multiprocessing.process")
    # A spawned child imports the main module before it learns of its parent.
    return process is not None and (
        process.parent_process() is not None or hasattr(process.current_process(), "_inheriting")
    )


def is_forked() -> bool:
    """Whether this process is a copy of another, and may end with no exit hook."""
    return _forked or (is_multiprocessing_child() and "--multiprocessing-fork" not in sys.orig_argv)


def _has_own_group() -> bool:
    return groups() != _inherited and (torch_group() is not None or _jax_state() is not None)


def is_worker() -> bool:
    """Whether this is a helper, such as a DataLoader's, which only inherits a rank's variables."""
    worker_info = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    if worker_info and worker_info() is not None:
        return True
    return not _has_own_group() and (_forked or is_multiprocessing_child())


def find() -> Place | None:
    """None in a worker."""
    if is_worker():
        return None
    if _has_own_group():
        if torch_group() is not None:
            return _torch_place()
        jax = _jax_state()
        return Place(jax.process_id, jax.num_processes, f"jax-{jax.coordinator_address}")
    return Place(*_core.launched_as())


def _after_fork() -> None:
    global _forked, _inherited
    _forked, _inherited = True, groups()


os.register_at_fork(after_in_child=_after_fork)
