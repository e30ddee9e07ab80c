"""The Python frames of programs that know nothing of rankbar, read from their memory."""

import re
import subprocess
import sys
import textwrap

from harness import MPIEXEC, PROGRAMS, RANKBAR, TIMEOUT, eventually
from helpers import stalled
from outside_python import check_frames_of, stack_of, stacks_once_still


def test_a_waiting_program_has_the_frames_that_python_itself_gives(folder, start):
    check_frames_of(sys.executable, folder, start)


def write(folder, code):
    (folder / "main.py").write_text(textwrap.dedent(code).lstrip())
    return [sys.executable, "main.py"]


def test_a_program_that_calls_and_returns_all_the_time_never_gets_a_stack_that_it_has_not_had(
    folder, start
):
    code = """
        def leaf(): return 1
        def left(): return leaf()
        def other(): return 2
        def right(): return other()
        def spin():
            while True: left(), right()
        print("ready", flush=True)
        spin()
    """
    job = start(write(folder, code))
    eventually(lambda: job.out, job.describe)
    calls = r"((leaf \(.*:1\) < )?left \(.*:2\) < |(other \(.*:3\) < )?right \(.*:4\) < )?"
    for _ in range(5):
        stack = stack_of(job.process.pid)
        assert re.match(calls + r"spin \(main.py:6\) < <module> \(main.py:8\)", stack), stack


def test_where_a_running_thread_cannot_be_sampled_it_still_has_pythons_frames(folder, start):
    job = start(write(folder, 'print("ready", flush=True)\nwhile True: pass'))
    eventually(lambda: job.out, job.describe)
    command = [PROGRAMS / "forbid", "both", RANKBAR, "stacks", "--pid", str(job.process.pid)]
    printed = subprocess.check_output(command, text=True, timeout=TIMEOUT)
    assert "<module> (main.py:2) [no native frames: it is running, and perf" in printed


def test_mpi4py_ranks_are_told_apart_and_a_forked_worker_is_not_taken_for_its_rank(folder, start):
    code = """
        import multiprocessing, os, time
        def work():
            while time.process_time() < 1: pass
            open(f"ready.{os.getpid()}", "w"), time.sleep(600)
        multiprocessing.Process(target=work).start()
        from mpi4py import MPI
        def load(): os.read(os.pipe()[0], 1)
        print(f"step {MPI.COMM_WORLD.rank + 1}", flush=True)
        if MPI.COMM_WORLD.rank == 1: load()
        MPI.COMM_WORLD.Barrier()
    """
    job = start([MPIEXEC, "-n", 2, *write(folder, code)])
    eventually(
        lambda: len(list(folder.glob("ready.*"))) == job.out.count("step") == 2, job.describe
    )
    lines = stacks_once_still(job, "--force")
    assert lines[:2] == [
        "1 rank  0  MPI_Barrier < <module> (main.py:10)",
        "1 rank  1  read < load (main.py:7) < <module> (main.py:9)",
    ]
    assert re.search(r"Rank 1 \(.*\) is outside MPI; the other one waits in MPI_Barrier", lines[2])


def test_under_run_the_alert_has_pythons_frames(folder, start):
    code = """
        import time
        for step in range(1, 9):
            print("step", step), time.sleep(0.1 if step < 5 else 600)
    """
    command = [RANKBAR, "run", "--match", r"step (\d+)", "--", *write(folder, code)]
    [group] = stalled(start(command, RANKBAR_STALL_AFTER=1))["stacks"]
    assert group["frames"][1:] == [{"function": "<module>", "file": "main.py", "line": 3}]
