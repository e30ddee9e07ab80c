"""Estimates the length of a Hugging Face stream from its files, and from the steps applied to it.

A stream is a tree of iterables, whose leaves read files. Most of them pass each row on, sooner or
later, so only the readers, the filters and the batched maps are measured.
"""

from __future__ import annotations

import contextlib
import copy
import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from rankbar._length import Estimate, Ratio, UnknownLength, are_sized, size_of

_KEEP_EACH_ROW = (
    "BufferShuffledExamplesIterable",
    "FormattedExamplesIterable",
    "InterleavedShardsExamplesIterable",
    "MappedExamplesIterable",  # unless it is batched
    "RebatchedArrowExamplesIterable",
    "SelectColumnsIterable",
    "TypedExamplesIterable",
)


def _rows_in(batch: Any) -> int:
    return len(next(iter(batch.values()), ())) if isinstance(batch, Mapping) else len(batch)


def _parquet_rows(path: str) -> int | None:
    """From its footer."""
    import pyarrow.parquet  # type: ignore[import-untyped]

    try:
        return int(pyarrow.parquet.read_metadata(path).num_rows)
    except (OSError, ValueError):
        return None  # the reader will report it


def _descriptors_of(path: str) -> set[int]:
    """Those that this process has open on a file."""
    found, real = set(), os.path.realpath(path)
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/self/fd/{number}") == real:
                found.add(int(number))
    return found


class _ReadPosition:
    """How far a reader has got in a local file. It is seen from outside, by the file's offset."""

    def __init__(self, path: str) -> None:
        self._path, self._before = path, _descriptors_of(path)
        self._descriptors: set[int] | None = None

    def get(self) -> int | None:
        """Call it only once the reader has opened the file."""
        if self._descriptors is None:
            self._descriptors = _descriptors_of(self._path) - self._before
        try:
            return max(os.lseek(each, 0, os.SEEK_CUR) for each in self._descriptors)
        except (OSError, ValueError):
            return None


class _Reader:
    """A leaf's function, which reads one shard. It records the rows for each byte or shard."""

    def __init__(self, read: Any, gives_tables: bool, shards: dict[str, Any]) -> None:
        self._read, self._gives_tables = read, gives_tables
        self.ratio = Ratio()
        lists = {name: value for name, value in shards.items() if isinstance(value, list)}
        # After `reshard`, a shard is only a part of its file.
        are_whole = not any(lists.get("row_groups_list", ()))
        self._files = next((name for name in lists if are_whole and are_sized(lists[name])), None)
        builder = getattr(read, "__self__", None)
        is_filtered = getattr(getattr(builder, "config", None), "filters", None) is not None
        self._is_parquet = any(cls.__name__ == "Parquet" for cls in type(builder).__mro__)
        self._has_footer = self._is_parquet and are_whole and not is_filtered

    def size_of(self, shards: dict[str, Any], number: int) -> float:
        return sum(map(size_of, shards[self._files])) if self._files else number

    def __call__(self, **shard: Any) -> Iterator[Any]:
        size = self.size_of(shard, 1)
        recorded: tuple[int, float] = (0, 0)

        def record(rows: int, position: float) -> None:
            nonlocal recorded
            self.ratio.record(rows - recorded[0], position - recorded[1])
            recorded = (rows, position)

        paths = shard[self._files] if self._files else []
        followed = _ReadPosition(paths[0]) if len(paths) == 1 and not self._is_parquet else None
        if (
            self._has_footer
            and len(paths) == 1
            and (in_footer := _parquet_rows(paths[0])) is not None
        ):
            record(in_footer, size)
        rows = 0
        for key, item in self._read(**shard):
            rows += len(item) if self._gives_tables else 1
            if followed is not None and (position := followed.get()):
                record(rows, min(position, size))
            yield key, item
        record(rows, size)


