"""`python -m rankbar` on programs that do not know of rankbar."""

import sys
import textwrap

import pytest
from helpers import bars, brief, samples, torchrun


@pytest.fixture
def unedited(folder, start):
    def run(code, *arguments, launcher=(), **variables):
        (folder / "train.py").write_text(textwrap.dedent(code))
        command = [sys.executable, *launcher, "-m", "rankbar", "train.py", *arguments]
        return start(command, RANKBAR_DIR=folder / "shared", **variables)

    return run


def test_the_script_runs_as_it_would_without(unedited, folder):
    (folder / "beside.py").write_text("")
    code = """
        import beside, pickle, sys
        class Own: pass
        print(__name__, sys.argv[1:], pickle.loads(pickle.dumps(Own)) is Own, "tqdm" in sys.modules)
        sys.exit(7)
    """
    job = unedited(code, "-m", "--", "--help", "train.py")
    assert (job.wait(), job.out) == (7, "__main__ ['-m', '--', '--help', 'train.py'] True False\n")


def test_a_module_runs_and_a_missing_script_is_named(start, folder):
    (folder / "job.py").write_text("import tqdm; list(tqdm.trange(3, desc='work'))")
    status = start([sys.executable, "-m", "rankbar", "-m", "job"]).finish()
    assert brief(status) == {"work": (1, 3, 3, "done")}
    missing = start([sys.executable, "-m", "rankbar", "nowhere.py"])
    assert missing.wait() == 2 and "there is no script 'nowhere.py'" in missing.err


def test_each_of_tqdms_own_ways_is_shown_and_tqdm_draws_nothing(unedited):
    job = unedited("""
        import asyncio, pandas, tqdm, tqdm.asyncio, tqdm.auto, tqdm.contrib, tqdm.contrib.concurrent
        assert tqdm.tqdm.__module__ == "tqdm.std"
        assert list(tqdm.auto.tqdm("abc", "auto", disable=None)) == list("abc")
        list(tqdm.contrib.tenumerate("abcd", desc="contrib"))
        tqdm.contrib.concurrent.thread_map(str, range(5), desc="threads")
        tqdm.tqdm.pandas(desc="pandas")
        pandas.Series(range(6)).progress_apply(str)
        async def gather():
            await tqdm.asyncio.tqdm.gather(*map(asyncio.sleep, [0] * 7), desc="async")
        asyncio.run(gather())
        class Own(tqdm.tqdm):
            def update_to(self, n, total): self.total = total; self.update(n - self.n)
        with Own(desc="subclass", initial=1, postfix=[{"a": 1}]) as bar:
            bar.update_to(8, 8)
        with tqdm.tqdm(total=20, desc="set", mininterval=100) as bar:
            bar.update(3), bar.reset(9)
            bar.n = 9
        for item in (bar := tqdm.trange(50, desc="loss", mininterval=0)):
            bar.set_postfix(loss=item, mode="a")
        assert bar.n == 50
        for item in tqdm.trange(50, desc="left"):
            if item == 10: break
        tqdm.tqdm.write("written")
    """)
    status = job.finish()
    whole = {
        "auto": 3,
        "contrib": 4,
        "threads": 5,
        "pandas": 6,
        "async": 7,
        "subclass": 8,
        "loss": 50,
    }
    assert brief(status) == {name: (1, n, n, "done") for name, n in whole.items()} | {
        "set": (2, 9, 9, "done"),
        "left": (1, 10, 50, "done"),
    }
    assert "loss 49" in job.lines("loss [mode=a]: done")[0]
    assert job.out == "written\n" and job.err.splitlines() == job.lines()


def test_an_error_fails_the_bar_and_the_job(unedited):
    job = unedited("import tqdm\nfor item in tqdm.trange(9, desc='work'): 1 / (4 - item)")
    assert job.wait() == 1 and "ZeroDivisionError" in job.err
    assert (job.status["state"], brief(job.status)) == ("failed", {"work": (1, 4, 9, "failed")})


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


def test_with_rankbar_disabled_tqdm_draws_as_ever(unedited):
    job = unedited("import tqdm; list(tqdm.trange(3))", RANKBAR_DISABLE=1)
    assert job.wait() == 0 and "100%|" in job.err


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
