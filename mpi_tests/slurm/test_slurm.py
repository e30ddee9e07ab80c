"""The batch scripts of examples/slurm, on the cluster of scripts/rigs/slurm."""

import gzip
import os
import re

import pytest
from harness import RANKBAR, ROOT, eventually, lines_under
from manual import documented


def counts(status):
    return {bar["name"]: bar["count"] for bar in status["bars"]}


@pytest.mark.parametrize("script", ["srun.sbatch", "mpirun.sbatch"])
def test_an_mpi_job_on_four_nodes_logs_and_publishes_with_no_setting(login, script):
    job = login.submit(script, ROOT / "lib")
    status, lines = login.wait(job), lines_under(ROOT / "lib")
    assert (status["state"], status["ranks"], counts(status)) == ("done", 8, {"word count": lines})
    assert f"{lines}/{lines} lines" in login.logs() and not re.search("[\x1b\r]", login.logs())
    assert re.search(
        rf"^{job} .* done +word count +100%", login.run(RANKBAR, "status").stdout, re.M
    )


def test_pipes_under_srun_make_one_bar(login):
    for task in range(4):
        (login.folder / f"part-{task}").write_text("line\n" * 1000 * (task + 1))
    status = login.wait(login.submit("pipe.sbatch"))
    assert (status["state"], counts(status)) == ("done", {"compress": 10000, "gather": 4000})
    assert login.logs().count("compress: done, 100% 10000/10000 lines") == 1
    assert gzip.decompress((login.folder / "part-3.gz").read_bytes()) == b"line\n" * 4000


def test_the_manuals_pipe_is_watched_from_the_login_node(login):
    for name, command in {"produce": "seq 500", "consume": "wc -l"}.items():
        (login.folder / name).write_text(f"#!/bin/sh\nexec {command}\n")
        (login.folder / name).chmod(0o755)
    line = documented("rankbar pipe")
    job = login.run("sbatch", "--parsable", "-n", 2, "--wrap", line).stdout.strip()
    watched = login.run(*documented("watch --wait").replace("JOB", job).split())
    assert watched.returncode == 0 and "1000/1000 lines" in watched.stderr


def test_a_second_step_and_a_requeue_do_not_count_twice(login):
    pipe = "srun -n 4 sh -c 'seq {} | rankbar pipe --name same >/dev/null'"
    script = f"{pipe.format(100)}; {pipe.format('$((7 + ${SLURM_RESTART_COUNT:-0}))')}"
    job = login.run("sbatch", "--parsable", "-n", 4, "--wrap", script).stdout.strip()
    assert counts(login.wait(job)) == {"same": 28}
    login.requeue(job)
    assert counts(login.wait(job)) == {"same": 32}


def test_a_job_submitted_by_a_task_does_not_take_itself_for_one(login):
    submit = '[ $SLURM_PROCID != 0 ] || sbatch --parsable --wrap "seq 5 | rankbar pipe"'
    status = login.wait(login.run("srun", "-n", 2, "sh", "-c", submit).stdout.strip())
    assert (status["state"], status["ranks"]) == ("done", 1)


def test_an_array_shows_each_tasks_state_and_a_retry_counts_afresh(login):
    whole = gzip.compress(b"".join(b"%d\n" % (n * 7919 % 50000) for n in range(50000)))
    parts = [login.folder / f"part-{task}.gz" for task in range(8)]
    for task, part in enumerate(parts):
        if task in (4, 5):
            os.mkfifo(part)
        else:
            part.write_bytes(whole[: len(whole) // 2] if task == 3 else whole)
    feeds = [os.open(parts[task], os.O_RDWR) for task in (4, 5)]
    job = login.submit("array.sbatch", 50000)

    halfway = {"done": 3, "failed": 1, "stale": 0, "running": 2, "not_started": 2}
    status = login.until(
        job, lambda status: status["tasks"] == halfway and status["bars"][0]["ranks"] == 6
    )
    bar = status["bars"][0]
    assert 150000 < bar["count"] < 200000 and (bar["total"], bar["estimated"]) == (400000, True)
    assert "3 done, 1 failed, 2 running, 2 not started" in login.run(RANKBAR, "status", job).stdout
    assert login.until(f"{job}_3", lambda status: True)["state"] == "failed"

    for feed in feeds:
        with open(feed, "wb") as stream:
            stream.write(whole)
    assert login.until(job, lambda status: status["tasks"]["done"] == 7)["state"] == "failed"
    parts[3].write_bytes(whole)
    eventually(lambda: not login.run("squeue", "-h", "-j", job).stdout, login.logs)
    login.requeue(f"{job}_3")
    bar = login.until(job, lambda status: status["state"] == "done")["bars"][0]
    assert (bar["count"], bar["total"], bar["estimated"]) == (400000, 400000, False)


def test_too_short_a_limit_is_reported_early_and_the_work_is_saved_in_time(login):
    login.variables["RANKBAR_STOP_MARGIN"] = "40"
    job = login.submit("time_limit.sbatch")
    status = login.until(job, lambda status: status["alerts"])
    alert = status["alerts"][0]
    assert (alert["kind"], status["state"]) == ("time_limit", "running")
    reach, minutes = re.search(r"about (\d+)%.*--time=00:(\d\d):00", alert["text"]).groups()
    assert int(minutes) >= 4
    assert "not enough" in login.run(RANKBAR, "status", job).stdout

    assert login.run(RANKBAR, "watch", job).returncode == 1
    assert login.run(RANKBAR, "status", "--check", job).returncode == 4
    step = counts(login.wait(job))["solve"]
    assert f"saved at step {step} of 3600" in login.logs() and 0 < step < 3600
    assert int(reach) <= 100 * 20 / 180  # the margin leaves 20 s of the work's 180
    assert login.logs().count("rankbar: time_limit: ") == 1


def test_a_job_that_was_cancelled_says_so(login):
    endless = "srun -n 2 sh -c 'while echo; do sleep 0.1; done | rankbar pipe >/dev/null'"
    job = login.run("sbatch", "--parsable", "-n", 2, "--wrap", endless).stdout.strip()
    status = login.until(job, lambda status: status["elapsed"] > 4)
    assert (status["state"], status["time_left"]) == ("running", None)
    login.run("scancel", job)
    status = login.until(job, lambda status: status["state"] == "failed")
    assert (
        status["cause"] == "cancelled in SLURM"
        and status["cause"] in login.run(RANKBAR, "status").stdout
    )
    bar = status["bars"][0]
    assert (bar["state"], bar["rate"]) == ("stale", None) and bar["count"] > 0
    assert login.run(RANKBAR, "watch", job).returncode == 1
