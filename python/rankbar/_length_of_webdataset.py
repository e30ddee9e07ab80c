"""Estimates a WebDataset's length from its shards, and from what each stage makes of its input.

A shuffle buffer reads ahead but changes no count, so the stages between the buffers are measured.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from rankbar._length import Estimate, Ratio, UnknownLength, are_sized, size_of


def _name_of(stage: Any) -> str:
    function = getattr(stage, "f", stage)  # of a FilterFunction
    return str(getattr(function, "__name__", type(function).__name__))


def _path_of(shard: Any) -> str:
    return str(shard["url"] if isinstance(shard, dict) else shard).removeprefix("file://")


def _through(stages: list[Any], items: Any) -> Iterator[Any]:
    for stage in stages:
        items = stage.run(items) if hasattr(stage, "run") else stage(items)
    return iter(items)  # type: ignore[no-any-return]


class _Measured:
    """Some stages, as one that records how many items they give for those that they take."""

    def __init__(self, stages: list[Any]) -> None:
        self.stages = stages
        self.ratio = Ratio()

    def __call__(self, items: Iterable[Any]) -> Iterator[Any]:
        taken = 0

        def counted() -> Iterator[Any]:
            nonlocal taken
            for item in items:
                taken += 1
                yield item

        for item in _through(self.stages, counted()):
            self.ratio.record(1, taken)
            taken = 0
            yield item

    def close(self) -> None:
        for stage in self.stages:
            getattr(stage, "close", lambda: None)()


class _Reading(_Measured):
    """The stage that opens shards and those after it, measured against the shards' size."""

    def __init__(self, stages: list[Any], in_bytes: bool) -> None:
        super().__init__(stages)
        self._in_bytes = in_bytes
        self.assigned = Ratio()  # how many workers have started, and the size of their shards

    def __call__(self, items: Iterable[Any]) -> Iterator[Any]:
        shards = list(items)  # this worker's, however they were split
        sizes = [size_of(_path_of(shard)) if self._in_bytes else 1 for shard in shards]
        self.assigned.record(1, sum(sizes))
        stream = None
        given, recorded = 0, 0.0  # items that are not recorded yet, and the position that is

        def each_shard() -> Iterator[Any]:
            nonlocal given, recorded
            for shard, size in zip(shards, sizes, strict=True):
                yield shard
                self.ratio.record(given, size - recorded)
                given, recorded = 0, 0

        def opened() -> Iterator[Any]:
            nonlocal stream
            for source in _through(self.stages[:1], each_shard()):
                stream = source.get("stream") if self._in_bytes else None
                yield source

        for item in _through(self.stages[1:], opened()):
            given += 1
            if stream is not None and hasattr(stream, "tell") and not stream.closed:
                position = stream.tell()
                self.ratio.record(given, position - recorded)
                given, recorded = 0, position
            yield item


def _with_separate_opener(stage: Any) -> list[Any]:
    """`tarfile_to_samples` is three stages in one, which hides the open file."""
    if _name_of(stage) != "tarfile_samples" or getattr(stage, "args", None):
        return [stage]
    tar, part = sys.modules["webdataset.tariterators"], sys.modules["webdataset.filters"]
    options = getattr(stage, "kw", {})
    handler = {name: value for name, value in options.items() if name == "handler"}
    return [
        part.FilterFunction(tar.url_opener, **handler),
        part.FilterFunction(tar.tar_file_expander, **options),
        part.FilterFunction(tar.group_by_keys, **handler),
    ]


def _is_buffer(stage: Any) -> bool:
    return _name_of(stage) in ("_shuffle", "detshuffle") or isinstance(stage, _Measured)


def _measured(stages: list[Any]) -> list[Any]:
    result: list[Any] = []
    for is_buffer, group in itertools.groupby(stages, _is_buffer):
        some = list(group)
        result += some if is_buffer else [_Measured(some)]
    return result


def _with_reading(stages: list[Any]) -> list[Any]:
    if any(isinstance(stage, _Reading) for stage in stages):
        return stages
    shards = stages[0] if isinstance(stages[0], list) else getattr(stages[0], "urls", None)
    if shards is None or _name_of(stages[0]) not in ("SimpleShardList", "list"):
        raise UnknownLength(f"{_name_of(stages[0])} is no fixed list of shards")
    stages = [part for stage in stages for part in _with_separate_opener(stage)]
    openers = ("StreamingOpen", "FileCache", "url_opener", "cached_url_opener")
    start = next((index for index, stage in enumerate(stages) if _name_of(stage) in openers), None)
    if start is None:
        raise UnknownLength("none of its stages is known to open shards")
    reading = list(itertools.takewhile(lambda stage: not _is_buffer(stage), stages[start:]))
    in_bytes = are_sized([_path_of(shard) for shard in shards])
    return [*stages[:start], _Reading(reading, in_bytes), *stages[start + len(reading) :]]


def estimate(dataset: Any, workers: int, of_source: Callable[[Any], Estimate]) -> Estimate:
    """Puts the measuring stages into the pipeline. `of_source` is for a loader at its start."""
    if dataset.repetitions == sys.maxsize:  # with_epoch, which holds for each worker
        if dataset.nsamples <= 0:
            raise UnknownLength("it repeats without end")
        return lambda: float(dataset.nsamples * workers)
    stages = list(dataset.pipeline)
    if any(_name_of(stage) == "islice" for stage in stages):
        raise UnknownLength("it has a slice")

    if hasattr(stages[0], "dataset") or hasattr(stages[0], "pipeline"):
        first, start = of_source(stages[0]), 1
    else:
        stages = _with_reading(stages)
        start = 1 + [isinstance(stage, _Reading) for stage in stages].index(True)
        reading = stages[start - 1]
        reading.ratio.begin_pass()
        reading.assigned.begin_pass()

        def first() -> float | None:
            started, size = reading.assigned.sums()
            size_of_all = size * workers / started if started >= workers else None
            return reading.ratio.times(size_of_all)  # type: ignore[no-any-return]

    dataset.pipeline = stages[:start] + _measured(stages[start:])
    ratios = [stage.ratio for stage in dataset.pipeline[start:] if isinstance(stage, _Measured)]
    for ratio in ratios:
        ratio.begin_pass()

    def length() -> float | None:
        items = first()
        for ratio in ratios:
            items = ratio.times(items)
        if items is None or dataset.repetitions == 1:
            return items
        most = dataset.nsamples * workers if dataset.nsamples > 0 else sys.maxsize
        return float(min(items * dataset.repetitions, most))

    return length
