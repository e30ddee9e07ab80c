import time

import pytest
import torch
from helpers import EXAMPLES, bars, brief, samples, torchrun
from ignite.engine import Engine, Events

import rankbar
from rankbar.ignite import ProgressBar


def engine(step=lambda engine, batch: None, name="steps", **options):
    made = Engine(step)
    ProgressBar(name, **options).attach(made)
    return made


def now():
    return brief(rankbar.status())


class Stream:
    def __init__(self, batches):
        self.batches = batches

    def __iter__(self):
        return (torch.zeros(32, 2) for _ in range(self.batches))


def test_the_example_shows_the_steps_of_one_rank_and_the_samples_of_all(python):
    job = python(EXAMPLES / "ignite_trainer.py", launcher=torchrun(2))
    status = job.finish()
    assert brief(status) == {"epochs": (1, 2, 2, "done"), "steps": (2, 300, 300, "done")}
    assert samples(status, "steps") == 2 * 300 * 32 and job.lines("samples/s")
    steps = bars(status)["steps"]
    assert steps["counters"]["samples"]["rate"] == pytest.approx(2 * 32 * steps["rate"])


def test_the_length_is_learned_from_the_first_epoch(here):
    seen = []
    engine(lambda *_: seen.append(now()["steps"][2])).run(Stream(3), max_epochs=2)
    assert seen == [None] * 3 + [3] * 3
    assert now() == {"epochs": (1, 2, 2, "done"), "steps": (2, 3, 3, "done")}


@pytest.mark.parametrize("options", [{"source": 3200}, {"source": 1e6, "cover": lambda _: 1e4}])
def test_a_source_gives_the_first_epoch_an_estimated_length(here, options):
    seen = []

    def step(running, batch):
        time.sleep(0.002)
        seen.append(rankbar.status()["bars"][0])

    engine(step, **options).run(Stream(100))
    assert (seen[60]["total"], seen[60]["estimated"]) == (pytest.approx(100, rel=0.02), True)


def test_a_resume_goes_on_within_its_epoch(here):
    seen = []
    resumed = engine(lambda *_: seen.append(now()))
    resumed.load_state_dict({"iteration": 14, "epoch_length": 10, "max_epochs": 3})
    resumed.run(Stream(99))
    assert (seen[0]["steps"][:3], seen[0]["epochs"][1]) == ((2, 4, 10), 1)
    assert now() == {"epochs": (1, 3, 3, "done"), "steps": (3, 10, 10, "done")}


def test_an_evaluator_has_a_bar_of_its_own_and_terminate_ends_the_bars(here):
    trainer, evaluator = engine(name="train"), engine(name="check", work="shard")
    trainer.add_event_handler(Events.ITERATION_COMPLETED(every=2), lambda: evaluator.run([[1]] * 3))
    trainer.add_event_handler(Events.ITERATION_COMPLETED(once=7), lambda: trainer.terminate())
    trainer.run([[1]] * 5, max_epochs=4)
    assert now() == {
        "train epochs": (1, 1, 4, "done"),
        "train": (2, 2, 5, "done"),
        "check": (3, 3, 3, "done"),
    }


def test_engines_with_no_name_stay_apart_and_errors_are_not_swallowed(here):
    first, second = engine(name=None), engine(lambda *_: 1 / 0, name=None)
    first.run([[1]] * 2)
    with pytest.raises(ZeroDivisionError):
        second.run([[1]] * 2)
    assert [bar[:2] for bar in now().values()] == [(1, 2), (1, 0)]


def test_an_epoch_may_be_cut_short(here):
    trainer = engine()
    trainer.add_event_handler(Events.ITERATION_COMPLETED(once=3), lambda: trainer.terminate_epoch())
    trainer.run([[1]] * 5, max_epochs=2)
    assert now() == {"epochs": (1, 2, 2, "done"), "steps": (2, 5, 5, "done")}


def test_a_run_that_goes_on_after_terminate_starts_a_whole_epoch(here):
    trainer = engine()
    trainer.add_event_handler(Events.ITERATION_COMPLETED(once=7), lambda: trainer.terminate())
    for _ in range(2):
        trainer.run([[1]] * 10, max_epochs=2)
    assert trainer.state.iteration == 17 and now()["steps"] == (2, 10, 10, "done")
