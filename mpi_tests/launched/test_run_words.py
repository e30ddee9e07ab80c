"""What `rankbar run` and `rankbar status` say about a wrapped program is true."""

import json
import os
import shlex
import signal

import pytest
from harness import (
    END,
    JOIN,
    MPIEXEC,
    NO_MPI,
    RANKBAR,
    bar,
    count,
    eventually,
    rankbar,
    status_of,
    write_script,
)
from wrapped import HOLD, STEPS, UNCHANGED, brief, helper_named, python, shell, wrapped

IMPATIENT = {"RANKBAR_STALL_AFTER": 2, "RANKBAR_ABORT_AFTER": 1}


@pytest.fixture
def named(folder):
    return {"RANKBAR_DIR": folder / "state", "RANKBAR_JOB": "j"}


def test_a_program_that_prints_seldom_but_communicates_is_quiet_and_not_stalled(start):
    script = f"echo step 1; echo step 2; exec {UNCHANGED} 1000000 quiet"
    job = start([MPIEXEC, "-n", 2, *shell(script, *STEPS, "--total", 9)], **IMPATIENT)
    assert job.until_alert("quiet")["text"].endswith(", but the ranks still communicate")
    job.run_for(3)
    assert not job.lines("stalled") and not job.status["bars"][0]["eta"]


def test_a_program_that_computes_is_quiet_until_it_sleeps(start):
    code = "import os, time\nprint('step 1'); print('step 2')\n"
    code += "while not os.path.exists('go'): pass\ntime.sleep(99)"
    job = start(wrapped(*python(code), options=STEPS), RANKBAR_STALL_AFTER=3)
    assert "may still be working" in job.until_alert("quiet")["text"]
    job.release()
    job.until_alert("stalled")


def test_a_stray_high_number_gives_way_to_the_real_steps(start):
    script = f"echo step 0; echo step 4000; sleep 0.5; seq -f 'step %g' 5; {HOLD.format('go')}"
    job = start(shell(script, *STEPS, "--total", 5000))
    [work] = job.until(lambda status: count(status) == 5)["bars"]
    assert work["pass"] == 1


def test_a_time_that_is_printed_again_and_again_is_a_collapsed_step(start):
    # rankbar must have seen the time advance, or it may only be printed with few digits.
    seen = """until grep -qs '"time":'$t.0} status.json; do sleep 0.02; done"""
    script = f"for t in $(seq 6); do echo t = $t; {seen}; done; "
    script += "while echo t = 6; do sleep 0.03; done"
    job = start(shell(script, "--match", "t = (.*)", "--source", 99), RANKBAR_STALL_AFTER=2)
    assert "its source no longer advances" in job.until_alert("stalled")["text"]


def test_a_program_that_says_that_it_ends_early_has_stopped(start, folder, named):
    said = "Step 220: Run time exceeded 0.001 hours, will terminate the run within 20 steps"
    steps = 'for i in 0 110 220; do echo "step $i, remaining"; sleep 0.3; done'
    (folder / "mdrun").write_text(f"#!/bin/sh\necho '1000 steps, 2.0 ps.'; {steps}; echo '{said}'")
    (folder / "mdrun").chmod(0o755)
    assert brief(start(wrapped("./mdrun"), **named).finish()) == ("stopped", 0, 220, 1000)
    asked = rankbar("status", "--check", "j", **named)
    assert asked.returncode == 4 and "more allocations" in asked.stdout
    assert "the time that it took" not in rankbar("report", "j", **named).stdout


def test_a_program_that_ends_well_after_a_signal_has_stopped(start):
    script = f"trap exit USR1; echo step 1; echo step 2; {HOLD.format('go')}"
    job = start(shell(script.replace("exit", "'exit 0'"), *STEPS, "--total", 99))
    job.until_count(2)
    job.process.send_signal(signal.SIGUSR1)
    assert job.finish()["state"] == "stopped"


