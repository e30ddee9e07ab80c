import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from consumers import install
from harness import BUILD, MPIEXEC, MULTIPLE, Job, kill_tree, write_script
from window import Window


@pytest.fixture
def folder():
    """With a short path, since launchers put sockets in it."""
    path = Path(tempfile.mkdtemp(prefix="rb"))
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def start(folder):
    """Starts commands, and ends those that outlast the test."""
    jobs = []

    def start_one(command, **variables):
        jobs.append(Job(folder, command, **variables))
        return jobs[-1]

    yield start_one
    for job in jobs:
        job.stop()


@pytest.fixture
def start_beside(folder):
    """As `start`, for more commands at once: each gets the subfolder `name`.

    `command` is a list, or a function of that folder.
    """
    jobs = []

    def start_one(name, command, **variables):
        own = folder / name
        own.mkdir()
        jobs.append(Job(own, command(own) if callable(command) else command, **variables))
        return jobs[-1]

    yield start_one
    for job in jobs:
        job.stop()


@pytest.fixture
def launch(folder, start):
    """Runs a script under mpirun. `shell` is run by each rank, and ends in the puppet's command."""

    def launch_one(ranks, steps, level=MULTIPLE, shell=None, rig=(), **variables):
        command = write_script(folder, ranks, steps, level)
        if shell:
            rank = "RANK_HERE=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"
            command = ["sh", "-c", f'{rank}; {shell} "$@"', "sh", *command]
        return start([*rig, MPIEXEC, "-n", ranks, *command], **variables)

    return launch_one


@pytest.fixture
def window(folder):
    opened = Window(folder)
    yield opened
    kill_tree(opened.fact("pid"))


@pytest.fixture
def namespaces():
    """The test rigs need root. In CI, lacking it fails the test rather than skipping it."""
    probe = subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True)
    if probe.returncode != 0:
        reason = "needs root, to make private namespaces"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def is_mpich():
    return b"HYDRA" in subprocess.run([MPIEXEC, "--version"], capture_output=True).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """This build, installed and then moved."""
    return install(BUILD, tmp_path_factory.mktemp("installed") / "prefix")
