"""Tells from a thread's Python stack what a trainer is doing."""

import dis
import functools
from types import CodeType
from typing import NamedTuple

# Native functions of torch's that wait for other ranks. DDP calls the last two as it starts.
_WAITS = frozenset(
    {"wait", "wait_tensor", "_verify_params_across_processes", "_broadcast_coalesced"}
)
_LOADERS = ("torch/utils/data/dataloader.py", "stateful_dataloader/stateful_dataloader.py")
_SAVERS = frozenset(
    {"save_checkpoint", "_save_checkpoint", "save_state", "save_model", "save_pretrained"}
)
_FILES_THAT_SAVE = (
    "torch/serialization.py",
    "checkpoint/state_dict_saver.py",
    "safetensors/torch.py",
)


class Thread(NamedTuple):
    id: int  # the kernel's
    codes: list[CodeType]  # the innermost first
    lines: list[int | None]  # of the first few

    def is_asleep(self) -> bool:
        with open(f"/proc/self/task/{self.id}/stat", "rb", buffering=0) as stat:
            return stat.read(512).rpartition(b") ")[2].startswith(b"S")

    def is_in_loader(self) -> bool:
        return any(code.co_filename.endswith(_LOADERS) for code in self.codes)

    def is_saving(self) -> bool:
        return any(
            code.co_name in _SAVERS
            or ("save" in code.co_name and code.co_filename.endswith(_FILES_THAT_SAVE))
            for code in self.codes
        )

    def call(self) -> str:
        """The call of torch's in which it waits for other ranks, or an empty text."""
        if any(code.co_name == "init_process_group" for code in self.codes):
            return "init_process_group"
        for code, line in zip(self.codes, self.lines, strict=False):
            if not code.co_filename.endswith("torch/_ops.py"):  # which only passes a call on
                return self._call_at(code, line)
        return ""

    def _call_at(self, code: CodeType, line: int | None) -> str:
        if code.co_filename.endswith("torch/distributed/distributed_c10d.py"):
            return code.co_name
        if code.co_name == "_engine_run_backward":
            call = "backward"
        elif code.co_filename.endswith("torch/nn/parallel/distributed.py"):
            call = "DistributedDataParallel"
        else:
            call = "" if _WAITS.isdisjoint(code.co_names) else _waits_in(code).get(line, "")
        # These also compute, and then the thread runs.
        return call if call and self.is_asleep() else ""


@functools.lru_cache(maxsize=256)
def _waits_in(code: CodeType) -> dict[int | None, str]:
    """The lines that call a `wait`. A thread has one innermost only if that `wait` is native, as
    torch's are. The `wait` of a queue or an event has frames of its own."""
    line_at = {
        offset: line for start, end, line in code.co_lines() for offset in range(start, end, 2)
    }
    return {
        line_at[each.offset]: each.argval
        for each in dis.get_instructions(code)
        if each.opname in ("LOAD_ATTR", "LOAD_METHOD") and each.argval in _WAITS
    }
