"""Trains a tiny language model with the Hugging Face Trainer, and resumes it if it was stopped.

torchrun --nproc-per-node 2 transformers_trainer.py
"""

from pathlib import Path
from typing import Any

import torch
import transformers

import rankbar.transformers


def texts(number: int) -> list[dict[str, torch.Tensor]]:
    starts = torch.randint(50, (number, 1), generator=torch.Generator().manual_seed(0))
    return [{"input_ids": row, "labels": row} for row in (starts + torch.arange(16)) % 50]


def make_trainer(data: Any = None, **given: Any) -> Any:
    transformers.set_seed(0)
    config = transformers.GPT2Config.from_dict(
        {"vocab_size": 50, "n_positions": 16, "n_embd": 16, "n_layer": 1, "n_head": 2}
        | {"bos_token_id": 0, "eos_token_id": 0}
    )
    options: dict[str, Any] = {
        "output_dir": "output",
        "use_cpu": not torch.cuda.is_available(),
        "report_to": [],
        "per_device_train_batch_size": 4,
        "gradient_accumulation_steps": 2,
        "num_train_epochs": 2,
        "learning_rate": 0.01,
        "logging_steps": 20,
        "eval_strategy": "epoch",
        "save_strategy": "no",
    }
    return transformers.Trainer(
        model=transformers.GPT2LMHeadModel(config),
        args=transformers.TrainingArguments(**options | given),
        train_dataset=texts(800) if data is None else data,
        eval_dataset=texts(64),
    )


if __name__ == "__main__":
    trainer = make_trainer()
    rankbar.transformers.ProgressBar(stop_in_time=True).attach(trainer)
    trainer.train(resume_from_checkpoint=any(Path("output").glob("checkpoint-*")))
