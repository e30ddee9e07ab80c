import gc
import pickle
import weakref

import pytest
import torch
from helpers import EXAMPLES, bars, brief, samples, torchrun
from transformers import TrainerCallback
from transformers_trainer import make_trainer, texts

import rankbar
from rankbar.transformers import ProgressBar

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def trainer(here, folder):
    def make(bar=None, *arguments, **options):
        made = make_trainer(*arguments, **{"output_dir": folder, "eval_strategy": "no"} | options)
        (bar or ProgressBar()).attach(made)
        return made

    return make


def at_step(step, action):
    class Callback(TrainerCallback):
        def on_step_end(self, args, state, control, **rest):
            if state.global_step == step:
                action()

    return Callback()


def train_bar():
    return bars(rankbar.status())["train"]


def test_the_example_takes_the_place_of_the_default_bar_on_two_ranks(python):
    job = python(EXAMPLES / "transformers_trainer.py", launcher=torchrun(2))
    status = job.finish()
    assert brief(status) == {"train": (1, 100, 100, "done"), "evaluation": (2, 4, 4, "done")}
    assert (samples(status, "train"), samples(status, "evaluation")) == (1600, 64)
    assert bars(status)["train"]["counters"]["tokens"]["count"] == 1600 * 16
    assert "%|" not in job.err and job.out.count("'loss'") == 5


def test_two_ranks_stop_at_one_step_with_a_checkpoint_and_resume_from_it(python, folder):
    stopping = python(
        """
        import rankbar.transformers, transformers, transformers_trainer
        class Asking(transformers.TrainerCallback):
            def on_step_end(self, args, state, control, **rest):
                time.sleep(0.05)
                if (args.process_index, state.global_step) == (1, 5): rankbar.request_stop()
        trainer = transformers_trainer.make_trainer(max_steps=5000)
        trainer.add_callback(Asking())
        rankbar.transformers.ProgressBar(stop_in_time=True).attach(trainer)
        save(f"steps{trainer.args.process_index}", trainer.train().global_step)
        """,
        launcher=torchrun(2),
    )
    status = stopping.finish()
    step = bars(status)["train"]["count"]
    assert (status["state"], bars(status)["train"]["state"]) == ("stopped", "stopped")
    assert [(folder / f"steps{rank}").read_text() for rank in range(2)] == [str(step)] * 2
    assert [path.name for path in (folder / "output").glob("check*")] == [f"checkpoint-{step}"]


def test_a_resumed_run_counts_no_skipped_batch(trainer, folder):
    first = trainer(
        ProgressBar(stop_in_time=True), save_strategy="steps", save_steps=30, max_steps=35
    )
    first.train()
    trainer(max_steps=50).train(resume_from_checkpoint=str(folder / "checkpoint-30"))
    bar = train_bar()
    assert (bar["count"], bar["total"], round(bar["rate"] * bar["elapsed"])) == (50, 50, 20)
    assert bar["counters"]["samples"]["count"] == 20 * 8


def test_an_iterable_dataset_is_counted_over_its_epochs(trainer):
    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(texts(40))

    trainer(None, Stream(), max_steps=12).train()
    assert brief(rankbar.status()) == {"train": (1, 12, 12, "done")}
    assert train_bar()["counters"]["samples"]["count"] == 96


def test_the_trainers_own_token_count_is_used_where_it_is_on(trainer):
    made = trainer(max_steps=3, include_num_input_tokens_seen=True)
    made.train()
    assert train_bar()["counters"]["tokens"]["count"] == made.state.num_input_tokens_seen == 384


@pytest.mark.parametrize("logging_steps", [1, 29, 30])
def test_the_last_loss_is_that_of_the_steps_since_the_log_before(trainer, logging_steps):
    each_step = trainer(max_steps=30, logging_steps=1)
    each_step.train()
    losses = [log["loss"] for log in each_step.state.log_history if "loss" in log]
    trainer(max_steps=30, logging_steps=logging_steps).train()
    expected = sum(losses) / 30 if logging_steps == 30 else losses[-1]
    assert train_bar()["gauges"]["loss"] == pytest.approx(expected, abs=1e-3)


def test_the_bar_reads_no_tensor_but_each_loss_that_is_on_the_cpu(here, folder):
    class Reads(torch.overrides.TorchFunctionMode):
        number = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            names = ("item", "tolist", "numpy", "cpu", "__float__", "__int__", "__bool__")
            self.number += getattr(function, "__name__", "") in names
            return function(*args, **kwargs or {})

    reads = []
    for bar in (None, ProgressBar(stop_in_time=True)):
        made = make_trainer(output_dir=folder, max_steps=25)
        if bar:
            bar.attach(made)
        with Reads() as mode:
            made.train()
        reads.append(mode.number)
    assert reads[1] - 25 * made.args.gradient_accumulation_steps == reads[0] > 0


def test_an_error_fails_the_bar_and_attaching_twice_counts_once(trainer):
    made = trainer(max_steps=10)
    ProgressBar().attach(made)
    made.add_callback(at_step(4, lambda: 1 / 0))
    with pytest.raises(ZeroDivisionError):
        made.train()
    assert brief(rankbar.status()) == {"train": (1, 4, 10, "failed")}
    assert train_bar()["counters"]["samples"]["count"] == 32


def test_prediction_has_a_bar_and_the_callback_works_unattached(here, folder):
    made = make_trainer(output_dir=folder)
    made.add_callback(pickle.loads(pickle.dumps(ProgressBar())))
    made.predict(texts(20))
    assert brief(rankbar.status()) == {"evaluation": (1, 3, 3, "done")}


def test_the_accelerate_example_counts_each_step_once_and_all_samples(python):
    status = python(EXAMPLES / "accelerate_loop.py", launcher=torchrun(2)).finish()
    assert brief(status) == {"train": (1, 200, 200, "done")} and samples(status, "train") == 6400


def test_the_eta_is_told_of_the_evaluations_that_are_to_come(trainer, monkeypatch):
    plans = []
    monkeypatch.setattr(
        "rankbar.transformers.plan_evaluations", lambda _, *plan: plans.append(plan)
    )
    made = trainer(max_steps=4, eval_strategy="steps", eval_steps=2)
    made.train()
    assert plans == [(2, len(made.get_eval_dataloader()), made.args.gradient_accumulation_steps)]


def test_the_trainer_can_be_freed_and_patched_as_without_the_bar(here, folder, monkeypatch):
    made = make_trainer(output_dir=folder, max_steps=3)
    ProgressBar().attach(made)
    calls, original = [], type(made).training_step
    monkeypatch.setattr(
        type(made), "training_step", lambda *given: calls.append(1) or original(*given)
    )
    made.train()
    assert len(calls) == 3 * made.args.gradient_accumulation_steps
    assert train_bar()["counters"]["samples"]["count"] > 0
    gc.disable()
    try:
        reference = weakref.ref(made)
        del made
        assert reference() is None
    finally:
        gc.enable()