class _Function:
    """The function of a filter or of a batched map. It records the rows that it gives and takes."""

    def __init__(self, function: Any, is_filter: bool, is_batched: bool) -> None:
        if inspect.iscoroutinefunction(function):
            raise UnknownLength("it has an asynchronous filter or batched map")
        self._function, self._is_filter, self._is_batched = function, is_filter, is_batched
        self.ratio = Ratio()

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        taken = _rows_in(arguments[0]) if self._is_batched else 1
        result = self._function(*arguments, **keywords)
        if not self._is_batched:
            given = int(bool(result))
        elif self._is_filter:
            given = sum(map(bool, getattr(result, "to_pylist", lambda: result)()))
        else:
            given = taken if result is None or len(result) == 0 else _rows_in(result)
        self.ratio.record(given, taken)
        return result


def _function_name(node: Any) -> str | None:
    """The attribute with the function of a node that has to be measured."""
    for name in ("generate_tables_fn", "generate_examples_fn", "mask_function"):
        if hasattr(node, name):
            return name
    return "function" if getattr(node, "batched", False) else None


def _with_measuring(node: Any) -> Any:
    """A copy, since other datasets may share these nodes."""
    node = copy.copy(node)
    if hasattr(node, "ex_iterable"):
        node.ex_iterable = _with_measuring(node.ex_iterable)
    if hasattr(node, "ex_iterables"):
        node.ex_iterables = [_with_measuring(each) for each in node.ex_iterables]
    name = _function_name(node)
    if name is None or isinstance(function := getattr(node, name), (_Reader, _Function)):
        return node
    if name.startswith("generate"):
        setattr(node, name, _Reader(function, name == "generate_tables_fn", node.kwargs))
    else:
        setattr(node, name, _Function(function, name == "mask_function", node.batched))
    # A filter's constructor wraps its function, and this goes through the constructor.
    return node.shard_data_sources(1, 0) if name == "mask_function" else node


def _combine(node: Any) -> Callable[[list[float]], float]:
    """A node's length, from those of its children."""
    kind = type(node).__name__.removesuffix("ExamplesIterable")
    strategy = getattr(node, "stopping_strategy", None)
    if type(node).__name__ in _KEEP_EACH_ROW or kind == "VerticallyConcatenatedMultiSources":
        return sum
    if kind == "HorizontallyConcatenatedMultiSources":
        return max
    if kind == "Step":
        return lambda rows: rows[0] / node.step
    if kind == "Skip":
        return lambda rows: max(0, rows[0] - node.n)
    if kind == "Take":
        return lambda rows: min(rows[0], node.n)
    if kind == "Repeat" and node.num_times is not None:
        return lambda rows: rows[0] * node.num_times
    if strategy == "all_exhausted_without_replacement":
        return sum
    if strategy in ("first_exhausted", "all_exhausted"):
        number = len(node.ex_iterables)
        shares = getattr(node, "probabilities", None) or [1 / number] * number
        pick = min if strategy == "first_exhausted" else max
        return lambda rows: pick(n / share for n, share in zip(rows, shares, strict=True) if share)
    raise UnknownLength(f"it has a {type(node).__name__}, which may never end")


def _estimate_of(node: Any) -> Estimate:
    if name := _function_name(node):
        function = getattr(node, name)
        ratio: Ratio = function.ratio
        ratio.begin_pass()
        if isinstance(function, _Reader):
            size = function.size_of(node.kwargs, node.num_shards)
            return lambda: ratio.times(size)
        taken = _estimate_of(node.ex_iterable)
        return lambda: ratio.times(taken())
    combine = _combine(node)
    children = node.ex_iterables if hasattr(node, "ex_iterables") else [node.ex_iterable]
    estimates = [_estimate_of(child) for child in children]

    def length() -> float | None:
        known = [rows for each in estimates if (rows := each()) is not None]
        return combine(known) if len(known) == len(estimates) else None

    return length


def estimate(dataset: Any) -> Estimate:
    """Puts the measuring functions into the dataset."""
    dataset._ex_iterable = _with_measuring(dataset._ex_iterable)
    # This is the tree that the rank will read, after the split between the ranks.
    own = copy.copy(dataset)
    own._ex_iterable = _with_measuring(dataset._ex_iterable)
    return _estimate_of(own._prepare_ex_iterable_for_iteration())
