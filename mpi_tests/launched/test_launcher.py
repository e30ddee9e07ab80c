"""What rankbar learns from the launcher under test, and from a scheduler around it."""

import os
import re
import signal

import pytest
from harness import (
    MPIEXEC,
    NO_MPI,
    TIMEOUT,
    bar,
    count,
    eventually,
    rankbar,
    status_of,
    wait_for,
)
from wrapped import STEPS, wrapped

pytestmark = pytest.mark.every_mpi

UNTIL_GO = "echo step $(($1 - 1)); echo step $1; until [ -e ../go ]; do sleep 0.1; done"


def waiting_at(step, ranks=3, *variables):
    """Only the ranks get the `variables`, since a launcher would believe them."""
    program = wrapped("sh", "-c", UNTIL_GO, "sh", step, options=STEPS)
    return [MPIEXEC, "-n", ranks, "env", *variables, *program]


def test_two_jobs_at_once_have_their_own_names_and_ranks(folder, start_beside):
    state = folder / "state"
    jobs = {step: start_beside(str(step), waiting_at(step), RANKBAR_DIR=state) for step in (5, 8)}
    for job in jobs.values():
        job.until(lambda status: status["bars"][0]["ranks"] == 3)
    (folder / "go").touch()
    for step, job in jobs.items():
        published = status_of(job.finish()["job"], state)
        assert (published["state"], published["ranks"], count(published)) == ("done", 3, step)


def test_a_frozen_rank_is_named(folder, launch):
    job = launch(3, [["from_environment"], bar(), wait_for(folder / "go"), ["close"]], NO_MPI)
    job.until(lambda status: status["bars"][0]["ranks"] == 3)
    os.kill(job.pid(2), signal.SIGSTOP)
    assert job.until_alert("silent")["ranks"] == [2]
    os.kill(job.pid(2), signal.SIGCONT)
    job.until_cleared("silent")
    job.release()
    assert job.finish()["state"] == "done"


def test_the_launchers_timeout_is_a_time_limit(start_beside):
    version = start_beside("version", [MPIEXEC, "--version"])
    version.wait()
    expected = 900 if "Intel" in version.out else 600 if "HYDRA" in version.out else None
    job = start_beside("job", waiting_at(2, 1), I_MPI_JOB_TIMEOUT=900, MPIEXEC_TIMEOUT=600)
    status = job.until(lambda status: True)
    left = status["time_left"]
    assert (
        left is None
        if expected is None
        else expected - TIMEOUT < left < expected - status["elapsed"]
    )


# These two schedulers cannot be installed, so their commands are doubles.
QSTAT = """Job Id: 81[3].pbs
    resources_used.cput = 09:00:00
    resources_used.walltime = 00:10:00
    Resource_List.soft_walltime = 00:20:00
    Resource_List.walltime = 100:00:00
"""


@pytest.mark.parametrize(
    "variable, name, call, answer, left",
    [
        ("PBS_JOBID", "81[3].pbs", "qstat -f 81[3].pbs", QSTAT, 359400),
        ("FLUX_JOB_ID", "ƒ2Jc9Hq3", "flux job timeleft", "1800\n", 1800),
    ],
    ids=["PBS", "Flux"],
)
def test_a_job_is_published_under_its_schedulers_id_with_its_limit(
    folder, start_beside, variable, name, call, answer, left
):
    program, arguments = call.split(" ", 1)
    (folder / program).write_text(f"#!/bin/sh\n[ \"$*\" = '{arguments}' ] && echo '{answer}'\n")
    (folder / program).chmod(0o755)
    given = {"HOME": folder, "PATH": f"{folder}:{os.environ['PATH']}"}
    job = start_beside("job", waiting_at(2, 2, f"{variable}={name}"), **given)
    assert left - TIMEOUT < job.until(lambda status: status["time_left"])["time_left"] <= left
    eventually(
        lambda: re.search("on 2 ranks", rankbar("status", name, HOME=folder).stdout), job.describe
    )
