"""An unfinished job is never shown as complete, nor a stuck one as healthy."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import (
    BARRIER,
    CLOSE,
    END,
    JOIN,
    MULTIPLE,
    NO_MPI,
    PLAIN,
    bar,
    count,
    eventually,
    item,
    rankbar,
    status_of,
    wait_for,
    write_added,
)

FINISH = ["finish", "work"]


def whole_job(level, *work):
    return [["from_environment"], *work, CLOSE] if level == NO_MPI else [JOIN, *work, *END]


def report_of(job):
    return rankbar("status", job.folder / "status.json").stdout


@pytest.fixture
def named(folder):
    """The variables of a job that the command knows as "j"."""
    return {"RANKBAR_DIR": folder / "state", "RANKBAR_JOB": "j"}


@pytest.mark.parametrize(
    "ranks, level, work, items, covered",
    [
        (1, MULTIPLE, "shard", [750], [9]),
        (3, PLAIN, "shard", [100, 250, 400], [3, 9, 15]),
        (2, MULTIPLE, "lockstep", [750, 750], [9, 9]),
        (2, NO_MPI, "queue", [700, 50], [8, 1]),
    ],
)
def test_a_pass_that_ends_short_of_its_source_says_how_far_it_got(
    launch, named, ranks, level, work, items, covered
):
    def steps(rank):
        done = [["add", "work", items[rank]], ["cover_to", "work", covered[rank]]]
        return whole_job(level, bar(work=work, source=100), *done, FINISH)

    job = launch(ranks, steps, level, **named)
    final = job.finish()
    for text in (job.err, rankbar("status", "j", **named).stdout):
        assert "work: ended at 9%, 750 it in " in text and "100%" not in text
    assert "100%" not in rankbar("status", **named).stdout
    for status in (final, status_of("j", named["RANKBAR_DIR"])):
        (shown,) = status["bars"]
        assert (status["state"], shown["state"], shown["total"]) == ("done", "done", None)
        assert shown["fraction"] == pytest.approx(0.09)


@pytest.mark.parametrize(
    "work, total, items, ending",
    [
        ("shard", 50, [50, 4], [FINISH]),
        ("lockstep", 100, [54, 54], []),
        ("queue", 100, [4, 50], []),
    ],
)
def test_a_pass_that_ends_short_of_its_total_says_how_far_it_got(
    launch, work, total, items, ending
):
    def steps(rank):
        return [JOIN, bar(work=work, total=total), ["add", "work", items[rank]], *ending, *END]

    job = launch(2, steps)
    (shown,) = job.finish()["bars"]
    for text in (job.err, report_of(job)):
        assert "work: ended at 54%, 54/100 it in " in text and "100%" not in text
    assert (shown["state"], shown["fraction"]) == ("done", pytest.approx(0.54))


@pytest.mark.parametrize("length", [{}, {"total": 750}, {"source": 1}], ids=str)
def test_a_pass_that_reaches_its_end_or_has_no_length_is_complete(launch, length):
    # Ten tenths add up to a little less than 1.
    work = ["repeat", 10, [["add", "work", 75], ["cover", "work", 0.1]]]
    job = launch(1, [JOIN, bar(**length), work, *END])
    (shown,) = job.finish()["bars"]
    assert job.lines("work: done, 100% 750/750 it") and shown["fraction"] == pytest.approx(1)


@pytest.mark.parametrize(
    "ranks, level, work", [(1, MULTIPLE, "shard"), (2, PLAIN, "lockstep"), (2, NO_MPI, "shard")]
)
def test_a_resume_starts_where_its_source_stands_and_that_is_not_speed(
    launch, named, ranks, level, work
):
    step_time, first, last = 0.05, 4200, 10000
    loop = [
        part
        for step in range(first + 1, first + 200)
        for part in (*item(step_time), ["cover_to", "work", step / 4000])
    ]
    resumed = bar(work=work, source=last / 4000, initial=first)
    job = launch(ranks, whole_job(level, resumed, *loop, wait_for("go")), level, **named)
    copies = ranks if work == "shard" else 1

    for steps in (10, 40, 80):
        job.until_count(copies * (first + steps))
        assert re.search(r"work: 4[234]% ", report_of(job)), report_of(job)
        (shown,) = job.status["bars"]
        step = shown["count"] / copies
        assert shown["fraction"] == pytest.approx(step / last, abs=0.005)
        assert shown["eta"] is None or shown["eta"] > 0.7 * step_time * (last - step)
    assert shown["eta"] is not None
    assert shown["rate"] < 1.3 * copies / step_time
    assert shown["total"] == pytest.approx(copies * last, rel=0.1)


def check_shown_as_stalled(named):
    def published():
        status = status_of("j", named["RANKBAR_DIR"])
        return status if status["alerts"] else None

    def report():
        return rankbar("status", "j", **named).stdout

    status = eventually(published, report)
    assert "job stalled" in report() and re.search(r" for \d", report())
    assert not re.search(r"ETA \d|: enough", report()), report()
    listed = rankbar("status", **named).stdout
    assert re.search(r"^j +- +stalled .*\d +- +\d", listed, re.M)  # with no ETA before LEFT
    assert status["state"] == "running"
    for shown in status["bars"]:
        assert (shown["eta"], shown["eta_low"], shown["eta_high"]) == (None, None, None)


def check_shown_as_running(named):
    def report():
        return rankbar("status", "j", **named).stdout

    eventually(lambda: re.search(r"job running.*ETA \d.*: enough", report(), re.S), report)
    assert re.search(
        r"^j +- +running .*\d +\d+[ms]\w* +\d", rankbar("status", **named).stdout, re.M
    )


@pytest.mark.parametrize("level, work", [(MULTIPLE, "lockstep"), (NO_MPI, "shard")])
def test_a_stalled_job_is_shown_as_stalled_with_no_eta_until_it_goes_on(launch, named, level, work):
    bars = [bar(work=work, total=6000), bar("other", work=work, total=9000)]
    step = [*item(0.01), ["add", "other", 1]]
    steps = whole_job(level, *bars, ["until", "hang", step], wait_for("go"), ["until", "end", step])
    job = launch(2, steps, level, RANKBAR_STALL_AFTER=2, RANKBAR_TIME_LIMIT="10h", **named)
    check_shown_as_running(named)
    job.release("hang")
    job.until_alert("stalled")
    check_shown_as_stalled(named)
    job.release()
    check_shown_as_running(named)


def test_a_job_with_a_silent_rank_is_shown_as_stalled_with_no_eta(launch, named):
    steps = [JOIN, bar(total=20000), ["until", "go", item(0.01)], *END]
    job = launch(3, steps, RANKBAR_TIME_LIMIT="10h", **named)
    check_shown_as_running(named)
    os.kill(job.pid(1), signal.SIGSTOP)
    job.until_alert("silent")
    check_shown_as_stalled(named)
    os.kill(job.pid(1), signal.SIGCONT)
    check_shown_as_running(named)


def standing_still(work):
    begin = [bar(work=work, total=1000), ["repeat", 20, item(0.05)]]
    return [JOIN, *begin, wait_for("go"), ["until", "end", item(0.05)], *END]


@pytest.mark.parametrize("level, work", [(MULTIPLE, "lockstep"), (PLAIN, "shard")])
def test_a_standstill_is_shown_long_before_it_is_an_alert(launch, level, work):
    job = launch(2, standing_still(work), level)
    status = job.until(lambda status: status["bars"][0]["quiet"] > 12)
    assert status["bars"][0]["quiet"] < status["elapsed"] and not status["alerts"]
    for text in (report_of(job), eventually(lambda: job.lines("no progress"), job.describe)[0]):
        assert re.search(r"work: .*no progress for \d\ds", text), text  # and so never before 10 s
    job.release()
    job.until(lambda status: status["bars"][0]["quiet"] < 1)
    assert "no progress" not in report_of(job)


def test_the_live_bar_shows_a_standstill_while_it_lasts(window):
    window.run(2, standing_still("lockstep"))
    window.until(r"^work .*no progress for \d\ds")
    window.release()
    eventually(lambda: "no progress" not in window.text(), window.text)


@pytest.mark.parametrize("level, work", [(MULTIPLE, "lockstep"), (PLAIN, "shard")])
def test_steps_that_no_longer_advance_the_source_raise_an_alert_and_end_the_eta(
    launch, level, work
):
    def steps_of(size, end):
        return ["until", end, [*item(0.005), ["cover", "work", size]]]

    loops = [steps_of(1e-3, "collapse"), steps_of(1e-13, "go"), steps_of(1e-3, "end")]
    job = launch(2, [JOIN, bar(work=work, source=25), *loops, *END], level, RANKBAR_STALL_AFTER=6)
    job.until(lambda status: status["elapsed"] > 3 and status["bars"][0]["eta"])
    job.release("collapse")
    status = job.until(lambda status: status["alerts"])
    [alert] = status["alerts"]
    assert alert["kind"] == "stalled" and "source no longer advances" in alert["text"], alert
    assert status["bars"][0]["eta"] is None
    job.release()
    job.until(lambda status: not status["alerts"] and status["bars"][0]["eta"])


def fill_with_bytes(disk):
    with contextlib.suppress(OSError), open(disk / "filler", "ab", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


def fill_with_files(disk):
    with contextlib.suppress(OSError):
        for number in range(1000):
            (disk / f"filler{number}").touch()


@pytest.mark.parametrize(
    "level, fill", [(NO_MPI, fill_with_bytes), (NO_MPI, fill_with_files), (PLAIN, fill_with_bytes)]
)
def test_a_full_disk_gets_a_warning_and_no_rank_is_blamed(launch, folder, namespaces, level, fill):
    def steps(rank):
        work = [bar(), ["until", "go", item(0.02)]]
        if level == PLAIN:  # it needs the directory only while a rank holds up the rounds
            work = [bar(), ["add", "work", 1]] if rank == 0 else work
            work += [FINISH, BARRIER]
        return whole_job(level, *work, write_added(rank))

    (folder / "disk").mkdir()
    mount = 'mount -t tmpfs -o size=256k,nr_inodes=64 tmpfs disk && exec "$@"'
    rig = ["unshare", "--mount", "sh", "-c", mount, "sh"]
    job = launch(3, steps, level, rig=rig, RANKBAR_DIR=folder / "disk/state", RANKBAR_STALL_AFTER=4)
    began = job.until_count(400)["elapsed"]
    disk = Path(f"/proc/{job.pid(0)}/root{folder}/disk")

    def keep_full(status):
        fill(disk)  # each file that a rank replaces gives some room back
        return status["elapsed"] > began + 10

    job.until(keep_full)
    assert not job.lines("pid") and not job.lines("stalled"), job.err
    assert job.lines("No space left")
    for filler in disk.glob("filler*"):
        filler.unlink()
    job.until_count(count(job.status) + 100)
    job.release()
    assert (job.finish()["state"], count(job.status)) == ("done", sum(job.added(3)))
    assert not job.lines("pid"), job.err


@pytest.fixture
def publish(launch, named):
    """Publishes, as the job "j", what a later release might write."""
    status = launch(1, whole_job(NO_MPI, bar(total=9), ["add", "work", 4]), NO_MPI).finish()
    path = named["RANKBAR_DIR"] / "j.rankbar/run/status.json"
    path.parent.mkdir(parents=True)

    def write(state, bar_state="running", age=0):
        bars = [status["bars"][0] | {"state": bar_state}]
        path.write_text(json.dumps(status | {"job": "j", "state": state, "bars": bars}))
        os.utime(path, (path.stat().st_mtime - age,) * 2)
        return path

    return write


@pytest.mark.parametrize("age", [0, 3600])
def test_an_unknown_state_is_shown_as_it_is_written(publish, named, age):
    path = publish("paused", age=age)
    for target in ("j", path):
        assert "job paused" in rankbar("status", target, **named).stdout
        assert json.loads(rankbar("status", target, "--json", **named).stdout)["state"] == "paused"
    assert re.search(r"^j +- +paused ", rankbar("status", **named).stdout, re.M)
    assert json.loads(rankbar("status", "--json", **named).stdout)["state"] == "paused"


def test_a_bars_unknown_state_is_shown_as_it_is_written(publish, named):
    publish("running", bar_state="paused")
    assert "work: paused" in rankbar("status", "j", **named).stdout
    assert status_of("j", named["RANKBAR_DIR"])["bars"][0]["state"] == "paused"


def test_an_unknown_state_cannot_control_the_terminal(publish, named):
    publish("a\x1b[2Jb", bar_state="a\x1b[2Jb")
    for target in ([], ["j"]):
        shown = rankbar("status", *target, **named).stdout
        assert r"a\x1b[2Jb" in shown and "\x1b" not in shown


def test_watch_ends_on_an_old_file_with_an_unknown_state(publish, named):
    publish("paused", age=3600)
    watched = rankbar("watch", "j", **named)
    assert watched.returncode == 1 and "job paused" in watched.stderr
