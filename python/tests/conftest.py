import os
import sys
import textwrap

import pytest
from harness import BUILD, ROOT, Job

# For this process and for all that it starts.
sys.path[:0] = PATHS = [str(BUILD / "python"), str(ROOT / "examples/python")]
os.environ |= {
    "PYTHONPATH": os.pathsep.join([*PATHS, str(ROOT / "python/tests/startup")]),
    "PYTHONDONTWRITEBYTECODE": "1",
    "OMP_NUM_THREADS": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "JAX_PLATFORMS": "cpu",
    "HF_HOME": str(BUILD / "python/tests/huggingface"),
    "HF_HUB_OFFLINE": "1",
}

PRELUDE = """\
import json, os, sys, time, rankbar
def wait_for(name):
    while not os.path.exists(name): time.sleep(0.02)
def save(name, value):
    with open(f".{name}", "w") as file: json.dump(value, file)
    os.rename(f".{name}", name)
"""


@pytest.fixture
def script(folder):
    """Writes a program, which has `rankbar`, `wait_for(file)` and `save(file, value)`."""

    def write(code, name="main.py"):
        (folder / name).write_text(PRELUDE + textwrap.dedent(code))
        return folder / name

    return write


@pytest.fixture
def python(folder, script, start):
    """Starts a program, given as text or as a path. Its shared directory is `folder`/shared."""

    def start_one(program, *arguments, launcher=(), **variables):
        path = script(program) if isinstance(program, str) else program
        variables = {"RANKBAR_DIR": folder / "shared"} | variables
        return start([sys.executable, *launcher, path, *arguments], **variables)

    return start_one


@pytest.fixture
def several(folder):
    """Starts commands that run side by side in `folder`, each with its output in one of its own."""
    jobs = []

    def start_one(*arguments, **variables):
        own = folder / str(len(jobs))
        own.mkdir()
        command = ["env", "-C", folder, sys.executable, *arguments]
        jobs.append(Job(own, command, **{"RANKBAR_DIR": folder / "shared"} | variables))
        return jobs[-1]

    yield start_one
    for job in jobs:
        job.stop()


@pytest.fixture
def here():
    """A quiet job of one in this process."""
    import rankbar

    rankbar.join(display="off")
    yield
    rankbar.close()
