"""Reads the Parquet files of a folder as a stream, and resumes where an earlier run stopped.

python stateful_loader.py FOLDER
"""

import sys
import time
from pathlib import Path

import datasets  # type: ignore[import-untyped]
import torch
from torchdata.stateful_dataloader import StatefulDataLoader  # type: ignore[import-untyped]

import rankbar
import rankbar.data

files = sorted(map(str, Path(sys.argv[1]).glob("*.parquet")))
stream = datasets.load_dataset("parquet", data_files=files, split="train", streaming=True)
loader = StatefulDataLoader(stream, batch_size=32, num_workers=2)

checkpoint, done = Path("loader.pt"), 0
if checkpoint.exists():
    done, state = torch.load(checkpoint)
    loader.load_state_dict(state)

batches = rankbar.data.track(loader, "epoch", initial=done, unit="batches")
for _batch in batches:
    time.sleep(0.01)  # in place of a training step
    done += 1
    if batches.should_stop():
        torch.save((done, loader.state_dict()), checkpoint)
        break
else:
    checkpoint.unlink(missing_ok=True)
