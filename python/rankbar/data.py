"""An ETA in the first epoch over a WebDataset or a Hugging Face stream."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from rankbar import _job, _length_of_datasets, _length_of_webdataset
from rankbar._bar import Bar, Tracked, Work, call_site, length_of, options_of
from rankbar._length import Estimate, UnknownLength

__all__ = ["track"]

_T = TypeVar("_T")

_SECONDS_BETWEEN_ESTIMATES = 0.05


def _is_a(value: object, package: str, name: str) -> bool:
    """Imports nothing."""
    classes = type(value).__mro__
    return any(cls.__name__ == name and cls.__module__.startswith(package) for cls in classes)


def _scaled(estimate: Estimate, factor: float, extra: float = 0) -> Estimate:
    return lambda: None if (items := estimate()) is None else items * factor + extra


def _estimate_of(source: Any, workers: int = 1) -> Estimate:
    if _is_a(source, "webdataset", "DataPipeline"):
        return _length_of_webdataset.estimate(source, workers, _estimate_of)
    if _is_a(source, "datasets", "IterableDataset"):
        return _length_of_datasets.estimate(source)
    if _is_a(source, "accelerate", "IterableDatasetShard"):  # each rank reads all, and keeps a part
        return _scaled(_estimate_of(source.dataset, workers), 1 / source.num_processes)
    if _is_a(source, "accelerate", "DataLoaderAdapter"):
        # A dispatcher reads on rank 0 alone, and hands the batches out.
        hands_out = _is_a(source, "accelerate", "DataLoaderDispatcher") and not source.split_batches
        ranks = source.state.num_processes if hands_out else 1
        return _scaled(_estimate_of(source.base_dataloader), 1 / ranks)
    if _is_a(source, "torch", "DataLoader"):
        workers, size = max(1, source.num_workers), source.batch_size or 1
        # Each worker ends with a batch that is half full, on average.
        last_batches = workers * (1 - 1 / size) * (-0.5 if source.drop_last else 0.5)
        return _scaled(_estimate_of(source.dataset, workers), 1 / size, last_batches)
    raise UnknownLength(f"a {type(source).__name__} is no WebDataset or Hugging Face stream")


class _Stream(Tracked[_T]):
    """Its source is the estimated number of items, and each item covers one of them."""

    initial = 0

    def _items_for(self, bar: Bar) -> Iterable[_T]:
        done, self.initial = self.initial, 0
        try:
            return self._covering(bar, _estimate_of(self._iterable), done)
        except Exception as error:  # another version of a library may be laid out otherwise
            job = _job.current().native
            if job.rank == 0 and length_of(self._iterable) is None:
                reason = str(error) if isinstance(error, UnknownLength) else repr(error)
                job.warn("stream", f'the length of "{bar.name}" is unknown: {reason}; give total=')
            return self._iterable

    def _covering(self, bar: Bar, estimate: Estimate, done: int) -> Iterator[_T]:
        length, due = None, 0.0
        bar.cover(done)
        for item in self._iterable:
            if time.monotonic() >= due or (length is not None and done + 1 >= length):
                due = time.monotonic() + _SECONDS_BETWEEN_ESTIMATES
                if (length := estimate()) is not None:
                    # The stream has not ended, so the bar must not reach its end with this item.
                    length = max(length, done + 1.5)
                    bar._set_source(length)
            yield item
            done += 1
            bar.cover(1)
        bar._set_source(done)


def track(
    loader: Iterable[_T],
    name: str | None = None,
    *,
    work: Work = "shard",
    total: float | None = None,
    source: float | None = None,
    initial: float | None = None,
    unit: str = "it",
    pass_: int | None = None,
) -> Tracked[_T]:
    """As `rankbar.track`, for a stream or a loader over one. It estimates the number of items."""
    name = call_site() if name is None else name
    first = options_of(work, total, source, initial, unit, pass_)
    options = [first, options_of(work, total, source, None, unit, None)]
    if total is not None or source is not None or work == "queue":
        return Tracked(loader, name, options)
    stream = _Stream(loader, name, options)
    stream.initial = max(0, int(initial or 0))
    return stream
