"""should_stop from Python."""

import signal
import sys

import pytest
from harness import MPIEXEC, agreed_step
from helpers import bars, brief

import rankbar

LOOP = """
    step = 0
    with rankbar.Bar("train", work="lockstep", total=10**6) as bar:
        while not bar.should_stop():
            time.sleep(0.005)
            barrier()
            bar.add()
            step += 1
            if rank == 1 and step == 50: rankbar.request_stop()
    save(f"stop.{rank}", step)
"""


def test_a_lone_process_stops_at_once_also_from_a_signal_handler(here):
    before = signal.signal(signal.SIGUSR1, lambda number, frame: rankbar.request_stop())
    with (
        rankbar.Bar("short", work="lockstep", total=9) as bar,
        rankbar.Bar("whole", total=1) as whole,
    ):
        bar.add()
        whole.add()
        assert not bar.should_stop() and not whole.should_stop()
        signal.raise_signal(signal.SIGUSR1)
        signal.signal(signal.SIGUSR1, before)
        assert bar.should_stop() and whole.should_stop()
    rankbar.close()
    assert brief(rankbar.status()) == {"short": (1, 1, 9, "stopped"), "whole": (1, 1, 1, "done")}
    assert rankbar.status()["state"] == "stopped"


def test_stop_claims_no_length_for_a_stream(here):
    bar = rankbar.Bar("stream")
    bar.add(3)
    bar.stop()
    assert brief(rankbar.status()) == {"stream": (1, 3, None, "stopped")}
    assert bars(rankbar.status())["stream"]["fraction"] is None


@pytest.mark.parametrize("level", ["funneled", "multiple"])
def test_ranks_agree_over_mpi4py(script, start, level):
    join = f"""
    import mpi4py; mpi4py.rc.thread_level = "{level}"
    from mpi4py.MPI import COMM_WORLD as world
    rankbar.join(world)
    rank, barrier = world.rank, world.Barrier
    """
    job = start([MPIEXEC, "-n", 2, sys.executable, script(join + LOOP + "    rankbar.close()\n")])
    assert agreed_step(job, 2) >= 50
