"""should_stop under torch, and the trainers' stop_in_time."""

import sys
import textwrap
import time

import lightning
import pytest
import torch
from harness import agreed_step
from helpers import bars, brief, torchrun
from ignite.engine import Engine, Events
from lightning_trainer import Regression, loader
from test_stopping import LOOP

import rankbar
import rankbar.ignite
import rankbar.lightning

pytestmark = pytest.mark.filterwarnings("ignore")
QUIET = {"accelerator": "cpu", "logger": False, "enable_model_summary": False}


def test_ranks_agree_through_torchs_store(python):
    start = """
    import torch.distributed as dist
    dist.init_process_group("gloo")
    rank, barrier = dist.get_rank(), dist.barrier
    """
    job = python(start + LOOP, launcher=torchrun(3), RANKBAR_DIR="/dev/null/none")
    assert agreed_step(job, 3) == bars(job.status)["train"]["count"] >= 50


@pytest.mark.parametrize("resume_from", ["hpc", "last"])
def test_lightning_stops_all_ranks_with_a_checkpoint_and_resumes_from_it(
    python, folder, resume_from
):
    program = f"""
        import lightning, rankbar.lightning
        from lightning_trainer import Regression, loader
        resumes = len(sys.argv) > 1
        steps = []
        class Model(Regression):
            def training_step(self, batch):
                steps.append(self.global_step)
                time.sleep(0 if resumes else 0.03)
                if self.global_rank == 1 and len(steps) == 5 and not resumes: rankbar.request_stop()
                return self.loss(batch)
        callbacks = [rankbar.lightning.ProgressBar(stop_in_time=True)]
        if "{resume_from}" == "last":
            callbacks.append(lightning.pytorch.callbacks.ModelCheckpoint(".", save_last=True))
        trainer = lightning.Trainer(devices=2, strategy="ddp", min_epochs=2, max_epochs=2,
                                    accumulate_grad_batches=2, callbacks=callbacks, **{QUIET})
        trainer.fit(Model(), loader(64 * 300), ckpt_path="{resume_from}" if resumes else None)
        save(f"stop.{{trainer.global_rank}}", trainer.global_step)
        save(f"steps.{{trainer.global_rank}}", steps)
        """
    job = python(program)
    step = agreed_step(job, 2)
    assert 3 <= step < 150 and brief(job.status)["epochs"] == (1, 0, 2, "stopped")
    first = job.read("steps.0")

    job = python(program, "resume")
    assert job.finish()["state"] == "done"
    assert first + job.read("steps.0") == [number // 2 for number in range(600)]


@pytest.mark.parametrize("max_epochs", [None, 5000])
def test_max_time_bounds_the_eta_and_raises_no_time_limit_alert(folder, max_epochs):
    rankbar.join(display="off", time_limit=600)
    seen = []

    class Model(Regression):
        def training_step(self, batch):
            time.sleep(0.02)
            seen.append(rankbar.status())
            return self.loss(batch)

    options = QUIET | {"max_epochs": max_epochs, "enable_checkpointing": False}
    callbacks = [rankbar.lightning.ProgressBar()]
    lightning.Trainer(max_time={"seconds": 6}, callbacks=callbacks, **options).fit(
        Model(), loader(3200)
    )
    rankbar.close()
    middle = seen[len(seen) // 2]
    eta = bars(middle)["epochs"]["eta"]
    assert eta < 6 <= middle["elapsed"] + eta  # the timer started after the job did
    assert not any(status["alerts"] for status in seen) and rankbar.status()["state"] == "done"


def test_ignite_stops_all_ranks_and_runs_the_checkpoint_handler(python, folder):
    program = """
        import torch.distributed as dist, rankbar.ignite
        from ignite.engine import Engine, Events
        from ignite.handlers import Checkpoint
        dist.init_process_group("gloo")
        def step(engine, batch):
            time.sleep(0.01)
            dist.barrier()
            if dist.get_rank() == 1 and engine.state.iteration == 20: rankbar.request_stop()
        trainer = Engine(step)
        rankbar.ignite.ProgressBar(stop_in_time=True).attach(trainer)
        checkpoint = Checkpoint({"trainer": trainer}, "saved")
        trainer.add_event_handler(Events.ITERATION_COMPLETED(every=10**6), checkpoint)
        trainer.run([[1]] * 50, max_epochs=1000)
        save(f"stop.{dist.get_rank()}", trainer.state.iteration)
        """
    step = agreed_step(python(program, launcher=torchrun(2)), 2)
    [saved] = (folder / "saved").iterdir()
    assert torch.load(saved)["iteration"] == step >= 20


@pytest.mark.parametrize(("at", "state"), [(10, "stopped"), (20, "done")])
def test_ignite_completes_an_epoch_whose_last_step_is_the_stop(here, at, state):
    engine = Engine(lambda engine, batch: engine.state.iteration == at and rankbar.request_stop())
    rankbar.ignite.ProgressBar("steps", stop_in_time=True).attach(engine)
    completed = []
    engine.add_event_handler(
        Events.EPOCH_COMPLETED, lambda: completed.append(engine.state.iteration)
    )
    engine.run([[1]] * 10, max_epochs=2)
    rankbar.close()
    assert (completed[-1], engine.state.iteration, rankbar.status()["state"]) == (at, at, state)


UNEDITED = {
    "transformers": """
        import transformers
        class Model(torch.nn.Linear):
            def forward(self, x):
                take(trainer.state.global_step)
                return {"loss": super().forward(x).sum()}
        options = transformers.TrainingArguments("model", use_cpu=True, max_steps=300, report_to=[])
        trainer = transformers.Trainer(Model(1, 1), options, train_dataset=[{"x": [1.0]}] * 64)
        trainer.train(resume_from_checkpoint=resumes)
    """,
    "lightning": f"""
        import lightning
        class Model(lightning.LightningModule):
            def __init__(self): super().__init__(); self.linear = torch.nn.Linear(1, 1)
            def configure_optimizers(self): return torch.optim.SGD(self.parameters())
            def training_step(self, x): return take(self.global_step) or self.linear(x).sum()
        trainer = lightning.Trainer(devices=2, strategy="ddp", max_steps=300, **{QUIET})
        loader = torch.utils.data.DataLoader(torch.ones(999, 1))
        trainer.fit(Model(), loader, ckpt_path="hpc" if resumes else None)
    """,
}


@pytest.mark.parametrize("trainer", UNEDITED)
def test_an_unedited_trainer_saves_before_the_limit_and_resumes(start, folder, trainer):
    begin = """
        import os, sys, time, torch
        resumes = len(sys.argv) > 1
        def take(step):
            time.sleep(0 if resumes else 0.2)
            if os.environ.get("LOCAL_RANK", "0") == "0": print(step, file=open("steps", "a"))
    """
    (folder / "train.py").write_text(textwrap.dedent(begin) + textwrap.dedent(UNEDITED[trainer]))
    command = [sys.executable, "-m", "rankbar", "--stop-in-time", "train.py"]
    variables = {"RANKBAR_DIR": folder / "shared"}
    limit = {"RANKBAR_TIME_LIMIT": 3600, "RANKBAR_STOP_MARGIN": 3595}
    assert start(command, **variables, **limit).finish()["state"] == "stopped"
    assert 0 < len((folder / "steps").read_text().split()) < 300
    assert start([*command, "resume"], **variables).finish()["state"] == "done"
    assert (folder / "steps").read_text().split() == [str(step) for step in range(300)]
