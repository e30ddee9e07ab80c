"""Stopping in time, requeueing and aborting, on a real SLURM."""

import itertools
import json
import re
import time

import pytest
from harness import PROGRAMS, RANKBAR, eventually


def test_a_job_that_needs_several_allocations_does_every_step_once(login):
    login.variables["RANKBAR_STOP_MARGIN"] = "44"  # of a minute, which leaves at most 320 steps
    job = login.submit("requeue.sbatch", 450)

    def outcomes():
        return re.findall(r"rankbar: job (stopped|done)", login.logs())

    for attempt in itertools.count(1):
        if eventually(lambda: outcomes()[attempt - 1 :], login.logs) == ["done"]:  # noqa: B023
            break
        eventually(lambda: "PD" in login.run("squeue", "-h", "-j", job).stdout, login.logs)
        report = login.run(RANKBAR, "status", "--check", job)
        assert report.returncode == 4
        assert re.search(rf"attempt {attempt}, \S+ in all; needs about \d+ more", report.stdout)
        time.sleep(2)  # nodes refuse a job that starts in the second in which it last ended
        assert login.run("scontrol", "update", f"job={job}", "StartTime=now").returncode == 0
    status = login.wait(job)
    assert (status["state"], status["attempts"]["count"]) == ("done", attempt) and attempt > 1

    saved = [int(step) for step in re.findall(r"saved at step (\d+) of 450", login.logs())]
    assert len(saved) == attempt and saved == sorted(set(saved)) and saved[-1] == 450
    # Each attempt counts from where the one before saved, so its count says what it has done.
    counted = re.findall(r"rankbar: solve: (?:stopped at \d+%,|done, 100%) (\d+)/450", login.logs())
    assert [int(count) for count in counted] == saved
    assert "JobState=COMPLETED" in login.run("scontrol", "show", "job", job).stdout

    goodput = json.loads(login.run(RANKBAR, "report", "--json", job).stdout)["goodput"]
    parts = goodput["parts"]
    assert sum(filter(None, parts.values())) == pytest.approx(goodput["seconds"], abs=0.01)
    assert (goodput["steps_redone"], parts["redone"], parts["hangs"]) == (0, 0, 0)
    assert parts["progress"] > status["elapsed"] and goodput["queued"] > 0


def test_one_command_stops_every_running_task_of_an_array(login):
    solve = "srun --mpi=pmix checkpoint state.$SLURM_ARRAY_TASK_ID 100000"
    job = login.wrap(solve, "--array=1-2", "--ntasks=2")
    for task in (1, 2):
        login.until(f"{job}_{task}", lambda status: status["bars"][0]["count"] > 5)
    asked = login.run(RANKBAR, "stop", job)
    assert (asked.returncode, asked.stderr) == (0, "")
    status = login.wait(job)
    saved = [int(step) for step in re.findall(r"saved at step (\d+) of", login.logs())]
    assert (status["state"], len(saved), status["bars"][0]["count"]) == ("stopped", 2, sum(saved))
    assert "2 stopped" in login.run(RANKBAR, "status", job).stdout
    assert login.run(RANKBAR, "status", "--check", job).returncode == 4


@pytest.mark.parametrize("wrapper", ["", "rankbar run --"])
def test_a_hung_step_ends_with_code_124(login, wrapper):
    login.variables |= {"RANKBAR_STALL_AFTER": "2", "RANKBAR_ABORT_AFTER": "1"}
    program = f"{wrapper} {PROGRAMS}/stuck receive 0"
    job = login.wrap(f"srun --mpi=pmix {program}; echo code $?", "-N", 3)
    assert login.wait(job)["state"] == "failed"
    assert "code 124\n" in login.logs() and "MPI_Recv < main" in login.logs(), login.logs()


def test_a_step_without_mpi_ends_though_one_task_is_frozen(login):
    login.variables["RANKBAR_ABORT_AFTER"] = "1"
    freeze = (
        "if [ $SLURM_PROCID = 1 ]; then (until [ -e go ]; do sleep 0.1; done; kill -STOP $$) & fi"
    )
    count = "exec rankbar pipe < <(while echo; do sleep 0.1; done) >/dev/null"
    job = login.wrap(f"srun bash -c '{freeze}; {count}'; echo code $?", "-N", 2)
    login.until(job, lambda status: status["bars"][0]["ranks"] == 2)
    (login.folder / "go").touch()
    assert login.wait(job)["exit_code"] == 124
    assert "code 124\n" in login.logs(), login.logs()
