"""What `rankbar pipe` takes for a record, and what it forecasts from its input."""

import json

import pytest
from harness import RANKBAR, count

UNTIL_GO = "until [ -e go ]; do sleep 0.05; done"


@pytest.fixture
def shell(start):
    return lambda line, **variables: start(["bash", "-c", line], R=RANKBAR, **variables)


@pytest.mark.parametrize("line", ["$R pipe {} <in", "cat in | $R pipe {} | cat"])
@pytest.mark.parametrize(
    "option, content, records",
    [
        ("", b"a\nb\nc\nd", 4),
        ("", b"a\nb\nc\nd\n", 4),
        ("", b"a", 1),
        ("", b"", 0),
        ("", b"\n\n", 2),
        ("", b"a\0b\0", 1),
        ("", b"a\n" + b"long" * 500_000, 2),
        ("--bytes", b"a\nb", 3),
        ("-0", b"a\0b\nb\0c\0", 3),
        ("--null", b"a\0b\nb\0c\0", 3),
        ("-0", b"a\0b\0c\n", 3),
        ("-0", b"", 0),
        ("-0", b"name\0" * 500_000, 500_000),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_every_record_counts_with_or_without_its_end(shell, folder, line, option, content, records):
    (folder / "in").write_bytes(content)
    job = shell("set -o pipefail; " + line.format(option))
    (shown,) = job.finish()["bars"]
    assert (shown["count"], shown["total"], shown["state"]) == (records, records, "done")
    assert (folder / "out").read_bytes() == content


def test_a_record_that_arrives_in_pieces_counts_once(shell):
    job = shell(f"{{ printf 'a\\nb'; {UNTIL_GO}; printf 'b\\nc'; }} | $R pipe")
    assert count(job.until_count(1)) == 1
    job.release()
    assert (count(job.finish()), job.out) == (3, "a\nbb\nc")


def test_a_last_record_with_no_end_completes_an_array_task(shell, folder):
    task = {"SLURM_ARRAY_JOB_ID": 7, "SLURM_ARRAY_TASK_ID": 0, "SLURM_ARRAY_TASK_COUNT": 2}
    slurm = {"SLURM_JOB_ID": 8, "RANKBAR_TIME_LIMIT": "1h", "HOME": folder}
    status = shell("printf 'a\\nb\\nc' | $R pipe --total 3", **task, **slurm).finish()
    assert (status["task"]["id"], status["state"], count(status)) == (0, "done", 3)


@pytest.mark.parametrize("at", [0, 1, 3])
def test_one_burst_of_lines_gives_no_eta(shell, folder, at):
    producer = f"sleep {at}; seq 800; {UNTIL_GO}"
    job = shell(f"{{ {producer}; }} | $R pipe --total 1000", RANKBAR_HISTORY=folder / "history")
    burst = job.until_count(800)["elapsed"]
    job.until(lambda status: status["elapsed"] > burst + 4)
    job.release()
    job.finish()
    history = map(json.loads, (folder / "history").read_text().splitlines())
    bars = [bar for status in history for bar in status["bars"] if bar["state"] == "running"]
    assert bars and [bar["eta"] for bar in bars] == [None] * len(bars)
    assert not job.lines("ETA")


def test_bursts_that_recur_give_an_eta_at_their_mean_rate(shell):
    job = shell("until [ -e go ]; do seq 100; sleep 1; done | $R pipe --total 100000")
    status = job.until(lambda status: count(status) >= 700 and status["bars"][0]["eta"])
    assert status["bars"][0]["eta"] > 500  # and not that of the rate inside a burst
    job.release()
    job.finish()
