"""The display goes on while ranks wait for each other, freeze or are cut off."""

import os
import signal
import subprocess

import pytest
from harness import (
    BARRIER,
    END,
    FUNNELED,
    JOIN,
    MULTIPLE,
    PLAIN,
    ROOT,
    SERIALIZED,
    bar,
    count,
    descendants,
    item,
    wait_for,
    write_added,
)

POLL = [["poll"]]


def uneven_shards(short, also=()):
    """10 items on one rank. The others stop at 60 of their 100 until the file "go" exists."""

    def steps(rank):
        if rank == short:
            work = [bar(total=10), ["repeat", 10, [*item(0.02), *also]]]
        else:
            one = [*item(0.04), *also]
            hold = ["until", "go", [["sleep", 0.02], ["add", "work", 0], *also]]
            work = [bar(total=100), ["repeat", 60, one], hold, ["repeat", 40, [["add", "work", 1]]]]
        return [JOIN, *work, ["finish", "work"], *also, BARRIER, *END]

    return steps


def fresh_after(job, earlier, seconds):
    """The first Status whose numbers were taken at least `seconds` after the `earlier` one."""
    return job.until(
        lambda status: status["elapsed"] - status["age"] > earlier["elapsed"] + seconds
    )


def alerts_logged(job):
    return [line for kind in ("slow", "stalled", "silent") for line in job.lines(f" {kind}: ")]


@pytest.mark.every_mpi
@pytest.mark.parametrize(
    "level, short", [(MULTIPLE, 0), (MULTIPLE, 2), (PLAIN, 2), (FUNNELED, 3), (SERIALIZED, 1)]
)
def test_the_display_goes_on_while_a_short_rank_waits_in_a_barrier(launch, level, short):
    job = launch(4, uneven_shards(short, POLL if level == SERIALIZED else ()), level)
    first = job.until(lambda status: count(status) == 190)
    [work] = fresh_after(job, first, 3)["bars"]
    assert (work["count"], work["total"], work["finished"], work["state"]) == (
        190,
        310,
        1,
        "running",
    )
    job.release()
    assert count(job.finish()) == 310 and not alerts_logged(job)


def test_a_directory_keeps_a_polled_display_going_while_rank_0_waits_in_mpi(launch, folder):
    job = launch(4, uneven_shards(0), PLAIN, RANKBAR_DIR=folder / "state")
    first = job.until(lambda status: count(status) == 190)
    assert count(fresh_after(job, first, 6)) == 190
    job.release()
    assert count(job.finish()) == 310 and not job.lines("THREAD_LEVEL") and not alerts_logged(job)


def test_ranks_that_all_slow_down_after_the_last_round_are_not_called_slow(launch, folder):
    def steps(rank):
        work = [bar(total=80 if rank == 0 else 10000), ["repeat", 80, item(0.025)]]
        crawl = [] if rank == 0 else [["until", "go", item(0.2)]]
        return [JOIN, *work, *crawl, ["finish", "work"], write_added(rank), BARRIER, *END]

    job = launch(4, steps, PLAIN, RANKBAR_DIR=folder / "state")
    job.until_count(4 * 80 + 3 * 35)
    job.release()
    last = job.finish()
    assert (last["state"], count(last)) == ("done", sum(job.added(4))) and not alerts_logged(job)


@pytest.mark.every_mpi
@pytest.mark.parametrize("step_time", [0.001, 0.6])
def test_a_polled_lockstep_loop_is_followed_live(launch, step_time):
    def steps(rank):
        loop = ["together_until", "go", item(step_time)]
        return [JOIN, bar(work="lockstep", total=10**6), loop, write_added(rank), *END]

    job = launch(4, steps, PLAIN)
    first = job.until(lambda status: status["bars"][0]["eta"] and status["bars"][0]["ranks"] == 4)
    job.until(lambda status: count(status) >= count(first) + 5 and status["age"] < 2)
    live = job.status
    job.release()
    assert [count(job.finish())] * 4 == job.added(4)
    assert live["state"] == "running" and count(live) <= job.added(4)[0] and not alerts_logged(job)


def test_a_polled_stream_of_short_passes_does_not_call_mpi_for_each(launch):
    def steps(rank):
        passes = ["repeat", 20000, [bar(), ["add", "work", 1], ["finish", "work"]]]
        return [JOIN, passes, ["write_probes", f"probes.{rank}"], *END]

    job = launch(2, steps, PLAIN)
    [work] = job.finish()["bars"]
    assert (work["pass"], work["count"]) == (20000, 2)
    assert 0 < job.read("probes.1") < 5000


