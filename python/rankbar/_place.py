"""Finds this process's rank in a job, from the frameworks that the program has imported."""

import os
import re
import socket
import sys
from dataclasses import dataclass, field
from typing import Any

from rankbar import _core

_forked = False
_inherited: tuple[object, ...] = ()  # the groups of the process that this one was forked from


@dataclass(frozen=True)
class Store:
    host: str
    port: int
    served_by_a_rank: bool

    def address(self) -> _core.StoreAddress:
        restarts = os.environ.get("TORCHELASTIC_RESTART_COUNT", "")
        count = int(restarts) if re.fullmatch("[0-9]{1,4}", restarts) else 0
        # torchrun starts each worker in a session of its own.
        worker = f"{socket.gethostname()} {os.getsid(0)} {count}"
        return _core.StoreAddress(self.host, self.port, self.served_by_a_rank, worker, count)


@dataclass(frozen=True)
class Place:
    rank: int
    ranks: int
    store: Store | None = None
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


def _store_speaks_our_protocol() -> bool:
    from importlib import metadata  # slow to import

    try:
        version = getattr(sys.modules.get("torch"), "__version__", "") or metadata.version("torch")
    except metadata.PackageNotFoundError:
        return False
    return [int(number) for number in re.findall("[0-9]+", version)[:2]] >= [2, 2]


def _agent_store() -> Store | None:
    host, port = os.environ.get("MASTER_ADDR"), os.environ.get("MASTER_PORT", "")
    if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True" or not host:
        return None
    return Store(host, int(port), False) if re.fullmatch("[0-9]{1,5}", port) else None


def _torch_place() -> Place:
    distributed = sys.modules["torch.distributed"]
    base = distributed.distributed_c10d._get_default_store()
    while hasattr(base, "underlying_store"):
        base = base.underlying_store
    own = Store(base.host, base.port, True) if isinstance(base, distributed.TCPStore) else None
    name = f"torch-{own.port}" if own else f"torch-{os.path.basename(getattr(base, 'path', ''))}"
    store = _agent_store() or own
    if store and not _store_speaks_our_protocol():
        store = None
    return Place(distributed.get_rank(), distributed.get_world_size(), store, name)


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
        return Place(jax.process_id, jax.num_processes, None, f"jax-{jax.coordinator_address}")
    store = _agent_store()
    return Place(*_core.launched_as(), store if store and _store_speaks_our_protocol() else None)


def _after_fork() -> None:
    global _forked, _inherited
    _forked, _inherited = True, groups()


os.register_at_fork(after_in_child=_after_fork)
