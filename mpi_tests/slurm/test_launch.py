"""Steps and jobs whose variables do not tell the whole truth."""

import json

from harness import RANKBAR, TIMEOUT, eventually

UNTIL_GO = "(seq 5; until [ -e go ]; do sleep 0.1; done) | rankbar pipe >/dev/null"


def test_the_parts_of_a_heterogeneous_step_are_one_job(login):
    part = ["sh", "-c", "seq 10 | rankbar pipe >/dev/null"]
    done = login.run("srun", "-n", 2, *part, ":", "-n", 1, *part)
    assert done.returncode == 0 and done.stderr.count("done") == 2, done.stderr
    assert "30/30 lines" in done.stderr and "on 3 ranks" in done.stderr


def test_a_steps_own_limit_counts_if_it_ends_first(login):
    limits = {"--time=2": 120, "--time=20": 600, "": 600}
    jobs = {
        option: login.wrap(f"srun {option} sh -c '{UNTIL_GO}'", "--time=10") for option in limits
    }
    for option, job in jobs.items():
        left = login.until(job, lambda status: status["time_left"])["time_left"]
        assert limits[option] - TIMEOUT < left <= limits[option], option
    (login.folder / "go").touch()
    assert [login.wait(job)["state"] for job in jobs.values()] == ["done"] * 3


def test_a_job_that_a_task_has_submitted_is_not_taken_for_the_task(login):
    (login.folder / "later.sh").write_text(f"#!/bin/sh\n{UNTIL_GO}\n")
    submit = "[ $SLURM_ARRAY_TASK_ID = 1 ] || sbatch --parsable --time=30 later.sh >later"
    array = login.wrap(f"seq 3 | rankbar pipe >/dev/null; {submit}", "--array=0-1", "--time=5")
    path = login.folder / "later"
    later = eventually(lambda: path.exists() and path.read_text().strip(), login.logs)
    assert 1700 < login.until(later, lambda status: status["job"] == later)["time_left"] <= 1800
    login.until(array, lambda status: status["state"] == "done")
    whole = json.loads(login.run(RANKBAR, "status", array, "--json").stdout)
    assert (whole["state"], whole["bars"][0]["count"]) == ("done", 6)
    (login.folder / "go").touch()
    eventually(lambda: not login.run("squeue", "-h", "-j", later).stdout, login.logs)
