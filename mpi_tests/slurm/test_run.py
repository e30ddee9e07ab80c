"""`rankbar run` under srun, and in a job array."""

import time

from harness import PROGRAMS, RANKBAR, eventually
from wrapped import SIGNAL_COUNTER, UNCHANGED, brief, signals_of


def test_an_mpi_program_under_srun_is_watched_from_the_login_node(login):
    line = f"srun --mpi=pmix rankbar run --match 'step (\\d+)' --total 300 -- {UNCHANGED} 300 print"
    job = login.wrap(line, "-N", 4)
    watched = login.run(RANKBAR, "watch", "--wait", job)
    assert watched.returncode == 0 and "300/300 steps" in watched.stderr
    assert brief(login.wait(job)) == ("done", 0, 300, 300) and "sum 182400\n" in login.logs()


def test_a_job_that_runs_on_after_a_rank_has_failed_names_it_and_has_no_eta(login):
    script = "[ $SLURM_PROCID = 0 ] || exit 9; for i in $(seq 999); do echo $i; sleep 0.05; done"
    job = login.wrap(f"srun rankbar run --match '(.+)' --total 999 -- sh -c '{script}'", "-N", 2)
    status = login.until(job, lambda status: status["alerts"] and status["bars"][0]["count"] > 60)
    [alert], [bar] = status["alerts"], status["bars"]
    assert (alert["kind"], alert["ranks"], alert["hosts"]) == ("failed", [1], ["n2"])
    assert (status["state"], status["exit_code"], bar["eta"]) == ("running", 9, None)


def test_input_output_and_exit_code_pass_through_srun(login):
    line = "echo text | srun -n 1 rankbar run --match x -- sh -c 'cat; exit 5'"
    done = login.run("sh", "-c", line)
    assert (done.returncode, done.stdout) == (5, "text\n") and "exit code 5" in done.stderr


def test_scancels_signals_arrive_once(login):
    (login.folder / "count.py").write_text(SIGNAL_COUNTER)
    job = login.wrap("srun rankbar run -- python3 count.py", "-N", 2)
    for rank in range(2):
        eventually((login.folder / f"ready.{rank}").exists, login.logs)
    expected = []
    for name in ("USR1", "TERM"):
        assert login.run("scancel", f"--signal={name}", f"{job}.0").returncode == 0
        expected.append(f"SIG{name}")
        eventually(
            lambda: all(len(signals_of(login.folder, r)) >= len(expected) for r in range(2)),
            login.logs,
        )
        time.sleep(0.6)  # in which a second copy would come
        assert [signals_of(login.folder, rank) for rank in range(2)] == [expected] * 2


def test_an_array_lists_its_failed_tasks_as_sbatch_takes_them(login):
    script = "echo 1; case $SLURM_ARRAY_TASK_ID in 2|4|5) exit 3;; esac"
    job = login.wrap(f"rankbar run --match '(\\d+)' --total 1 -- sh -c '{script}'", "--array=1-6")
    status = login.until(
        job, lambda status: status["tasks"]["done"] + status["tasks"]["failed"] == 6
    )
    assert (status["state"], status["failed_tasks"], status["exit_code"]) == (
        "failed",
        [2, 4, 5],
        3,
    )
    assert "failed tasks: --array=2,4-5\n" in login.run(RANKBAR, "status", job).stdout
    assert login.run("sbatch", "--test-only", "--array=2,4-5", "--wrap", "true").returncode == 0


def test_a_job_that_slurm_suspends_is_said_to_be_so_and_runs_on_afterwards(login):
    job = login.wrap(
        f"srun rankbar run --match 'step (\\d+)' -- {PROGRAMS / 'subject'} 100 0", "-N", 2
    )
    login.until(job, lambda status: status["bars"][0]["count"] == 49)
    assert login.run("scontrol", "suspend", job).returncode == 0
    login.until(job, lambda status: status["cause"] == "suspended by SLURM")
    assert " suspended " in login.run(RANKBAR, "status").stdout
    assert login.run("scontrol", "resume", job).returncode == 0
    (login.folder / "go").touch()
    assert brief(login.wait(job))[:3] == ("done", 0, 99)
