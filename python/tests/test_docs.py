import sys

import pytest
from manual import PAGES, blocks, documented

BLOCKS = blocks("python", pages=[page for page in PAGES if page.name != "trainers.md"])


def check_it_runs(folder, python, code):
    (folder / "shown.py").write_text(code)
    job = python(folder / "shown.py")
    status = job.finish()
    if "lightning.Trainer(" not in code:  # which is made, but has no model to fit
        assert status["bars"]
    for bar in status["bars"]:
        assert bar["state"] == "done" and bar["count"] == bar["total"] > 0


@pytest.mark.parametrize("code", BLOCKS, ids=range(len(BLOCKS)))
def test_the_manuals_code_runs(folder, python, code):
    check_it_runs(folder, python, code)


def test_the_manuals_commands_plot_a_run(folder, start):
    (folder / "train.py").write_text(BLOCKS[0])
    lines = [documented("RANKBAR_HISTORY="), documented("rankbar.plot")]
    start(["sh", "-ec", "\n".join(lines).replace("python", sys.executable)]).finish()
    assert (folder / "run.png").read_bytes().startswith(b"\x89PNG")