def test_a_burst_has_no_rate_and_a_short_count_is_only_the_last_seen(start):
    job = start(shell("seq -f 'step %g' 72", *STEPS, "--total", 100))
    assert job.finish()["bars"][0]["rate"] is None
    assert job.lines("sh: ")[0].endswith("sh: last seen at 72%, 72/100 steps")


def test_each_run_of_a_script_has_its_own_row_and_outcome(start, named):
    runs = [
        shell(f"echo step {steps}; exit {code}", *STEPS) for steps, code in [(4, 0), (5, 3), (6, 0)]
    ]
    start(["sh", "-c", "; ".join(shlex.join(map(str, run)) for run in runs)], **named).wait()
    status = status_of("j", named["RANKBAR_DIR"])
    assert [(step["state"], step["exit_code"]) for step in status["steps"]] == [
        ("done", 0),
        ("failed", 3),
        ("done", 0),
    ]
    assert (status["state"], [each["count"] for each in status["bars"]]) == ("failed", [4, 5, 6])
    assert "1 of 3 failed" in rankbar("status", "j", **named).stdout
    assert "1 of 3 failed" in rankbar("status", **named).stdout


def test_a_run_whose_first_step_is_1_leaves_a_profile_and_a_resumed_one_does_not(
    start_beside, folder
):
    script = "for i in $(seq $0 $(($0 + 24))); do echo step $i; sleep 0.1; done"
    for first in (1, 500):
        command = wrapped("sh", "-c", script, first, options=STEPS)
        start_beside(
            str(first), command, RANKBAR_REMEMBER=1, XDG_STATE_HOME=folder / str(first)
        ).finish()
    assert [path.parents[2].name for path in folder.glob("*/rankbar/profiles/*")] == ["1"]


def test_a_hang_that_ends_after_the_abort_was_announced_still_ends_with_124(start):
    code = "import os, time\nprint('step 1'); print('step 2')\n"
    code += "while not os.path.exists('go'): time.sleep(0.2)"
    job = start([MPIEXEC, "-n", 2, *wrapped(*python(code), options=STEPS)], **IMPATIENT)
    eventually(lambda: job.lines("ending the job"), job.describe)
    job.release()
    assert job.wait() == job.status["exit_code"] == 124


def test_the_wrappers_bar_comes_back_after_a_helper_that_uses_rankbar(start, folder):
    helper = write_script(
        folder, 1, [JOIN, bar("prepare"), ["add", "prepare", 3], *END[:1]], NO_MPI
    )
    steps = "for i in $(seq 999); do echo step $i; sleep 0.05; [ -e go ] && break; done"
    job = start(shell(f"{shlex.join(helper)}; {steps}", *STEPS, "--name", "solver"))
    job.until(lambda status: status["bars"][0]["name"] == "solver" and status["state"] == "running")
    job.release()
    assert job.finish()["exit_code"] == 0 and job.lines("solver: done")


def test_a_first_run_with_no_scheduler_has_a_status_a_report_and_a_cause(start, folder):
    job = start(shell(f"echo step 1; {HOLD.format('go')}", *STEPS), XDG_STATE_HOME=folder)
    ask = lambda *words: rankbar(*words, XDG_STATE_HOME=folder).stdout  # noqa: E731
    name = f"{os.uname().nodename}-{job.process.pid}"
    eventually(lambda: "job running" in ask("status", name), job.describe)
    eventually(lambda: "sh" in ask("report", name), job.describe)
    os.kill(helper_named("run-monitor", job.process.pid), signal.SIGKILL)
    eventually(lambda: "rank 0 was killed" in ask("status", name), job.describe)
    assert "rank 0 was killed" in ask("status")


def test_the_nearest_launcher_decides_the_rank(start):
    job = start(
        [MPIEXEC, "-n", 2, *shell("echo step 5", *STEPS, "--work", "shard")], RANK=0, WORLD_SIZE=1
    )
    assert (job.finish()["ranks"], count(job.status)) == (2, 10)


