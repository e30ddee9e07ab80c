"""What a batch log and the files get."""

import json
import re

import pytest
from harness import (
    END,
    JOIN,
    MPI_BUILD,
    MPIEXEC,
    ROOT,
    bar,
    eventually,
    item,
    lines_under,
    wait_for,
)

LINE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d rankbar(\[\w+\])?: \S.*")


def test_hardware_readings_cover_every_rank(launch):
    job = launch(3, [JOIN, bar(), wait_for("go"), *END])
    names = {"cpu", "memory", "read", "write"}
    seen = job.until(lambda s: {n for n, r in s["hardware"].items() if r["ranks"] == 3} >= names)
    memory = seen["hardware"]["memory"]
    assert 1e6 < memory["min"] <= memory["mean"] <= memory["max"]
    assert {memory["min_rank"], memory["max_rank"]} <= {0, 1, 2}
    job.release()
    assert job.finish()["hardware"]["cpu"]["ranks"] == 3


@pytest.mark.every_mpi
def test_a_log_gets_whole_timestamped_lines_and_stdout_gets_nothing(launch):
    steps = [JOIN, bar(total=100000), ["until", "go", item(0.01)], *END]
    job = launch(4, steps, RANKBAR_LOG_INTERVAL="0.5s", RANKBAR_HISTORY="history.jsonl")
    eventually(lambda: len(job.lines("ETA")) >= 4, job.describe)
    job.release()
    status = job.finish()

    assert job.out == ""
    assert job.err.endswith("\n") and "\x1b" not in job.err and "\r" not in job.err
    assert all(LINE.fullmatch(line) for line in job.err.splitlines()), job.err
    assert f"{status['bars'][0]['count']}/400000 it" in job.lines()[-2]
    assert "job done" in job.lines()[-1]
    history = list(map(json.loads, (job.folder / "history.jsonl").read_text().splitlines()))
    assert [entry["state"] for entry in history[-2:]] == ["running", "done"]
    assert history[-1] == status and status["schema"] == 1
    assert len(history) <= status["elapsed"] + 3


def test_ten_thousand_passes_take_few_lines_and_no_more_memory(launch):
    passes = [bar(total=3), ["sleep", 0.001], ["add", "work", 3]]
    steps = [JOIN, ["repeat", 2000, passes], ["until", "go", [["sleep", 0.02]]]]
    steps += [["repeat", 8000, passes], ["until", "end", [["sleep", 0.02]]], *END]
    job = launch(2, steps)

    def kilobytes_at(last_pass):
        job.until(lambda status: status["bars"][0]["pass"] == last_pass)
        with open(f"/proc/{job.pid(0)}/status") as facts:
            return int(re.search(r"RssAnon:\s*(\d+)", facts.read())[1])

    before = kilobytes_at(2000)
    job.release()
    assert kilobytes_at(10000) - before < 300
    job.release("end")
    job.finish()
    assert len(job.lines()) <= 100
    assert job.lines("work #10000: done, 100% 6/6 it")


def test_a_hostile_name_stays_text_in_the_log_and_in_json(launch):
    name = b'a\nb\x1b[2J"{}\xff'
    steps = [JOIN, bar(bytes=list(name), total=1, unit="\r{0}"), ["add", "work", 2]]
    job = launch(2, [*steps, ["counter", "work", "\x1b]0;x\x07", 1], *END])
    shown = job.finish()["bars"][0]
    assert (shown["name"], shown["unit"]) == (name.decode(errors="replace"), "\r{0}")
    assert all(LINE.fullmatch(line) and line.isprintable() for line in job.err.split("\n")[:-1])
    assert job.lines(r'a\nb\x1b[2J"{}\xff: done') and len(job.lines("overrun")) == 1


@pytest.mark.every_mpi
def test_two_jobs_on_split_communicators_keep_their_lines_apart(launch):
    def steps(rank):
        work = [bar(total=100), ["repeat", 100, item(0.01)]]
        return [["join", ["left", "right"][rank // 3], rank // 3], *work, *END]

    job = launch(5, steps, RANKBAR_LOG_INTERVAL="0.1")
    job.finish()
    assert all(LINE.fullmatch(line) for line in job.err.splitlines()), job.err
    assert job.lines("rankbar[left]: work: done, 100% 300/300")
    assert job.lines("rankbar[right]: work: done, 100% 200/200")


def test_the_display_can_be_turned_off_or_forced(launch):
    steps = [JOIN, bar(total=50), ["repeat", 50, item(0.02)], *END]
    job = launch(2, steps, RANKBAR_DISPLAY="off")
    assert job.finish()["bars"][0]["count"] == 100 and job.err == ""
    job = launch(2, steps, RANKBAR_DISPLAY="live")
    job.finish()
    assert re.search(r"\r\S*work.*/100", job.err) and LINE.fullmatch(job.err.splitlines()[-1])


@pytest.mark.parametrize("ranks", [1, 2, 5, 8])
def test_word_count_agrees_with_wc(start, folder, ranks):
    odd = folder / "odd"
    odd.mkdir()
    for name, content in {"empty": b"", "unended": b"a\nb", "binary": b"\xff\0\r\n" * 9}.items():
        (odd / name).write_bytes(content)
    folders = [ROOT / "lib", odd]
    job = start([MPIEXEC, "-n", ranks, MPI_BUILD / "examples/word_count", *folders])
    counted = job.finish()["bars"][0]
    lines = lines_under(*folders)
    assert counted["count"] == counted["total"] == lines and not counted["estimated"]
    assert job.out.startswith(f"{lines} lines") and job.lines(f"{lines}/{lines} lines")
