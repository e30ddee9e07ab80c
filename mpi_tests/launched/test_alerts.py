"""Alerts in real jobs. Their rules are tested on a virtual clock in alerts/alerts_test.cpp."""

import os

import pytest
from harness import END, JOIN, MULTIPLE, PLAIN, bar, item, wait_for

ALLREDUCE = ["allreduce"]


@pytest.mark.every_mpi
@pytest.mark.parametrize("level", [MULTIPLE, PLAIN])
def test_the_rank_that_hangs_fetching_is_named_and_the_alert_clears(launch, folder, level):
    def steps(rank):
        def epoch(items, fetch):
            return ["track", "work", items, fetch, [["sleep", 0.01], ALLREDUCE]]

        hang = [wait_for("go")] if rank == 3 else []
        ending = ["together_until", "end", item(0.01)]
        return [JOIN, bar(work="lockstep"), epoch(30, []), epoch(5, hang), ending, *END]

    directory = folder / "state" if level == PLAIN else ""
    job = launch(4, steps, level, RANKBAR_STALL_AFTER=2, RANKBAR_DIR=directory)
    alert = job.until_alert("stalled")
    assert (alert["ranks"], alert["hosts"]) == ([3], [os.uname().nodename])
    assert (
        f'Rank 3 ({os.uname().nodename}, pid {job.pid(3)}) is outside MPI, in "fetch"'
        in alert["text"]
    )
    job.release()
    job.until(lambda status: not status["alerts"])
    job.release("end")
    job.finish()
    assert [line.split(": ")[1] for line in job.lines("pid")] == ["stalled", "cleared"]


@pytest.mark.parametrize("stacks, named", [(1, [3]), (0, [])])
def test_without_sampling_or_phases_only_the_stacks_name_the_rank(launch, stacks, named):
    def steps(rank):
        work = ["repeat", 30, [ALLREDUCE, *item(0.01)]]
        hang = [wait_for("go")] if rank == 3 else []
        return [JOIN, bar(work="lockstep", total=1000), work, *hang, ALLREDUCE, *END]

    job = launch(4, steps, RANKBAR_STALL_AFTER=2, RANKBAR_STACKS=stacks)
    alert = job.until_alert("stalled")
    assert alert["ranks"] == named and ("cannot tell" in alert["text"]) == (not named)
    job.release()
    job.finish()


def test_the_rank_that_runs_out_of_steps_is_named(launch):
    def steps(rank):
        length = 97 if rank == 2 else 100
        work = [bar(work="lockstep", total=length), ["repeat", length, [ALLREDUCE, *item(0.001)]]]
        rescue = [wait_for("go"), ["repeat", 3, [ALLREDUCE]]] if rank == 2 else []
        return [JOIN, *work, ["finish", "work"], *rescue, *END]

    job = launch(4, steps, RANKBAR_STALL_AFTER=2)
    alert = job.until_alert("ran_out")
    assert alert["ranks"] == [2] and " at 97" in alert["text"]
    job.until(lambda status: status["elapsed"] > 5)
    job.release()
    assert job.finish()["bars"][0]["count"] == 97
    assert len(job.lines("pid")) == 1


def test_the_rank_that_is_slow_in_one_phase_is_named_with_it(launch):
    def steps(rank):
        load = ["phase", "load", [["sleep", 0.09 if rank == 2 else 0.03]]]
        step = ["phase", "step", [["sleep", 0.01], ALLREDUCE]]
        loop = ["together_until", "go", [load, step, ["add", "work", 1]]]
        return [JOIN, bar(work="lockstep"), loop, *END]

    job = launch(4, steps)
    alert = job.until_alert("slow")
    assert alert["ranks"] == [2] and '"load"' in alert["text"]
    job.release()
    job.finish()


def test_the_slowest_shard_sets_the_eta_and_is_named(launch):
    def steps(rank):
        loop = ["until", "go", item(0.25 if rank == 3 else 0.05)]
        return [JOIN, bar(total=2000), loop, *END]

    job = launch(4, steps)
    alert = job.until_alert("slow")
    assert alert["ranks"] == [3]
    assert job.until(lambda status: status["bars"][0]["eta"])["bars"][0]["eta"] > 400
    job.release()
    job.finish()
