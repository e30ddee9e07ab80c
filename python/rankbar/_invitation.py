"""Passes rank 0's invitation to the other ranks through one key of torch's store.

That lets the ranks find each other on hosts that share no directory. Where they do share one, they
have usually met before the store is first used.
"""

import collections
import datetime
import os
import re
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from rankbar import _core, _place, _threads

_jobs_so_far: collections.Counter[str] = collections.Counter()


def _agent_address() -> tuple[str, int] | None:
    host, port = os.environ.get("MASTER_ADDR"), os.environ.get("MASTER_PORT", "")
    if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True" or not host:
        return None
    return (host, int(port)) if re.fullmatch("[0-9]{1,5}", port) else None


def has_store() -> bool:
    return _agent_address() is not None or _place.torch_group() is not None


class StoreInvitation:
    """Works on a thread of its own, since a call to a frozen store never returns."""

    def __init__(self, native: _core.Job, name: str) -> None:
        """`name` is the same on all ranks. Each rank's nth Job of a name joins the others' nth."""
        _jobs_so_far[name] += 1
        self._key = f"rankbar/{name}/{_jobs_so_far[name]}"
        self._native = native
        self._own_connection: Any = None
        self._started_at = time.monotonic()
        self._process = os.getpid()
        self._is_ending = threading.Event()
        self._is_over = threading.Event()
        if not _threads.start(self._run):
            self._is_over.set()

    def finish(self) -> None:
        """Makes a last attempt, so that even a short job's final counts reach rank 0."""
        if os.getpid() == self._process:
            self._is_ending.set()
            self._is_over.wait(1.5)

    def _store(self) -> Any:
        """None until the program has imported torch."""
        distributed = sys.modules.get("torch.distributed")
        if distributed is not None and _place.torch_group() is not None:
            store = distributed.distributed_c10d._get_default_store()
            while hasattr(store, "underlying_store"):
                store = store.underlying_store
            return store
        connect = getattr(distributed, "TCPStore", None)
        if self._own_connection is None and connect and (address := _agent_address()):
            self._own_connection = connect(*address, timeout=datetime.timedelta(seconds=5))
        return self._own_connection

    def _pass_on(self, store: Any) -> bool:
        """Returns whether this rank's part is done. After a restart, the key may be an old one."""
        if self._native.rank == 0:
            store.set(self._key, self._native.invitation())
            return True
        if store.check([self._key]):
            self._native.offer(store.get(self._key))
        return False

    def _run(self) -> None:
        with suppress(Exception):  # the store may be gone, and the directory may serve
            wait = 0.2
            while True:
                is_ending = self._is_ending.wait(wait)
                store = None if self._native.is_linked() else self._store()
                if self._native.is_linked() or (store is not None and self._pass_on(store)):
                    break
                age = time.monotonic() - self._started_at
                if is_ending and (store is None or age > 1):
                    break
                if is_ending:
                    time.sleep(0.02)
                wait = min(max(0.1, age / 4), 5)
        self._own_connection = None
        self._is_over.set()
