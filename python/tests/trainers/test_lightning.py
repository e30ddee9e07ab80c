import pickle

import lightning
import pytest
import torch
from helpers import EXAMPLES, bars, brief, samples
from lightning_trainer import Regression, loader
from packaging.version import Version

import rankbar
from rankbar.lightning import ProgressBar

pytestmark = pytest.mark.filterwarnings("ignore")
QUIET = {"logger": False, "enable_checkpointing": False, "enable_model_summary": False}


def trainer(*callbacks, **options):
    return lightning.Trainer(accelerator="cpu", callbacks=list(callbacks), **QUIET | options)


def now():
    return brief(rankbar.status())


def test_the_example_takes_the_place_of_the_default_bar_on_two_ranks(python):
    job = python(EXAMPLES / "lightning_trainer.py")
    status = job.finish()
    assert brief(status) == {
        "sanity check": (1, 4, 4, "done"),
        "epochs": (1, 3, 3, "done"),
        "train": (3, 200, 200, "done"),
        "validation": (3, 20, 20, "done"),
    }
    assert (status["state"], status["ranks"], samples(status, "train")) == ("done", 2, 12_800)
    assert "Epoch" not in job.out + job.err


@pytest.mark.parametrize(("interval", "expected"), [(5, [(5, 3)]), (1.0, [])])
def test_the_eta_is_told_of_the_validations_within_an_epoch(here, monkeypatch, interval, expected):
    plans = []
    monkeypatch.setattr("rankbar.lightning.plan_evaluations", lambda _, *plan: plans.append(plan))
    options = {"limit_train_batches": 20, "limit_val_batches": 3, "val_check_interval": interval}
    trainer(ProgressBar(), max_epochs=1, **options).fit(Regression(), loader(2000), loader(2000))
    assert plans == expected


def test_custom_batches_are_counted_by_the_users_function(python):
    job = python(EXAMPLES / "custom_batches.py")
    status = job.finish()
    assert (samples(status, "train"), samples(status, "validation")) == (2000, 200)
    assert not job.lines("not counted")


def test_two_ranks_convert_no_tensor_unless_asked_and_compile_as_without_the_bar(python):
    job = python(
        f"""
        import lightning, threading, torch, rankbar.lightning
        from lightning_trainer import Regression, loader
        from custom_batches import Embedding
        conversions = []
        class Counting(torch.Tensor):
            @classmethod
            def __torch_function__(cls, function, types, args=(), kwargs=None):
                if function.__name__ in {{"item", "tolist", "numpy", "cpu", "__float__", "__int__",
                                         "__index__", "__bool__", "__format__", "__repr__"}}:
                    conversions.append(threading.current_thread().name)
                return super().__torch_function__(function, types, args, kwargs or {{}})
        class Model(Regression):
            def training_step(self, batch):
                time.sleep(0.02)
                loss = self.loss(batch).as_subclass(Counting)
                self.log("loss", loss)
                self.log("other", loss)
                return loss
        def fit(model, data, *callbacks, **options):
            conversions.clear()
            lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=1, **{QUIET},
                              callbacks=list(callbacks), enable_progress_bar=bool(callbacks)
                              ).fit(model, data)
            return list(conversions)
        def compiled(*callbacks):
            torch._dynamo.reset()
            torch._dynamo.utils.counters.clear()
            fit(torch.compile(Regression(), backend="eager"), loader(640), *callbacks)
            counters = torch._dynamo.utils.counters
            return {{kind: dict(counters[kind]) for kind in ("frames", "graph_break")}}
        Bar = rankbar.lightning.ProgressBar
        seen = {{"asked": fit(Model(), loader(64 * 250), Bar(metrics=["loss"]))}}
        seen["gauges"] = rankbar.status()["bars"][0]["gauges"]
        if torch.distributed.get_rank() == 0:
            print("asking ends", file=sys.stderr, flush=True)
        seen["unasked"] = fit(Model(), loader(640), Bar())
        seen["compiled"] = [compiled(), compiled(Bar(metrics=["loss"]))]
        fit(Embedding(), None, Bar())
        save(f"seen.{{torch.distributed.get_rank()}}", seen)
        """,
        RANKBAR_LOG_INTERVAL=1.5,
    )
    job.wait(timeout=300)  # five fits and two compilations on each rank
    job.finish()
    first, second = job.read("seen.0"), job.read("seen.1")
    shown = job.err.partition("asking ends")[0].count("rankbar: train")
    assert 1 <= len(first["asked"]) <= shown + 1 and set(first["asked"]) == {"MainThread"}
    assert list(first["gauges"]) == ["loss"] and job.lines(", loss ")
    assert first["unasked"] == second["unasked"] == second["asked"] == []
    for without, with_bar in (first["compiled"], second["compiled"]):
        assert without == with_bar and without["frames"]["ok"] > 0
    [warning] = job.lines("not counted")
    assert "type Batch" in warning and "batch_size=" in warning


