"""`rankbar run` under torchrun."""

import sys
import time

from harness import eventually
from helpers import torchrun
from wrapped import SIGNAL_COUNTER, STEPS, brief, signals_of, wrapped


def under_torchrun(*command, options=()):
    return [sys.executable, *torchrun(2, "--no-python"), *wrapped(*command, options=options)]


def test_a_failing_rank_under_torchrun_fails_the_job_with_its_code(start, script):
    path = script("""
        if os.environ["RANK"] == "0": print("step 4"); time.sleep(600)
        wait_for("go")
        sys.exit(6)
    """)
    job = start(under_torchrun(sys.executable, path, options=[*STEPS, "--total", 8]))
    job.until_count(4)
    job.release()
    assert job.wait() == 1 and "exitcode  : 6" in job.err
    assert brief(job.status) == ("failed", 6, 4, 8) and job.out == "step 4\n"


def test_torchruns_sigterm_arrives_once(start, folder):
    job = start(under_torchrun(sys.executable, "-c", SIGNAL_COUNTER))
    for rank in range(2):
        eventually((folder / f"ready.{rank}").exists, job.describe)
    job.process.terminate()
    eventually(lambda: signals_of(folder, 0) and signals_of(folder, 1), job.describe)
    time.sleep(0.6)  # in which a second copy would come
    assert [signals_of(folder, rank) for rank in range(2)] == [["SIGTERM"]] * 2
    job.release()
    job.wait()
