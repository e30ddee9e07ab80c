"""Jobs without MPI that are large enough for one rank on each host to write for the others."""

import json
import os
import re
import signal
import time
from pathlib import Path

import pytest
from harness import (
    CLOSE,
    NO_MPI,
    bar,
    count,
    eventually,
    item,
    rankbar,
    status_of,
    write_added,
    write_script,
)

pytestmark = pytest.mark.sanitized

RANKS = 36


@pytest.fixture
def large_job(folder, start_beside):
    """`inside(rank)` gives the words to put before a rank's command."""

    def start_ranks(inside=lambda rank: []):
        def steps(rank):
            work = ["until", str(folder / "go"), item(0.2)]
            return [["from_environment"], bar(), work, write_added(0), CLOSE]

        def start_rank(rank):
            def command(own):
                return [*inside(rank), *write_script(own, RANKS, steps, NO_MPI)]

            given = {"RANK": rank, "WORLD_SIZE": RANKS, "RANKBAR_DIR": folder / "state"}
            return start_beside(f"rank{rank}", command, RANKBAR_JOB="j", **given)

        ranks = [start_rank(rank) for rank in range(RANKS)]
        ranks[0].until(lambda status: status["bars"][0]["ranks"] == RANKS)
        return ranks

    return start_ranks


def writers(folder, seconds=3):
    """The ranks that write a file in the next seconds, other than rank 0."""

    def stamps():
        return {path.name: path.stat().st_mtime_ns for path in folder.glob("state/*/*/*.letter")}

    before = stamps()
    time.sleep(seconds)
    return {int(name.split(".")[0]) for name, _ in stamps().items() - before.items()} - {0}


def only_writer(folder):
    seen = []

    def look():
        seen.append(writers(folder))
        return len(seen[-1]) == 1

    eventually(look, lambda: seen)
    return min(seen[-1])


def assert_ends_exactly(folder, ranks):
    (folder / "go").touch()
    assert [rank.wait() for rank in ranks] == [0] * RANKS
    added = sum(rank.added(1)[0] for rank in ranks)
    for status in (ranks[0].status, status_of("j", folder / "state")):
        assert (status["state"], count(status)) == ("done", added)


def test_one_rank_writes_for_its_host_and_all_still_answer(folder, large_job):
    ranks = large_job()
    only_writer(folder)
    asked = rankbar("status", "j", "--ranks", "--json", RANKBAR_DIR=folder / "state")
    rows = json.loads(asked.stdout)["rank_rows"]
    assert [row["pid"] for row in rows] == [rank.process.pid for rank in ranks]
    missing = set(range(RANKS))

    def all_have_given_a_stack():
        """On a crowded machine a rank may answer that it has no stack. It is asked again."""
        stacks = rankbar("stacks", "j", RANKBAR_DIR=folder / "state").stdout
        assert "no answer" not in stacks, stacks
        for ranges in re.findall(r"\d+ ranks? +([\d,-]+) .*Puppet::run", stacks):
            for ends in (each.split("-") for each in ranges.split(",")):
                missing.difference_update(range(int(ends[0]), int(ends[-1]) + 1))
        return not missing

    eventually(all_have_given_a_stack, lambda: missing)
    assert_ends_exactly(folder, ranks)
    assert not ranks[0].lines("silent")


def test_a_frozen_speaker_is_replaced_and_named_alone(folder, large_job):
    ranks = large_job()
    speaker = only_writer(folder)
    ranks[speaker].process.send_signal(signal.SIGSTOP)
    assert ranks[0].until_alert("silent")["ranks"] == [speaker]
    assert only_writer(folder) != speaker
    ranks[speaker].process.send_signal(signal.SIGCONT)
    ranks[0].until_cleared("silent")
    assert_ends_exactly(folder, ranks)


def test_the_host_goes_on_without_a_killed_speaker_and_leaves_no_memory(folder, large_job):
    ranks = large_job()
    speaker = only_writer(folder)
    maps = Path(f"/proc/{ranks[speaker].process.pid}/maps").read_text()
    [shared] = [line for line in maps.splitlines() if "rankbar-host-" in line]
    name = shared.split("memfd:")[1].split()[0]
    ranks[speaker].process.kill()
    assert ranks[0].until_alert("silent")["ranks"] == [speaker]
    ranks[0].until_count(count(ranks[0].status) + 10 * RANKS)
    for rank in ranks:
        rank.stop()
    assert name not in Path("/proc/net/unix").read_text()
    assert not [each for each in os.listdir("/dev/shm") if "rankbar" in each]


@pytest.mark.usefixtures("namespaces")
def test_ranks_in_containers_write_for_themselves(folder, large_job):
    containers = {
        5: ["unshare", "--net", "--ipc"],
        9: ["sh", "-c", 'sleep 1; exec "$@"', "sh", "unshare", "--pid", "--fork", "--mount-proc"],
    }
    ranks = large_job(lambda rank: containers.get(rank, []))
    eventually(lambda: set(containers) < writers(folder), ranks[0].describe)
    assert_ends_exactly(folder, ranks)
    assert not ranks[0].lines("silent")
