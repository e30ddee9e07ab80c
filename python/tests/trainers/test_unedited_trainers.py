"""`python -m rankbar` on trainers and libraries that do not know of rankbar."""

import pytest
from helpers import bars, brief, samples, torchrun


def test_pandas_is_shown_and_tqdm_draws_nothing(unedited):
    job = unedited("""
        import pandas, tqdm
        tqdm.tqdm.pandas(desc="pandas")
        pandas.Series(range(6)).progress_apply(str)
    """)
    assert brief(job.finish()) == {"pandas": (1, 6, 6, "done")}
    assert job.err.splitlines() == job.lines()


def test_disabled_bars_count_on_other_ranks_and_a_bar_for_each_file_takes_few_names(unedited):
    job = unedited(
        """
        import os, random, tqdm
        rank = int(os.environ["RANK"])
        for number in range(2500):
            word = "".join(random.choices("abcdef", k=12))
            for desc in (f"data/{word}.json", word):
                with tqdm.tqdm(total=1, desc=desc) as bar: bar.update()
        list(tqdm.trange(10, desc="loop", disable=rank != 0))
        with tqdm.tqdm(total=10, desc="by hand", disable=rank != 0) as bar: bar.update(10)
        """,
        launcher=torchrun(2),
    )
    seen = brief(job.finish())
    assert seen["loop"] == seen["by hand"] == (1, 20, 20, "done")
    assert len(seen) <= 2 + 1 + 2 * 8 and not job.lines("not counted")


def test_datasets_map_and_the_transformers_trainer_under_torchrun(unedited):
    job = unedited(
        """
        import datasets, transformers
        rows = datasets.Dataset.from_dict({"start": list(range(160))})
        def text(row): return dict.fromkeys(["input_ids", "labels"], [row["start"] % 50] * 8)
        rows = rows.map(text, remove_columns="start").filter(bool, num_proc=2)
        config = transformers.GPT2Config(vocab_size=50, n_embd=16, n_layer=1, n_head=2)
        options = transformers.TrainingArguments("model", use_cpu=True, logging_steps=1,
                                                 report_to=[], save_strategy="no")
        model = transformers.GPT2LMHeadModel(config)
        trainer = transformers.Trainer(model, options, train_dataset=rows)
        trainer.train()
        if options.process_index == 0: print("last", trainer.state.log_history[-2]["loss"])
        """,
        launcher=torchrun(2),
    )
    status = job.finish()
    assert brief(status) == {
        "Map": (1, 320, 320, "done"),
        "Filter (num_proc=2)": (1, 320, 320, "done"),
        "train": (1, 30, 30, "done"),
    }
    assert samples(status, "train") == 480 and "%|" not in job.err
    last = float(job.out.split()[-1])
    assert bars(status)["train"]["gauges"]["loss"] == pytest.approx(last)


def test_lightning_starts_its_other_ranks_through_rankbar(unedited):
    job = unedited("""
        import lightning, torch
        class Model(lightning.LightningModule):
            def __init__(self): super().__init__(); self.linear = torch.nn.Linear(1, 1)
            def configure_optimizers(self): return torch.optim.SGD(self.parameters())
            def training_step(self, batch, index):
                self.log("loss", float(index), prog_bar=True)
                return self.linear(batch).sum()
        trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=1,
                                    logger=False, enable_checkpointing=False)
        trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(80, 1), batch_size=2))
    """)
    status = job.finish()
    assert (status["ranks"], brief(status)) == (2, {"train": (1, 20, 20, "done")})
    assert (samples(status, "train"), bars(status)["train"]["gauges"]) == (80, {"loss": 19})
    assert "Epoch" not in job.out + job.err


LIGHTNING_MODEL = """
import torch, lightning as L
from lightning.pytorch.callbacks import TQDMProgressBar
class Model(L.LightningModule):
    def __init__(self): super().__init__(); self.layer = torch.nn.Linear(2, 1)
    def training_step(self, batch, index):
        if bar := self.trainer.progress_bar_callback: bar.train_progress_bar.set_description("own")
        return self.layer(batch).mean()
    def configure_optimizers(self): return torch.optim.SGD(self.parameters(), lr=0.01)
def fit(**options):
    trainer = L.Trainer(max_epochs=1, logger=False, enable_checkpointing=False,
                        enable_model_summary=False, **options)
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(4, 2)))
    return trainer
"""


def test_lightning_keeps_its_callbacks_and_never_sees_an_error_of_ours(unedited):
    job = unedited(
        LIGHTNING_MODEL
        + """
own = TQDMProgressBar()
assert fit(callbacks=[own]).progress_bar_callback is own
assert fit(enable_progress_bar=False).progress_bar_callback is None
import rankbar.lightning
rankbar.lightning._finite = None
assert fit(enable_progress_bar=False).global_step == 4
"""
    )
    assert [(bar["name"], bar["pass"]) for bar in job.finish()["bars"]] == [("train", 2)]
    assert job.lines("no longer shown")


def test_a_bar_before_the_process_group_does_not_end_the_job(unedited):
    job = unedited("""
        import torch.distributed, tqdm
        list(tqdm.trange(3, desc="prepare"))
        torch.distributed.init_process_group("gloo", "tcp://127.0.0.1:0", rank=0, world_size=1)
        list(tqdm.trange(5, desc="train"))
    """)
    job.finish()
    assert [len(job.lines(text)) for text in ("prepare: done", "train: done", "job done")] == [
        1
    ] * 3


def test_a_compiled_function_that_counts_and_marks_a_phase_stays_one_graph(python):
    job = python("""
        import torch
        bar = rankbar.Bar("steps")
        samples = bar.counter("samples")
        @torch.compile(backend="eager", fullgraph=True)
        def step(batch):
            with rankbar.phase("forward"):
                bar.add(), bar.add(2), samples.add(batch.shape[0])
                return batch * 2
        for size in range(2, 22): step(torch.ones(size))
        bar.add(5)
    """)
    [bar] = job.finish()["bars"]
    assert (bar["count"], bar["counters"]["samples"]["count"]) == (65, sum(range(2, 22)))
