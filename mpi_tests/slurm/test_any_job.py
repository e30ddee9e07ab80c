"""Jobs that were submitted without rankbar."""

import json
import os
import re
import shutil
import time

from harness import RANKBAR, eventually
from wrapped import UNCHANGED

# Prints as LAMMPS does, up to the step $1.
SOLVER = """#!/bin/sh
printf 'LAMMPS (2 Aug 2023)\\nunits lj\\nrun 1000\\nStep Temp\\n'
for step in $(seq 0 10 $1); do echo "$step 1.5"; sleep 0.05; done
until [ -e go ]; do sleep 0.1; done
"""


def add_solver(login):
    (login.folder / "solver").write_text(SOLVER)
    (login.folder / "solver").chmod(0o755)


def status_of(login, job):
    return json.loads(login.run(RANKBAR, "status", job, "--json").stdout)


def count_is(count):
    return lambda status: status["bars"][0]["count"] == count


def test_a_job_is_found_by_its_own_log_and_never_by_an_older_one(login):
    add_solver(login)
    old = login.folder / "log.old"
    old.write_text("LAMMPS (2 Aug 2023)\nunits lj\nrun 9\nStep Temp\n0 1\n3 1\n6 1\n9 1\n")
    os.utime(old, (time.time() - 99,) * 2)
    script = "cp log.old log.copy; touch began; until [ -e start ]; do sleep 0.1; done; solver 300"
    job = login.wrap(script, "-t", "60", "-J", "a b", "-o", "%x-%6j.txt")
    eventually((login.folder / "began").exists, login.logs)
    status = status_of(login, job)
    assert (status["state"], status["bars"], status["read_from"]) == ("running", [], None)

    (login.folder / "start").touch()
    status = login.until(job, count_is(300))
    assert status["read_from"] == f"{login.folder}/a b-{int(job):06}.txt"
    assert (status["program"], status["bars"][0]["total"]) == ("lammps", 1000)
    assert status["bars"][0]["eta"] > 0 and 3000 < status["time_left"] <= 3600
    assert ": enough" in login.run(RANKBAR, "status", job).stdout

    login.run("scancel", job)
    status = login.until(job, lambda now: now["state"] == "failed")
    assert status["cause"] == "cancelled in SLURM" and status["bars"][0]["count"] == 300
    assert login.run(RANKBAR, "watch", job).returncode == 1


def test_the_list_has_every_job_from_one_query_and_tasks_keep_their_own_logs(login):
    add_solver(login)
    array = login.wrap("solver ${SLURM_ARRAY_TASK_ID}00 > log.$SLURM_ARRAY_TASK_ID", "--array=1-2")
    held = login.wrap("true", "--hold", "-J", "later\x1b[2J")
    for task in (1, 2):
        login.until(f"{array}_{task}", count_is(100 * task))

    squeue = login.folder / "squeue"
    squeue.write_text(f'#!/bin/sh\necho >> queries\nexec {shutil.which("squeue")} "$@"\n')
    squeue.chmod(0o755)
    table = login.run(RANKBAR, "status").stdout
    assert (login.folder / "queries").read_text() == "\n"
    assert re.search(rf"{array}_1 .* running +lammps +10% .*\n{array}_2 .* 20% ", table), table
    assert re.search(rf"\n{held} +later\\x1b\[2J +pending .*JobHeldUser", table), table
    assert len(login.run(RANKBAR, "status", array).stdout.splitlines()) == 3
    both = status_of(login, array)
    assert (both["tasks"]["running"], both["bars"][0]["count"]) == (2, 300)
    assert "job pending in SLURM" in login.run(RANKBAR, "status", held).stdout

    (login.folder / "queries").unlink()
    live = f"stty cols 50 rows 4; timeout --foreground 5 {RANKBAR} watch"
    login.variables["TERM"] = "xterm"
    drawn = login.run("script", "-qc", live, "/dev/null").stdout
    frame = re.sub(r"\x1b\[[KJ]", "", drawn.split("\x1b[H")[-1]).splitlines()
    assert len(frame) == 3 and max(map(len, frame)) <= 50 and "more" in frame[2], frame
    assert (login.folder / "queries").read_text() == "\n"


def test_stacks_reach_the_nodes_and_name_the_rank_that_is_outside_mpi(login):
    job = login.wrap(f"mpirun stdbuf -oL {UNCHANGED} 5 print 2 block", "-N", "2", "-n", "4")
    login.until(job, count_is(5))
    done = login.run(RANKBAR, "stacks", job, "--force")
    verdict = r"Rank 2 \(n\d, pid (\d+)\) is outside MPI; the other 3 wait in MPI_"
    found = re.search(verdict, done.stdout)
    assert found and done.returncode == 0, done.stdout + done.stderr
    assert "pause" in login.run(RANKBAR, "stacks", "--pid", found[1]).stdout
    assert status_of(login, job)["state"] == "running"


def test_stop_in_time_asks_a_known_program_and_leaves_nothing_behind(login):
    (login.folder / "pw.x").write_text(
        "#!/bin/sh\necho ' Program PWSCF v.7'; step=0\n"
        'until [ -e si.EXIT ]; do echo " number of bfgs steps = $((step+=1))"; sleep 0.1; done\n'
        "echo ' Program stopped by user request'\n"
    )
    (login.folder / "pw.x").chmod(0o755)
    (login.folder / "in").write_text("&control prefix='si' /\n")
    script = "RANKBAR_STOP_MARGIN=56 srun rankbar run --stop-in-time -- pw.x -in in"
    assert login.wait(login.wrap(script, "-t", "1"))["state"] == "stopped"
    assert "the time limit is in" in login.logs() and not (login.folder / "si.EXIT").exists()


def test_two_jobs_that_write_to_one_file_keep_their_own_counts(login):
    add_solver(login)
    jobs = {last: login.wrap(f"solver {last} | tee log.lammps") for last in (100, 200)}
    login.until(jobs[200], count_is(200))
    login.until(jobs[100], count_is(100))
    for job in jobs.values():
        assert status_of(login, job)["read_from"].endswith(f"slurm-{job}.out")