def test_a_rerun_does_not_join_the_run_of_a_launch_that_failed(start_beside, named):
    def rank(number, name, code):
        command = shell(f"echo step {name}; exit {code}", *STEPS, "--work", "shard")
        return start_beside(name, command, RANK=number, WORLD_SIZE=2, **named)

    assert rank(1, "900", 3).wait() == 3
    ranks = [rank(0, "10", 0), rank(1, "20", 0)]
    assert brief(ranks[0].finish())[:3] == ("done", 0, 30)


def test_a_large_array_keeps_a_few_files_and_each_task_can_be_asked(start, folder):
    task = shlex.join(map(str, shell("echo step $SLURM_ARRAY_TASK_ID", *STEPS)))
    script = f"for i in 7 8 9 150; do SLURM_JOB_ID=$((500 + i)) SLURM_ARRAY_TASK_ID=$i {task}; done"
    state = {"RANKBAR_DIR": folder / "state", "RANKBAR_TIME_LIMIT": 999}
    start(
        ["sh", "-c", script], SLURM_ARRAY_JOB_ID=400, SLURM_ARRAY_TASK_COUNT=10_000, **state
    ).wait()
    assert sorted(path.name for path in folder.glob("state/400.rankbar/[!.]*")) == [
        "0.archive",
        "1.archive",
    ]
    assert count(status_of("400", folder / "state")) == 174
    assert rankbar("status", "400", **state).stdout.startswith("400: job ")
    (folder / "state/400.rankbar/0.archive").write_text("another task's, which is not read")
    asked = rankbar("status", "--json", "400_150", **state)
    assert (count(json.loads(asked.stdout)), asked.stderr) == (150, "")
    assert rankbar("status", "400_150", **state).stdout.startswith("400_150: job done")


def test_the_old_runs_of_a_job_that_is_used_every_week_are_archived(start, folder, named):
    start(shell("echo step 1", *STEPS), **named).finish()
    [old] = folder.glob("state/j.rankbar/*")
    os.utime(old, (0, 0))
    start(shell("echo step 2", *STEPS), **named).finish()
    assert not old.exists() and len(status_of("j", folder / "state")["steps"]) == 2


@pytest.mark.parametrize(
    "options, total", [(["--total", "1e3"], 1000), (["--total", "10,000"], 10_000)]
)
def test_a_total_is_read_as_people_write_it(start, options, total):
    assert brief(start(shell("echo step 5", *STEPS, *options)).finish()) == ("done", 0, 5, total)


def test_a_status_may_be_pretty_or_piped_and_a_deep_one_is_refused(start, folder):
    status = start(shell("echo step 5", *STEPS)).finish()
    (folder / "pretty").write_text(
        json.dumps(status, indent=2).replace("\n", "\r\n") + "\n" + json.dumps(status)
    )
    (folder / "deep").write_text("[" * 5_000_000)
    for command in ("report pretty", "report <(cat pretty)", "status <(cat status.json)"):
        job = start(["bash", "-c", f"{RANKBAR} {command}"], RANKBAR_STATUS="")
        assert job.wait() == 0 and "job done" in job.out, job.describe()
    assert "nested too deeply" in rankbar("status", folder / "deep").stderr


@pytest.mark.parametrize("time_left, cause", [(0.5, "timed out at its time limit"), (None, None)])
def test_only_a_job_that_failed_at_its_time_limit_has_timed_out(start, folder, time_left, cause):
    job = start(shell("echo step 1; exit 3", *STEPS))
    job.wait()
    status = job.status | {"allocation": "7", "elapsed": 600, "time_left": time_left}
    (folder / "old.json").write_text(json.dumps(status))
    assert json.loads(rankbar("status", "--json", folder / "old.json").stdout)["cause"] == cause
