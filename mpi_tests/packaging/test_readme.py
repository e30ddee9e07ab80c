"""The README's commands, run as they are printed, with an installed rankbar on the PATH."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, environment
from manual import blocks

LINES = "".join(blocks("sh", pages=[ROOT / "README.md"])).splitlines()

# These compile all of rankbar, or run all of the tests. test_wheel.py has pip build and install it.
SET_UP = ("pip install ", "scripts/demo ", "scripts/test ")

# For each of the others: a part that only it has, and what it must print.
PRINTS = {
    "-- lmp": r"lammps: done, 100% 100/100 steps",
    "-- ./solver": r"solver: done, 100% 5000/5000 steps",
    "torchrun": r"train: done, 100% 40/40 it",
    "hello.cpp": r"simulate: done, 100% 600/600 events",
    "# all your jobs": r"(?m)^1234 .* done +lammps +100%",
    "status 1234": r"1234: job done after .* on 2 ranks",
    "status log.lammps": r"lammps: done, 100% 100/100 steps",
}


@pytest.fixture
def shell(folder, start, prefix):
    """Runs a line in a folder with the files that the README takes a user to have."""
    melt = Path("/usr/share/lammps/examples/melt/in.melt").read_text()
    (folder / "in.melt").write_text(re.sub(r"(?m)^run.*", "run 100", melt))
    (folder / "solver").write_text("#!/bin/sh\nseq -f 'step %g' 5000\n")
    (folder / "solver").chmod(0o755)
    (folder / "train.py").write_text("import tqdm\nlist(tqdm.tqdm(range(20), 'train'))\n")
    (folder / "examples").symlink_to(ROOT / "examples")
    # Debian's LAMMPS is built with Open MPI, which need not be the machine's default.
    (folder / "bin").mkdir()
    for name in ("mpirun", "mpicxx"):
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {name}.openmpi "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    (folder / "bin/torchrun").symlink_to(shutil.which("torchrun", path=Path(sys.executable).parent))
    path = os.pathsep.join(map(str, [folder / "bin", prefix / "bin", environment()["PATH"]]))
    home = {"HOME": folder, "XDG_STATE_HOME": folder / "state"}

    def run(line, **variables):
        job = start(["sh", "-c", line], PATH=path, PYTHONPATH=BUILD / "python", **home, **variables)
        assert job.wait() == 0, f"{line}\n{job.describe()}"
        return job.out + job.err

    return run


def test_the_readmes_commands_print_what_they_promise(shell):
    left = [line for line in LINES if not line.startswith(SET_UP)]
    for part, expected in PRINTS.items():  # LAMMPS comes first, and is then the job to ask about
        (line,) = [line for line in left if part in line]
        left.remove(line)
        printed = shell(line, **({"RANKBAR_JOB": 1234} if part == "-- lmp" else {}))
        assert re.search(expected, printed), f"{line}\n{printed}"
    assert not left, "add these to PRINTS"


def test_its_two_commands_for_a_fresh_machine_are_there_and_ci_runs_the_second():
    demo, test = [line.split()[0] for line in LINES if line.startswith("scripts/")]
    assert os.access(ROOT / demo, os.X_OK)
    assert re.search(rf"^{test} \|\|", (ROOT / ".ci/run").read_text(), re.M)
