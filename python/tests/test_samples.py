import collections
import dataclasses

import numpy as np
import pytest

from rankbar import _samples


class Untouchable:
    """Has a shape, and fails on all else that could read, move or copy it."""

    def __init__(self, *shape):
        self.shape = shape

    def __getattr__(self, name):
        pytest.fail(f"{name} was used")


@dataclasses.dataclass
class Pair:
    inputs: object
    targets: object = None


Named = collections.namedtuple("Named", "epoch source")


@pytest.mark.parametrize(
    "batch, expected",
    [
        (Untouchable(32, 7), 32),
        (np.zeros((0, 3)), 0),
        ([Untouchable(8, 3), Untouchable(8)], 8),
        ({"ids": Untouchable(4, 9), "text": list("abcd"), "split": "train", "step": 3}, 4),
        (Pair({"a": (Untouchable(5), Untouchable())}, object()), 5),
        (["one", "two", "three"], 3),
        ({"ids": Untouchable(4), "weights": Untouchable(10)}, None),
        (Named(3, "disk"), None),
        ("text", None),
        (Untouchable(), None),
        (object(), None),
        (None, None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_samples_are_counted_by_shape_alone_or_not_at_all(here, batch, expected):
    assert _samples.count(batch, None) == expected


def test_a_batch_that_holds_itself_ends(here):
    batch = [Untouchable(2)]
    batch += [batch] * 50
    assert _samples.count(batch, None) == 2


def test_the_users_function_wins_and_may_fail(here):
    assert _samples.count(Untouchable(3, 20), lambda batch: batch.shape[1]) == 20
    assert _samples.count([], lambda batch: batch[0]) is None
