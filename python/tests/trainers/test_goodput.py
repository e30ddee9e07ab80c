"""The report of a trainer that torchrun has restarted."""

import json

import pytest
from harness import rankbar
from helpers import torchrun

# The first attempt saves at step 30 and hangs at step 50.
PROGRAM = """
    import os, time, torch, torch.distributed as dist
    from tqdm import tqdm
    attempt, rank = int(os.environ["TORCHELASTIC_RESTART_COUNT"]), int(os.environ["RANK"])
    store = f"file://{os.getcwd()}/store.{attempt}"
    dist.init_process_group("gloo", store, rank=rank, world_size=2)
    def save_checkpoint(): time.sleep(1)
    class Slow(torch.utils.data.Dataset):
        def __getitem__(self, step): return time.sleep(0.03) or step
    first = 30 * attempt
    loader = torch.utils.data.DataLoader(Slow(), sampler=range(first, 80))
    for step in tqdm(loader, "train", initial=first, total=80, disable=rank != 0):
        time.sleep(600 if (attempt, rank, step) == (0, 1, 50) else 0.03)
        if (attempt, step) == (0, 29): save_checkpoint()
        dist.all_reduce(torch.ones(1))
"""


def test_a_hang_the_restart_and_the_steps_done_again_are_time_lost(unedited, folder):
    job = unedited(
        PROGRAM,
        launcher=torchrun(2, "--max-restarts", 1),
        RANKBAR_JOB="heal",
        RANKBAR_STALL_AFTER=3,
        RANKBAR_ABORT_AFTER=1,
        RANKBAR_HISTORY=folder / "history.jsonl",
    )
    assert job.finish()["state"] == "done"
    report = json.loads(rankbar("report", "--json", "heal", RANKBAR_DIR=folder / "shared").stdout)
    goodput = report["goodput"]
    parts = goodput["parts"]
    assert goodput["steps_redone"] == 20 and report["runs_left_out"] == 0
    assert sum(parts.values()) == pytest.approx(goodput["seconds"], abs=0.01)
    assert goodput["share"] == pytest.approx(parts["progress"] / goodput["seconds"], abs=0.01)
    assert parts["hangs"] >= 3
    assert all(
        parts[name] > 0 for name in ("start_up", "data", "checkpoints", "restarts", "redone")
    )
    assert any(alert["kind"] == "stalled" and alert["ranks"] == [1] for alert in report["alerts"])
    text = rankbar("report", "heal", RANKBAR_DIR=folder / "shared").stdout
    assert "lasting progress" in text and ", 20 steps" in text

    from_file = json.loads(rankbar("report", "--json", folder / "history.jsonl").stdout)
    assert from_file["goodput"]["parts"] == pytest.approx(parts, abs=0.01)
    assert from_file["time_to_ask"]["seconds"] == pytest.approx(report["time_to_ask"]["seconds"])
