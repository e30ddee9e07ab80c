"""Sees whether this rank waits for others in torch's collectives. It runs on rankbar's thread."""

import sys
import threading
from typing import Any, NamedTuple

from rankbar import _core, _place


class Sample(NamedTuple):
    call: str  # that the rank is in; empty for none
    completed: int  # collectives on all groups
    issued: int  # on the default group
    looks: int  # since the last sample, and how many of them found the rank waiting
    waited: int


def _blocks_the_host(group: Any) -> bool:
    """On a GPU a collective is only queued, and the rank waits wherever it next needs a result."""
    return bool(sys.modules["torch.distributed"].get_backend(group) in ("gloo", "mpi"))


class TorchWaits:
    """For the thread that makes it."""

    def __init__(self) -> None:
        self._stat = f"/proc/self/task/{threading.get_native_id()}/stat"
        self._issued_at_looks: list[int] = []  # since the last end of a step

    def _is_asleep(self) -> bool:
        with open(self._stat, "rb") as stat:
            return stat.read().rpartition(b") ")[2].startswith(b"S")

    def _call_in(self, function: str, file: str) -> str:
        if file.endswith("torch/distributed/distributed_c10d.py"):
            return function
        # These two also compute, and then the thread runs.
        if function == "_engine_run_backward" and self._is_asleep():
            return "backward"
        if file.endswith("torch/nn/parallel/distributed.py") and self._is_asleep():
            return "DistributedDataParallel"
        return ""

    def _looks_of_the_last_step(self, group: Any, issued: int) -> tuple[int, int]:
        """A rank that has issued all of a step's collectives waits for them, until the step ends."""
        at_step_end = _core.read_at_next_add(group._get_sequence_number_for_group)
        looks = self._issued_at_looks[-1000:]
        if at_step_end is None:
            self._issued_at_looks = [*looks, issued]
            return 0, 0
        self._issued_at_looks = [issued]
        return len(looks), looks.count(at_step_end)

    def sample(self, function: str, file: str) -> Sample | None:
        """Is given the thread's innermost frame. None without a process group."""
        group = _place.torch_group()
        if group is None or group.size() == 1:
            _core.read_at_next_add(None)
            return None
        call = self._call_in(function, file)
        issued = group._get_sequence_number_for_group()
        groups = list(sys.modules["torch.distributed"].distributed_c10d._world.pg_map)
        completed = sum(each._get_sequence_number_for_group() for each in groups)
        if _blocks_the_host(group):
            return Sample(call, completed, issued, 1, int(call != ""))
        return Sample(call, completed, issued, *self._looks_of_the_last_step(group, issued))
