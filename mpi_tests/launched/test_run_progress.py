"""`rankbar run` reads progress from what a program prints."""

import json
import os
import signal

import pytest
from harness import (
    END,
    JOIN,
    MPIEXEC,
    PLAIN,
    bar,
    count,
    eventually,
    rankbar,
    status_of,
    write_script,
)
from wrapped import HOLD, STEPS, UNCHANGED, brief, python, rank_rows, shell, wrapped


@pytest.mark.every_mpi
@pytest.mark.parametrize("order", ["mpirun run", "run mpirun"])
def test_lines_that_only_rank_0_prints_arrive_while_it_runs_and_stand_for_all(start, order):
    mpirun, program = [MPIEXEC, "-n", 3], [UNCHANGED, 30, "print", 1, "hang"]
    options = [*STEPS, "--total", 30]
    inside = order == "mpirun run"
    job = start(
        [*mpirun, *wrapped(*program, options=options)]
        if inside
        else wrapped(*mpirun, *program, options=options)
    )
    [work] = job.until_count(30)["bars"]  # far less than the 4 KiB that C would hold back
    assert (work["state"], work["work"], work["ranks"]) == (
        "running",
        "lockstep",
        3 if inside else 1,
    )
    assert job.status["exit_code"] is None
    job.release()
    assert brief(job.finish()) == ("done", 0, 30, 30) and job.out.endswith("step 30\nsum 1485\n")
    assert len(job.lines("rankbar run -- PROGRAM")) == (0 if inside else 1)
    assert len(job.lines("job done")) == 1 and not job.lines("of 3 ranks")


def test_a_rank_other_than_0_may_be_the_one_that_prints(start):
    script = "[ ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} != 2 ] || seq -f 'step %g' 40"
    job = start([MPIEXEC, "-n", 3, *shell(script, *STEPS, "--total", 40)])
    assert brief(job.finish()) == ("done", 0, 40, 40) and not job.lines("no line")


def test_shards_add_up_and_a_pattern_without_a_group_counts_lines(start):
    job = start(
        [
            MPIEXEC,
            "-n",
            3,
            *shell("yes ok | head -n 25 >&2", "--match", "ok", "--total", 25, "--work", "shard"),
        ]
    )
    assert brief(job.finish()) == ("done", 0, 75, 75)


def test_a_resumed_program_gets_a_rate_from_its_own_steps_alone(start):
    code = "import time\nfor i in range(9000, 9060): print('step', i); time.sleep(0.05)"
    code += "\nimport os\nwhile not os.path.exists('go'): time.sleep(0.02)"
    job = start(wrapped(*python(code), options=[*STEPS, "--total", 10000]))
    [work] = job.until(lambda status: count(status) > 9020 and status["bars"][0]["eta"])["bars"]
    assert work["rate"] < 25 and work["eta"] > 35
    job.release()
    assert brief(job.finish()) == ("done", 0, 9059, 10000) and job.lines("last seen at 90%")


def test_simulated_time_gives_the_fraction_and_shows_on_the_bar(start):
    early = "for t in 1.0D+00 1.1 1.25; do echo t = $t; sleep 0.1; done"
    script = f"{early}; {HOLD.format('go')}; echo t = 2.5"
    job = start(shell(script, "--match", r"^t = (\S+)", "--source", 2.5))
    [work] = job.until(lambda status: status["bars"][0]["gauges"] == {"time": 1.25})["bars"]
    assert (work["count"], work["fraction"]) == (3, 0.5)
    job.release()
    assert job.finish()["bars"][0]["fraction"] == 1 and job.lines("time 2.5")


def test_a_followed_file_counts_only_what_is_new_through_truncation_and_replacement(start, folder):
    (folder / "log").write_text("step 900\nstep 90")
    steps = [
        "echo 1 >> log; echo step 5 >> log",
        "echo step 6 > log",
        "mv log old; echo step 7 > log",
        "printf 'step 8' >> log",
    ]
    script = "; ".join(f"{HOLD.format(i)}; {step}" for i, step in enumerate(steps))
    job = start(shell(f"echo step 500; {script}", *STEPS, "--total", 1000, "--follow", "log"))
    assert count(job.run_for(0.5)) == 0
    for i in range(3):
        job.release(str(i))
        assert count(job.until_count(5 + i)) == 5 + i
    job.release("3")
    assert brief(job.finish()) == ("done", 0, 8, 1000)


def test_a_pattern_that_matches_nothing_says_so_and_a_file_may_come_later(start):
    job = start(
        shell(f"{HOLD.format('go')}; echo step 3 > log", *STEPS, "--follow", "log"),
        RANKBAR_STALL_AFTER=1,
    )
    [line] = eventually(lambda: job.lines("no line"), job.describe)
    assert """of "log", which does not exist, has matched '^step (\\d+)'""" in line
    job.release()
    assert count(job.finish()) == 3 and not job.lines("stalled")


