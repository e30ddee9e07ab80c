"""Loops that run side by side under one name, and loops that are left early."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import brief

import rankbar


def now():
    return brief(rankbar.status())


def test_threads_that_track_one_name_are_summed(here):
    together = threading.Barrier(3, timeout=60)

    def work(_):
        for item in rankbar.track(range(30), "work"):
            if item == 5:
                together.wait()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert now() == {"work": (1, 90, 90, "done")}


def test_a_pass_that_threads_share_ends_with_the_last_of_them(here):
    def work():
        list(rankbar.track(range(30), "work"))

    with rankbar.Bar("work", total=10) as bar, ThreadPoolExecutor(1) as pool:
        bar.add(4)
        pool.submit(work).result(60)
        assert now() == {"work": (1, 34, 40, "running")}
        bar.add(6)
    assert now() == {"work": (1, 40, 40, "done")}


def test_asyncio_tasks_that_track_one_name_are_summed(here):
    async def work():
        for _ in rankbar.track(range(30), "work"):
            await asyncio.sleep(0)

    async def three():
        await asyncio.wait_for(asyncio.gather(work(), work(), work()), 60)

    asyncio.run(three())
    assert now() == {"work": (1, 90, 90, "done")}


@pytest.mark.parametrize("last", [9, 29])
def test_an_item_whose_body_ends_in_break_or_return_counts(here, last):
    def search():
        for item in rankbar.track(range(30), "return"):
            if item == last:
                return

    for item in rankbar.track(range(30), "break"):
        if item == last:
            break
    search()
    assert now() == dict.fromkeys(["break", "return"], (1, last + 1, 30, "done"))


def test_an_item_whose_body_raises_does_not_count(here):
    with pytest.raises(ZeroDivisionError):
        for item in rankbar.track(range(30), "work"):
            assert 1 / (29 - item)
    assert now() == {"work": (1, 29, 30, "failed")}