def endless_shards(rank):
    return [JOIN, bar(total=10**6), ["until", "go", item(0.01)], write_added(rank), *END]


def two_batches(rank):
    """50 items, and 200 more once the file "more" exists. So a test knows every right count."""
    more = ["repeat", 200, item(0.005)]
    return [JOIN, bar(), ["add", "work", 50], wait_for("more"), more, wait_for("go"), *END]


def check_outage(job, ranks, lost, restore):
    """For a job of `two_batches` whose `lost` ranks were cut off after their first batch."""
    alert = job.until(lambda status: [a["ranks"] for a in status["alerts"]] == [lost])["alerts"][0]
    assert alert["kind"] == "silent" and f"pid {job.pid(lost[0])}" in alert["text"]
    job.release("more")
    heard = 250 * ranks - 200 * len(lost)
    later = fresh_after(job, job.until_count(heard), 3)
    assert count(later) == heard and [each["id"] for each in later["alerts"]] == [alert["id"]]
    restore()
    job.until(lambda status: not status["alerts"] and count(status) == 250 * ranks)
    job.release()
    assert count(job.finish()) == 250 * ranks
    assert len(job.lines("cleared: silent: rank")) == len(job.lines("rankbar: silent: rank")) >= 1
    return alert


@pytest.mark.every_mpi
def test_a_stopped_rank_is_named_while_the_others_count_on(launch):
    job = launch(5, two_batches)
    job.until_count(5 * 50)
    os.kill(job.pid(3), signal.SIGSTOP)
    alert = check_outage(job, 5, [3], lambda: os.kill(job.pid(3), signal.SIGCONT))
    assert alert["hosts"] == [os.uname().nodename]
    assert len(job.lines("pid")) == len(job.lines(f"pid {job.pid(3)})")) == 2


def test_a_job_that_was_suspended_as_a_whole_blames_no_rank(launch):
    job = launch(3, endless_shards, RANKBAR_STALL_AFTER=3)
    before = job.until_count(100)
    for number in (signal.SIGSTOP, signal.SIGCONT):
        for rank in range(3):
            os.kill(job.pid(rank), number)
        if number == signal.SIGSTOP:
            subprocess.run(["sleep", "6"], check=True)
    job.until(lambda status: status["elapsed"] > before["elapsed"] + 9)
    job.release()
    assert count(job.finish()) == sum(job.added(3)) and not alerts_logged(job)


@pytest.mark.every_mpi
def test_a_host_whose_link_is_cut_is_named_while_the_others_count_on(launch, namespaces, is_mpich):
    # MPICH goes round the cut through shared memory, so there the job must simply go on.
    job = launch(8, two_batches, rig=[ROOT / "scripts/rigs/hosts"])
    job.until_count(8 * 50)
    head = descendants(job.process.pid)[1]

    def on_h3(rules):
        enter = ["nsenter", "-t", str(head), "--mount", "nsenter", "--net=/run/netns/h3"]
        subprocess.run([*enter, "nft", rules], check=True, timeout=30)

    chain = "chain {0} {{ type filter hook {0} priority 0; {1} eth0 drop; }};"
    on_h3(f"table inet cut {{ {chain.format('input', 'iif')} {chain.format('output', 'oif')} }}")
    if is_mpich:
        job.release("more")
        job.until_count(8 * 250)
        on_h3("delete table inet cut")
        job.release()
        assert count(job.finish()) == 8 * 250 and not alerts_logged(job)
    else:
        alert = check_outage(job, 8, [4, 5], lambda: on_h3("delete table inet cut"))
        assert alert["hosts"] == ["h3"]


def test_a_closed_rank_waits_for_the_last_without_being_blamed(launch):
    def steps(rank):
        return [JOIN, bar(), ["add", "work", 1], *([wait_for("go")] * (rank == 1)), *END]

    job = launch(3, steps)
    [work] = fresh_after(job, job.until_count(3), 4.5)["bars"]
    assert (work["count"], work["finished"], work["state"]) == (3, 2, "running")
    job.release()
    assert job.finish()["state"] == "done" and not alerts_logged(job)
