import sys

import pytest
from manual import blocks, documented

BLOCKS = blocks("python")


@pytest.mark.parametrize("code", BLOCKS, ids=range(len(BLOCKS)))
def test_the_manuals_code_runs(folder, python, code):
    (folder / "shown.py").write_text(code)
    job = python(folder / "shown.py")
    status = job.finish()
    if "lightning.Trainer(" not in code:  # which is made, but has no model to fit
        assert status["bars"]
    for bar in status["bars"]:
        assert bar["state"] == "done" and bar["count"] == bar["total"] > 0


def test_the_manuals_commands_plot_a_run(folder, start):
    (folder / "train.py").write_text(BLOCKS[0])
    lines = [documented("RANKBAR_HISTORY="), documented("rankbar.plot")]
    start(["sh", "-ec", "\n".join(lines).replace("python", sys.executable)]).finish()
    assert (folder / "run.png").read_bytes().startswith(b"\x89PNG")