@pytest.mark.parametrize(
    "options, expected",
    [
        ({"max_epochs": 2, "accumulate_grad_batches": 4}, {"epochs": (1, 2), "train": (2, 10)}),
        ({"max_steps": 13}, {"steps": (1, 13), "train": (2, 3)}),
        ({"max_steps": 5, "accumulate_grad_batches": 4}, {"steps": (1, 5), "train": (2, 8)}),
        ({"max_steps": 6, "accumulate_grad_batches": 4}, {"steps": (1, 6), "train": (2, 10)}),
        ({"max_steps": 13, "max_epochs": 9}, {"steps": (1, 13), "train": (2, 3)}),
        ({"max_steps": 99, "max_epochs": 2}, {"epochs": (1, 2), "train": (2, 10)}),
        ({"max_epochs": 1, "limit_train_batches": 0.5}, {"train": (1, 5)}),
    ],
    ids=str,
)
def test_every_bar_ends_at_its_total(here, options, expected):
    trainer(ProgressBar(), **options).fit(Regression(), loader(320))
    assert now() == {name: (number, n, n, "done") for name, (number, n) in expected.items()}


def test_validation_within_an_epoch_on_two_loaders_leaves_the_training_pass_whole(here):
    class Model(Regression):
        def validation_step(self, batch, batch_idx, dataloader_idx):
            pass

    fit = trainer(ProgressBar(), max_epochs=1, val_check_interval=5).fit
    fit(Model(), loader(320), [loader(96), loader(32)])
    assert now() == {
        "sanity check": (1, 3, 3, "done"),
        "train": (1, 10, 10, "done"),
        "validation": (2, 4, 4, "done"),
    }


@pytest.mark.parametrize("saved_at, first", [(14, (2, 5, 10)), (20, (3, 1, 10))])
def test_a_resume_goes_on_where_the_checkpoint_was(here, folder, saved_at, first):
    if Version(lightning.__version__) < Version("2.4"):  # which runs the last batch again
        first = {14: (2, 4, 10), 20: (2, 10, 10)}[saved_at]
    seen = []

    class Looking(lightning.Callback):
        def on_train_batch_end(self, trainer, _module, _outputs, _batch, batch_idx):
            seen.append(now())
            assert seen[-1]["train"][:2] == (trainer.current_epoch + 1, batch_idx + 1)

    saving = lightning.pytorch.callbacks.ModelCheckpoint(
        folder, "saved", every_n_train_steps=saved_at
    )
    options = {"enable_checkpointing": True, "enable_progress_bar": False, "max_steps": 25}
    trainer(saving, **options).fit(Regression(), loader(320))
    resumed = trainer(ProgressBar(), Looking(), max_epochs=4)
    resumed.fit(Regression(), loader(320), ckpt_path=folder / "saved.ckpt")
    assert (seen[0]["train"][:3], seen[0]["epochs"][1]) == (first, first[0] - 1)
    assert now() == {"epochs": (1, 4, 4, "done"), "train": (4, 10, 10, "done")}


def test_a_stream_is_opened_as_often_as_without_the_bar_and_its_length_is_learned(here):
    class Stream(torch.utils.data.IterableDataset):
        opened = 0

        def __iter__(self):
            self.opened += 1
            return iter(loader(192))

    class Model(Regression):
        def train_dataloader(self):
            calls.append("train")
            return torch.utils.data.DataLoader(stream, batch_size=None)

        def on_train_batch_start(self, *_):
            totals.append(bars(rankbar.status()).get("train", {}).get("total"))

    opened = []
    for callbacks in ([], [ProgressBar()]):
        stream, calls, totals = Stream(), [], []
        run = trainer(*callbacks, max_epochs=2, enable_progress_bar=bool(callbacks))
        run.validate(Model(), loader(64), verbose=False)
        assert calls == []
        run.fit(Model(), val_dataloaders=loader(64))
        opened.append((stream.opened, calls))
    assert opened[0] == opened[1] and totals == [None] * 6 + [6] * 6


def test_the_bar_pickles_in_the_middle_of_a_fit_and_an_error_fails_it(here):
    class Pickling(lightning.Callback):
        def on_train_batch_end(self, running, *_):
            if running.global_step == 3:
                self.copy = pickle.loads(pickle.dumps(running.progress_bar_callback))
                raise OSError

    Pickling.__reduce__ = lambda self: (lightning.Callback, ())
    pickling = Pickling()
    with pytest.raises(OSError):
        trainer(ProgressBar(), pickling, max_epochs=1).fit(Regression(), loader(320))
    assert now() == {"train": (1, 3, 10, "failed")}
    trainer(pickling.copy, max_epochs=1).fit(Regression(), loader(64))
    assert now() == {"train": (2, 2, 2, "done")}


def test_testing_and_predicting_are_counted(here):
    class Model(Regression):
        test_step = predict_step = Regression.validation_step

    trainer(ProgressBar()).test(Model(), loader(100), verbose=False)
    trainer(ProgressBar()).predict(Model(), loader(33))
    assert now() == {"test": (1, 4, 4, "done"), "predict": (1, 2, 2, "done")}
    assert samples(rankbar.status(), "test") == 100
