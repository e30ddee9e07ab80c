import os
import subprocess
import sys
import textwrap

import pytest
from harness import BUILD, MPIEXEC, PUPPET, ROOT, Job
from released import RELEASES, examples_of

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


@pytest.fixture
def unedited(folder, start):
    """Starts a program that does not know of rankbar with `python -m rankbar`."""

    def run(code, *arguments, launcher=(), **variables):
        (folder / "train.py").write_text(textwrap.dedent(code))
        command = [sys.executable, *launcher, "-m", "rankbar", "train.py", *arguments]
        return start(command, RANKBAR_DIR=folder / "shared", **variables)

    return run


@pytest.fixture(scope="module")
def released_examples(tmp_path_factory):
    return examples_of(RELEASES[-1], tmp_path_factory) / "python"


@pytest.fixture
def mpirun(folder, script, start, is_mpich):
    """With the MPI library that this build's own programs link."""
    linked = subprocess.check_output(["ldd", PUPPET], text=True).split()
    library = next(word for word in linked if "/libmpi.so" in word or "/libmpich.so" in word)
    # mpi4py's wheel asks for MPICH under a name that Debian does not give it.
    (folder / ("libmpi.so.12" if is_mpich else "libmpi.so.40")).symlink_to(library)
    variables = {"MPI4PY_LIBMPI": library, "LD_LIBRARY_PATH": folder}

    def start_one(ranks, program, *options, wrapper=()):
        path = script(program) if isinstance(program, str) else program
        return start([MPIEXEC, "-n", ranks, *wrapper, sys.executable, *options, path], **variables)

    return start_one
