"""Sees whether this rank waits for others in torch's collectives. It runs on rankbar's thread."""

import sys
from typing import Any, NamedTuple

from rankbar import _core, _place


class Sample(NamedTuple):
    call: str  # that the rank is in; empty for none
    completed: int  # collectives on all groups
    issued: int  # on the default group
    checks: int  # since the last sample, and how many of them found the rank waiting
    waited: int


def _blocks_the_host(group: Any) -> bool:
    """On a GPU a collective is only queued, and the rank waits wherever it next needs a result."""
    torch = sys.modules["torch"]
    entries = torch.distributed.get_backend_config(group).split(",")  # as "cpu:gloo,cuda:nccl"
    blocking = [entry.endswith(("gloo", "mpi")) for entry in entries]
    return all(blocking) or (any(blocking) and not torch.cuda.is_initialized())


def _is_asleep(thread: int) -> bool:
    with open(f"/proc/self/task/{thread}/stat", "rb") as stat:
        return stat.read().rpartition(b") ")[2].startswith(b"S")


def _call_in(thread: int, function: str, file: str) -> str:
    if file.endswith("torch/distributed/distributed_c10d.py"):
        return function
    # These two also compute, and then the thread runs.
    if function == "_engine_run_backward" and _is_asleep(thread):
        return "backward"
    if file.endswith("torch/nn/parallel/distributed.py") and _is_asleep(thread):
        return "DistributedDataParallel"
    return ""


class TorchWaits:
    def __init__(self) -> None:
        self._issued_at_checks: list[int] = []  # since the last end of a step

    def _checks_of_the_last_step(self, issued: int) -> tuple[int, int]:
        """A rank that has issued all of a step's collectives waits for them until the step ends."""
        at_step_end = _core.issued_at_step_end()
        checks = self._issued_at_checks[-1000:]
        if at_step_end is None:
            self._issued_at_checks = [*checks, issued]
            return 0, 0
        self._issued_at_checks = [issued]
        return len(checks), checks.count(at_step_end)

    def sample(self, places: list[tuple[int, str, str]]) -> Sample | None:
        """Is given threads' ids, with their innermost function and file. None without a group."""
        group = _place.torch_group()
        if group is None or group.size() == 1:
            return None
        call = next(filter(None, (_call_in(*place) for place in places)), "")
        issued = group._get_sequence_number_for_group()
        groups = list(sys.modules["torch.distributed"].distributed_c10d._world.pg_map)
        completed = sum(each._get_sequence_number_for_group() for each in groups)
        if _blocks_the_host(group):
            return Sample(call, completed, issued, 1, int(call != ""))
        # A rank that is slow after its last collective seems to wait. Of two ranks, the other
        # would then stand out.
        if group.size() == 2:
            return Sample(call, completed, issued, 0, 0)
        return Sample(call, completed, issued, *self._checks_of_the_last_step(issued))
