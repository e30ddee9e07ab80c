"""Counts the samples in a batch from shapes alone. No tensor is read, moved or copied."""

import dataclasses
import itertools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from rankbar import _job

BatchSize = Callable[[Any], int]

_MOST_PARTS = 128
_PLAIN = (str, bytes, int, float)


def _sizes_in(value: Any, seen: dict[int, object]) -> set[int]:
    """The first dimensions of all that a batch holds, or of its first parts."""
    parts: Iterable[object]
    if isinstance(value, _PLAIN) or id(value) in seen or len(seen) == _MOST_PARTS:
        return set()
    seen[id(value)] = value
    if isinstance(value, Mapping):
        parts = value.values()
    elif dataclasses.is_dataclass(value):
        parts = (getattr(value, field.name) for field in dataclasses.fields(value))
    elif isinstance(value, Sequence):
        ends = [value[0], value[-1]] if len(value) > 0 else [None]
        if all(isinstance(end, _PLAIN) for end in ends) and not hasattr(value, "_fields"):
            return {len(value)}  # one text or number for each sample
        parts = value
    else:
        shape = getattr(value, "shape", None)
        return {operator.index(shape[0])} if isinstance(shape, tuple) and shape else set()
    return set().union(*(_sizes_in(part, seen) for part in itertools.islice(parts, _MOST_PARTS)))


def count(batch: object, batch_size: BatchSize | None) -> int | None:
    """The number of samples; None, with one warning, if it cannot be determined."""
    kind = type(batch).__name__
    try:
        sizes = {operator.index(batch_size(batch))} if batch_size else _sizes_in(batch, {})
        if len(sizes) == 1:
            return sizes.pop()
        reason = f"its parts have the lengths {sorted(sizes)}" if sizes else "it has no shape"
        reason += "; pass batch_size=, a function of the batch"
    except Exception as error:
        reason = f"{'batch_size=' if batch_size else 'asking its shape'} raised {error!r}"
    job = _job.current().native
    if job.rank == 0:
        job.warn("samples", f"the samples in a batch of type {kind} are not counted: {reason}")
    return None
