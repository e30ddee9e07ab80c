"""Sees whether this rank waits for others in torch's collectives. It runs on rankbar's thread."""

import json
import sys
import time
from typing import Any, NamedTuple

from rankbar import _core, _place

is_awaiting_group = False  # the rank is watched, and has yet to make its first group
timeout_of_init: float | None = None  # that init_process_group was given, in seconds


class Waits(NamedTuple):
    """The core's WaitSample and TorchSample explain the fields."""

    call: str
    issued: int = 0
    checks: int = 0
    waited: int = 0
    has_one_group: bool = True
    is_queueing: bool = False
    may_wait_unseen: bool = False
    timeout: float | None = None


def _blocks_the_host(group: Any) -> bool:
    """On a GPU a collective is only queued, and the rank waits wherever it next needs a result."""
    torch = sys.modules["torch"]
    entries = torch.distributed.get_backend_config(group).split(",")  # as "cpu:gloo,cuda:nccl"
    blocking = [entry.endswith(("gloo", "mpi")) for entry in entries]
    return all(blocking) or (any(blocking) and not torch.cuda.is_initialized())


def _timeout_of(group: Any) -> float | None:
    try:
        backends = map(group._get_backend, group._device_types)
        return float(min(backend.options._timeout.total_seconds() for backend in backends))
    except (AttributeError, RuntimeError, ValueError):
        return None


def _recorded_progress() -> list[tuple[str, str]]:
    """Each group's last queued and last finished operation. Empty if the flight recorder is off.

    Without its entries, a dump makes no call to CUDA.
    """
    native = sys.modules["torch"]._C._distributed_c10d
    for name in ("_dump_nccl_trace_json", "_dump_fr_trace_json"):
        dump = getattr(native, name, None)
        if groups := dump and json.loads(dump(False, False)).get("pg_status"):
            return [
                (group["last_enqueued_collective"], group["last_completed_collective"])
                for group in groups.values()
            ]
    return []


class TorchWaits:
    def __init__(self) -> None:
        self._issued: dict[int, int] = {}  # by the id of each group
        self._used_last: list[int] = []
        self._issued_at_checks: list[int] = []  # since the last end of a step
        self._issued_before_step: int | None = None
        self._recorded: list[tuple[str, str]] = []
        self._read_record_at = 0.0
        self._recorded_moves = 0  # sends and receives show only in the record

    def _checks_of_the_last_step(self, issued: int) -> tuple[int, int]:
        """A rank that has issued all of a step's collectives waits for them until the step ends."""
        at_step_end = _core.issued_at_step_end()
        checks = self._issued_at_checks[-1000:]
        if at_step_end is None:
            self._issued_at_checks = [*checks, issued]
            return 0, 0
        self._issued_at_checks = [issued]
        before, self._issued_before_step = self._issued_before_step, at_step_end
        if before in (None, at_step_end):  # a step with no collective has none to wait for
            return 0, 0
        return len(checks), checks.count(at_step_end)

    def _read_record(self, has_issued: bool) -> None:
        """Only while nothing is issued, since the recorder learns late of what has finished."""
        now = time.monotonic()
        if has_issued:
            self._recorded, self._read_record_at = [], now + 0.5
        elif now >= self._read_record_at:
            before, self._recorded = self._recorded, _recorded_progress()
            self._recorded_moves += bool(before) and before != self._recorded
            self._read_record_at = now + 0.5

    def sample(self, call: str, waits_for_loader: bool) -> Waits | None:
        """`call` is the one that the rank is in, if any. None unless the job has several ranks."""
        world = _place.torch_group()
        if world is None:
            # A rank that has yet to come is what the ranks in init_process_group wait for.
            return Waits(call, timeout=timeout_of_init) if is_awaiting_group else None
        if world.size() == 1:
            return None
        groups = list(sys.modules["torch.distributed.distributed_c10d"]._pg_map)
        before = self._issued
        self._issued = {id(group): _core.issued_in(group) for group in groups}
        used = [key for key, count in self._issued.items() if count != before.get(key, 0)]
        self._used_last = used or self._used_last
        issued = sum(self._issued.values())

        is_queueing = not _blocks_the_host(world)
        checks, waited = 1, int(call != "")
        if is_queueing:
            # A rank that is slow after its last collective seems to wait. Of two ranks, the other
            # would then stand out.
            checks, waited = self._checks_of_the_last_step(issued) if world.size() > 2 else (0, 0)
            self._read_record(bool(used))
            if not call and any(queued != finished for queued, finished in self._recorded):
                call = "a collective on the GPU"
        last = [group for group in groups if id(group) in self._used_last] or [world]
        timeouts = filter(None, map(_timeout_of, last)) if call and not used else ()
        sizes = [group.size() for group in groups if self._issued[id(group)]]
        return Waits(
            call,
            issued + self._recorded_moves,
            checks,
            waited,
            has_one_group=sizes in ([], [world.size()]),
            is_queueing=is_queueing,
            may_wait_unseen=is_queueing and not self._recorded and not waits_for_loader,
            timeout=min(timeouts, default=None),
        )
