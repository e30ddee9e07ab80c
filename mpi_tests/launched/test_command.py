"""The rankbar command, and what a job leaves for other programs to read."""

import json
import os
import random
import re
import signal
import subprocess
import time

import pytest
from harness import (
    CLOSE,
    NO_MPI,
    RANKBAR,
    bar,
    environment,
    eventually,
    item,
    rankbar,
    write_script,
)

DATA = random.Random(1).randbytes(3_000_000)


def shell(folder, line, **variables):
    variables = environment(R=RANKBAR, RANKBAR_STATUS=folder / "status.json", **variables)
    command = ["bash", "-o", "pipefail", "-c", line]
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, timeout=60)


def last_status(folder):
    return json.loads((folder / "status.json").read_text())


def test_it_links_no_mpi():
    linked = subprocess.check_output(["ldd", RANKBAR], text=True)
    assert "libc.so" in linked and "libmpi" not in linked


@pytest.mark.parametrize("mode", ["", "--bytes"])
@pytest.mark.parametrize("line", ["{} <in >out", "cat in | {} | cat >out", "cat in | {} >>out"])
def test_pipe_passes_every_byte_and_counts_every_line(folder, line, mode):
    (folder / "in").write_bytes(DATA)
    assert shell(folder, line.format(f"$R pipe {mode}")).returncode == 0
    assert (folder / "out").read_bytes() == DATA
    lines = len(DATA.split(b"\n"))  # the last has no newline
    assert last_status(folder)["bars"][0]["count"] == (len(DATA) if mode else lines)


def test_a_regular_file_gives_pipe_a_length_from_where_it_stands(folder):
    (folder / "in").write_bytes(b"h" * 9_000_000 + b"\n" + b"123456789\n" * 1000000)
    has_eta = "grep -qs '\"eta\":[0-9]' status.json"
    seen = f"until {has_eta}; do head -c 100000; sleep 0.1; done; cp status.json seen"
    shell(folder, f"{{ head -n 1 >/dev/null; $R pipe; }} <in | {{ {seen}; cat; }}")
    shown = json.loads((folder / "seen").read_text())["bars"][0]
    assert shown["estimated"] and shown["total"] == pytest.approx(1000000, rel=0.01)


def test_pipe_closes_its_output_before_it_waits_for_other_ranks(folder):
    late_rank = "cat >/dev/null; sleep 1; seq 5 | RANK=1 RANKBAR_STATUS= $R pipe >/dev/null"
    line = f"seq 3 | RANK=0 $R pipe | {{ {late_rank}; }}"
    assert shell(folder, line, WORLD_SIZE=2, RANKBAR_DIR=folder).returncode == 0
    assert (last_status(folder)["state"], last_status(folder)["bars"][0]["count"]) == ("done", 8)


def test_pipe_does_not_wait_for_good_for_a_rank_that_waits_for_it(folder):
    second = "{ until [ -e ready ]; do sleep 0.1; done; seq 3; } | RANK=1 $R pipe"
    line = f"{second} & seq 5 | RANK=0 $R pipe; touch ready; wait"
    variables = {"WORLD_SIZE": 2, "RANKBAR_DIR": folder, "RANKBAR_JOB": "j"}
    assert shell(folder, line, RANKBAR_STALL_AFTER=1, **variables).returncode == 0
    assert "done, 100% 8/8" in rankbar("status", "j", RANKBAR_DIR=folder).stdout


def test_pipes_in_a_loop_meet_in_order_though_one_rank_is_far_ahead(folder):
    loop = "for n in 1 10 100; do seq $n | RANK={} $R pipe; done"
    done = shell(folder, f"{loop.format(1)}; {loop.format(0)}", WORLD_SIZE=2, RANKBAR_DIR=folder)
    assert re.findall(rb"done, 100% (\d+)/", done.stderr) == [b"2", b"20", b"200"]


def test_what_pipe_has_passed_on_does_not_change_with_its_input_file(folder):
    rewrite = "{ $R pipe --bytes <f; echo BBBB 1<>f; touch rewritten; }"
    line = f"echo AAAA >f; {rewrite} | {{ until [ -e rewritten ]; do sleep 0.1; done; cat; }}"
    assert shell(folder, line).stdout == b"AAAA\n"


@pytest.mark.parametrize("mode", ["", "--bytes"])
@pytest.mark.parametrize("prelude, code", [("", 128 + signal.SIGPIPE), ("trap '' PIPE;", 1)])
def test_pipe_ends_like_cat_on_a_closed_pipe(folder, mode, prelude, code):
    for command in ("cat", f"$R pipe {mode}"):
        done = shell(folder, f"{prelude} {command} </dev/zero | head -c 9 >/dev/null")
        assert (done.returncode, b"Broken pipe" in done.stderr) == (code, code == 1)
    assert last_status(folder)["state"] == "failed"


