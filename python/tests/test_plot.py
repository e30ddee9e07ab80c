import json
import math
import subprocess
import sys

import pytest

from rankbar import _history, plot


def status(elapsed, count, /, state="running", alerts=(), **bar):
    known = {"name": "$a_b$\x1b", "unit": "it", "pass": 1, "total": 10, "rate": 1, "count": count}
    etas = {"eta": 5, "eta_low": None, "eta_high": None, "elapsed": elapsed - 1, "state": state}
    whole = {"schema": 1, "elapsed": elapsed, "state": state, "ranks": 2, "alerts": alerts}
    return json.dumps(whole | {"bars": [known | etas | bar]}) + "\n"


def run(folder, content, *options):
    (folder / "h.jsonl").write_bytes(content.encode() if isinstance(content, str) else content)
    command = [sys.executable, "-m", "rankbar.plot", "h.jsonl", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=90)


def drawn(folder, content):
    (folder / "h.jsonl").write_text(content)
    last = _history.read(folder / "h.jsonl")[0][-1]
    figure = plot._draw(last, list(last.bars))
    return {line.get_label(): list(line.get_ydata()) for axes in figure.axes for line in axes.lines}


def test_a_real_jobs_history_is_drawn_with_its_alert(folder, python):
    job = python(
        """
        for step in rankbar.track(range(60), "$a_b$ \\x1b"):
            time.sleep(0.03)
            if step == 40: wait_for("go")
        """,
        RANKBAR_HISTORY=folder / "real",
        RANKBAR_STALL_AFTER=1,
    )
    job.until_alert("stalled")
    job.release()
    job.finish()
    history = (folder / "real").read_text()
    assert run(folder, history).stdout == "h.png\n"
    assert (folder / "h.png").read_bytes().startswith(b"\x89PNG")
    assert run(folder, history, "-o", "h.svg").stderr == ""
    for words in ("$a_b$ \\x1b", "it a second", "real finish", "1. stalled: rank 0"):
        assert words in (folder / "h.svg").read_text()


def test_the_real_finish_is_each_passs_own_and_a_failed_pass_has_none(folder):
    ended = {"pass": 2, "elapsed": 1, "previous": {"pass": 1, "count": 10, "elapsed": 8}}
    lines = drawn(folder, status(2, 1) + status(6, 5) + status(10, 1, **ended))
    assert lines["real finish"][:2] == [7, 3] and all(map(math.isnan, lines["real finish"][2:]))
    assert drawn(folder, status(2, 1) + status(11, 10, "done"))["real finish"] == [9, 0]
    assert "real finish" not in drawn(folder, status(2, 1) + status(3, 2, "failed"))


def test_a_requeued_jobs_last_run_is_drawn_and_a_cut_line_is_named(folder):
    history = status(2, 1) + status(9, 8) + status(2, 3) + status(3, 4)[:40]
    assert drawn(folder, history)["count"] == [3]
    done = run(folder, history)
    assert done.returncode == 0 and "run 2 of 2" in done.stderr and "from line 4" in done.stderr


@pytest.mark.parametrize(
    "content, options, words",
    [
        ("", [], "holds no Status"),
        (b"\xff\x00[1]\n{}\n" + b"[" * 99_999, [], "holds no Status"),
        ('{"schema": 2}', [], "newer rankbar"),
        (status(2, 1), ["--bar", "other"], "no bar 'other'"),
        (status(2, 1), ["--run", "2"], "runs 1 to 1"),
        (status(2, 1), ["-o", "missing/h.png"], "cannot write"),
        (status(2, 1), ["-o", "h.jsonl"], "the history itself"),
    ],
    ids=range(7),
)
def test_bad_input_gets_one_line(folder, content, options, words):
    done = run(folder, content, *options)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1) and words in done.stderr