@pytest.mark.parametrize(
    "options, reason",
    [
        (["--match", "step ("], "missing )"),
        (["--match", r"(a)\1"], "invalid escape"),
        (["--match", "(?P<stop>x)"], '"stop"'),
        (["--total", 5], "need --match"),
        ([*STEPS, "--total", -1], "whole number"),
        ([*STEPS, "--source", "nan"], "--source"),
        ([*STEPS, "--total", 1, "--source", 1], "excludes"),
    ],
)
def test_bad_options_are_refused_before_the_program_starts(folder, options, reason):
    refused = rankbar("run", *options, "--", "touch", folder / "started")
    assert refused.returncode == 2 and reason in refused.stderr
    assert not (folder / "started").exists()


def test_a_program_that_shows_no_progress_is_not_called_100_percent(start):
    job = start(shell("echo other", *STEPS))
    assert (job.finish()["state"], job.status["bars"]) == ("done", [])
    assert len(job.lines("no line has matched")) == 1 and "%" not in job.err


def test_a_site_can_add_a_program_and_a_broken_file_is_named_and_passed_over(start, folder):
    (folder / "site").mkdir()
    (folder / "site/a.json").write_text('{"schema": 1, "command": "ocean", "lines": ["("]}')
    known = {
        "schema": 1,
        "command": "ocean",
        "unit": "days",
        "lines": [r"day (?P<step>\d+) of (?P<end>\d+)"],
    }
    (folder / "site/b.json").write_text(json.dumps(known | {"name": "ocean"}))
    (folder / "ocean").write_text("#!/bin/sh\nseq -f 'day %g of 12' 9")
    (folder / "ocean").chmod(0o755)
    job = start(wrapped("./ocean"), RANKBAR_PROGRAMS=f"/none:{folder}/site")
    assert brief(job.finish()) == ("done", 0, 9, 12) and job.lines("9/12 days")
    assert 'site/a.json" is ignored' in job.err and "missing )" in job.err


def test_a_job_that_will_miss_its_limit_is_warned(start):
    job = start(
        wrapped(UNCHANGED, 10**5, "print", options=[*STEPS, "--total", 10**5]),
        RANKBAR_TIME_LIMIT=60,
    )
    assert "it needs --time=" in job.until_alert("time_limit")["text"]


def test_a_hang_names_the_rank_outside_mpi_and_a_stop_names_the_stopped_program(start, folder):
    program = wrapped(UNCHANGED, 50, "print", 2, "hang", options=[*STEPS, "--total", 100])
    job = start(
        [MPIEXEC, "-n", 3, *program],
        RANKBAR_STALL_AFTER=2,
        RANKBAR_DIR=folder / "state",
        RANKBAR_JOB="j",
    )
    alert = job.until_alert("stalled")
    pids = [row["pid"] for row in rank_rows(folder)]
    assert (
        alert["ranks"] == [2]
        and f"pid {pids[2]}) is outside MPI; the other 2 wait in MPI_Barrier." in alert["text"]
    )
    assert os.path.samefile(f"/proc/{pids[2]}/exe", UNCHANGED) and not job.status["bars"][0]["eta"]
    os.kill(pids[1], signal.SIGSTOP)
    alert = job.until_alert("silent")
    assert alert["ranks"] == [1] and "stopped by a signal" in alert["text"]
    os.kill(pids[1], signal.SIGCONT)
    job.release()
    assert brief(job.finish()) == ("done", 0, 50, 100)


@pytest.mark.every_mpi
@pytest.mark.parametrize("code", [0, 7])
def test_a_program_that_links_rankbar_is_one_job_with_one_display(start, folder, code):
    work = [
        JOIN,
        bar(total=10),
        ["add", "work", 10],
        ["together_until", "go", [["sleep", 0.02], ["poll"]]],
    ]
    puppet = write_script(folder, 2, [*work, *END, ["exit", code]], PLAIN)
    job = start(
        [MPIEXEC, "-n", 2, *wrapped(*puppet)], RANKBAR_DIR=folder / "state", RANKBAR_JOB="j"
    )
    job.until_count(20)
    job.run_for(1.5)
    assert [(row["bar"], row["count"], row["wait_share"] is None) for row in rank_rows(folder)] == [
        ("work", 10, False)
    ] * 2
    job.release()
    assert job.wait() == code
    expected = ("failed" if code else "done", code, 20, 20)
    assert brief(job.status) == expected and len(job.lines("rankbar: job ")) == 1
    eventually(lambda: brief(status_of("j", folder / "state")) == expected, job.describe)


def test_the_calls_of_a_slow_join_are_not_shown_as_the_programs_progress(start, folder):
    steps = [["slow_dup", 4], JOIN, bar(total=10), ["add", "work", 10], *END]
    job = start([MPIEXEC, "-n", 2, *wrapped(*write_script(folder, 2, steps, PLAIN))])
    assert brief(job.finish()) == ("done", 0, 20, 20) and not job.lines("MPI calls"), job.err