@pytest.mark.parametrize(
    "line, code, said",
    [
        ("seq 9 | $R pipe >/dev/full", 1, "cannot write standard output: No space left"),
        ("$R pipe </", 1, "cannot read standard input: Is a directory"),
        ("seq 9 >f; $R pipe <f >>f", 1, "the same file"),
        ("$R pipe --total -1", 2, "--total: must be a whole number"),
        ("$R pipe --total 1.5", 2, "--total: must be a whole number"),
        ("$R pipe --work fast", 2, "--work"),
        ("$R watch --wait", 1, "needs a job"),
        (": | $R pipe; $R status status.json >/dev/full", 1, "No space left"),
        ("$R status 99", 1, '"99" is neither a file, a job that SLURM'),
        ("$R watch 99", 1, '"99" is neither a file, a job that SLURM'),
    ],
)
def test_trouble_is_named(folder, line, code, said):
    done = shell(folder, f"exec </dev/null; {line}", RANKBAR_DIR=folder / "state")
    assert done.returncode == code and said in done.stderr.decode()


def endless(folder, total=10**6, name=b"work"):
    steps = [["from_environment"], bar(total=total, bytes=list(name))]
    steps += [["counter", "work", 'a"\\', 3], ["gauge", "work", "loss", 2.5]]
    return write_script(folder, 1, [*steps, ["until", "go", item(0.01)], CLOSE], NO_MPI)


def test_watch_follows_a_job_from_before_its_start_to_its_end(folder, start):
    variables = environment(RANKBAR_DIR=folder / "state")
    command = ["timeout", "90", RANKBAR, "watch", "--wait", "mine"]
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as watch:
        job = start(endless(folder), RANKBAR_DIR=folder / "state", RANKBAR_JOB="mine")
        assert any("ETA" in line for line in watch.stderr)
        job.release()
        assert f"{job.finish()['bars'][0]['count']}/1000000" in watch.stderr.read()
    assert watch.returncode == 0


def test_a_status_file_is_judged_by_its_file_systems_clock_not_its_writers(folder, start):
    job = start(endless(folder))
    status = job.until(lambda status: status["bars"][0]["eta"])
    job.stop()
    path = folder / "copy.json"
    path.write_text(json.dumps(status | {"time": status["time"] - 86400, "later key": [1]}))
    assert json.loads(rankbar("status", path, "--json").stdout)["state"] == "running"
    path.write_text(json.dumps(status | {"time": status["time"] + 86400}))
    os.utime(path, ns=(path.stat().st_mtime_ns - 60 * 10**9,) * 2)
    stale = json.loads(rankbar("status", path, "--json").stdout)
    assert (stale["state"], stale["bars"][0]["eta"]) == ("stale", None) and stale["age"] >= 60


@pytest.mark.parametrize(
    "content, said",
    [
        ('{"schema": 1, "time": 17', "is cut short"),
        ("", "is cut short"),
        ("\x7fELF", "not a Status"),
        ('{"name": "left-pad"}', '"schema" is missing'),
        ("[" * 100000 + "]" * 100000, "nested too deeply"),
        ('{"schema": 2}', "has schema 2"),
        ('{"schema": 1, "time": "noon"}', '"time" is not a number'),
        (None, "too large"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_status_file_is_refused_with_the_cause(folder, content, said):
    with open(folder / "bad.json", "w") as file:
        file.truncate(1 << 40) if content is None else file.write(content)
    done = rankbar("status", folder / "bad.json")
    assert done.returncode == 1 and said in done.stderr and "bad.json" in done.stderr


@pytest.mark.parametrize("source", ["RANKBAR_TIME_LIMIT", "SLURM_JOB_END_TIME"])
def test_a_time_limit_that_is_too_short_raises_an_alert(folder, start, source):
    # With no PATH there is no squeue to ask.
    slurm = {"SLURM_JOB_ID": 7, "HOME": folder, "PATH": folder, source: int(time.time()) + 3600}
    job = start(endless(folder), **slurm if "SLURM" in source else {source: "01:00:00"})
    assert re.search(
        r"about \d\d% .* needs --time=0\d:\d\d:00", job.until_alert("time_limit")["text"]
    )
    assert 3500 < job.status["time_left"] < 3600


def test_the_prometheus_file_has_the_count_and_keeps_names_as_text(folder, start):
    path = folder / "job.prom"
    job = start(endless(folder, name=b'a\nb\x1b"{}\\\xff'), RANKBAR_PROMETHEUS=path)
    text = eventually(
        lambda: path.exists() and "rankbar_eta_seconds{" in (now := path.read_text()) and now,
        job.describe,
    )
    assert r'bar="a\\nb\\x1b\"{}\\\\xff"' in text
    job.release()
    items = job.finish()["bars"][0]["count"]
    assert re.search(rf"^rankbar_items_done{{.*}} {items}$", path.read_text(), re.M)
