"""`rankbar stacks` on a torchrun job that knows nothing of rankbar."""

import re
import sys

from harness import eventually
from helpers import torchrun
from outside_python import stacks_once_still

PROGRAM = """\
import os, sys, torch, torch.distributed as dist
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
def read_shard(): os.read(os.pipe()[0], 1)
for step, batch in enumerate(torch.utils.data.DataLoader(torch.ones(99, 4), num_workers=1)):
    print("step", step, flush=True)
    if step == 9 and dist.get_rank() == 1: read_shard()
    model(batch).sum().backward()
"""


def test_the_rank_that_hangs_is_named_with_its_python_frames(folder, start):
    (folder / "train.py").write_text(PROGRAM)
    job = start([sys.executable, *torchrun(3), "train.py"])
    eventually(lambda: job.out.count("9") == 3, job.describe)
    stuck, waiting, verdict = stacks_once_still(job)
    assert stuck == "1 rank   1    read < read_shard (train.py:4) < <module> (train.py:7)"
    assert re.fullmatch(r"2 ranks  0,2  c10d::\S+ < .* < <module> \(train.py:8\)", waiting)
    assert re.search(r"Rank 1 .* is outside the collectives; the other 2 wait in backward", verdict)
