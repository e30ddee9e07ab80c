"""rankbar's numbers and alerts in real TensorBoard, W&B and MLflow, and a NaN loss."""

import json
import struct
import textwrap

import pytest
from harness import eventually
from helpers import torchrun
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from wandb.proto.wandb_internal_pb2 import Record

# Rank 1's loss is NaN at step 30. The steps before it are slow enough for an ETA.
PACE = """
import os, sys, time, torch
def pace(step, rank, loss):
    time.sleep(0.2 if step < 30 else 0)
    while step == 35 and not os.path.exists("go"): time.sleep(0.02)
    return loss * float("nan") if (step, rank) == (30, 1) else loss
"""
TRANSFORMERS = """
import transformers
class Model(torch.nn.Linear):
    def forward(self, x):
        loss = super().forward(x).square().mean()
        return {"loss": pace(trainer.state.global_step + 1, options.process_index, loss)}
options = transformers.TrainingArguments("model", use_cpu=True, logging_steps=1, max_steps=40,
                                         report_to=["tensorboard", "wandb", "mlflow"])
trainer = transformers.Trainer(Model(4, 1), options, train_dataset=[{"x": torch.ones(4)}] * 999)
trainer.train()
"""
LIGHTNING = """
import lightning
from lightning.pytorch import loggers
class Model(lightning.LightningModule):
    def __init__(self): super().__init__(); self.linear = torch.nn.Linear(4, 1)
    def configure_optimizers(self): return torch.optim.SGD(self.parameters())
    def training_step(self, batch):
        self.log("own", 1.0)
        return pace(self.global_step + 1, self.global_rank, self.linear(batch).square().mean())
each = [loggers.TensorBoardLogger("."), loggers.WandbLogger(), loggers.MLFlowLogger()]
trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_steps=40,
                            logger=each, log_every_n_steps=1, enable_checkpointing=False)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(999, 4)))
"""


def in_tensorboard(folder):
    [path] = folder.rglob("events.out.tfevents.*")
    events = EventAccumulator(str(path)).Reload()
    texts = [
        event.tensor_proto for tag in events.Tags()["tensors"] for event in events.Tensors(tag)
    ]
    return events.Tags()["scalars"], str([text.string_val for text in texts])


def records_in(log):
    """W&B's file has the format of LevelDB's log: blocks of 32 KiB, and records in pieces."""
    place, record = 7, b""
    while place + 7 <= len(log):
        _, length, kind = struct.unpack_from("<IHB", log, place)
        record += log[place + 7 : place + 7 + length]
        place += 7 + length
        place += -place % 32768 if -place % 32768 < 7 else 0
        if kind in (1, 4):  # a whole record, or its last piece
            yield Record.FromString(record)
            record = b""


def in_wandb(folder):
    [path] = folder.glob("wandb/offline-run-*/*.wandb")
    names, texts = [], []
    for record in records_in(path.read_bytes()):
        names += [item.key or "/".join(item.nested_key) for item in record.history.item]
        texts += [json.loads(item.value_json) for item in record.summary.update]
    return names, str(texts)


def in_mlflow(folder):
    [metrics] = folder.glob("mlruns/*/*/metrics")
    names = [str(path.relative_to(metrics)) for path in metrics.rglob("*")]
    return names, (metrics.parent / "tags/rankbar/alerts").read_text()


@pytest.mark.parametrize("trainer", ["transformers", "lightning"])
def test_numbers_and_a_nan_on_one_rank_reach_the_trainers_own_loggers(unedited, folder, trainer):
    job = unedited(
        PACE + (TRANSFORMERS if trainer == "transformers" else LIGHTNING),
        launcher=torchrun(2),
        HOME=folder,
        WANDB_MODE="offline",
        WANDB_ERROR_REPORTING="false",
        MLFLOW_TRACKING_URI=f"file:{folder}/mlruns",
        MLFLOW_ALLOW_FILE_STORE="true",
        MLFLOW_DISABLE_TELEMETRY="true",
    )
    alert = job.until_alert("diverged")
    assert alert["ranks"] == [1] and "after step 29" in alert["text"], alert
    # The trainer stands still, and so calls no logger.
    eventually(lambda: alert["text"] in in_tensorboard(folder)[1], job.describe)
    job.release()
    job.finish()
    for read in (in_tensorboard, in_wandb, in_mlflow):
        names, texts = read(folder)
        assert {"rankbar/eta_seconds", "rankbar/waiting_share"} <= set(names), read
        assert alert["text"] in texts, read
    assert not job.lines("from rankbar")


def test_metrics_name_the_slowest_rank_and_are_empty_on_other_ranks(python):
    program = """
        import torch, torch.distributed as dist
        dist.init_process_group("gloo")
        rank = dist.get_rank()
        for _ in rankbar.track(range(10_000), "train", work="lockstep", unit="steps"):
            time.sleep(0.06 if rank == 1 else 0.01)
            seen = rankbar.metrics()
            is_known = torch.tensor(int("rankbar/slowest_rank" in seen))
            dist.all_reduce(is_known)
            if is_known: break
        save(f"metrics.{rank}", seen)
    """
    job = python(textwrap.dedent(program), launcher=torchrun(2))
    job.finish()
    seen = job.read("metrics.0")
    assert (seen["rankbar/slowest_rank"], job.read("metrics.1")) == (1, {})
    assert 0 < seen["rankbar/waiting_share"] < 1 and 0 < seen["rankbar/train/steps_per_second"] < 20
    assert seen["rankbar/eta_low_seconds"] <= seen["rankbar/eta_seconds"]
