"""`rankbar report` says where a job's time went, and what it does not know."""

import json
import os
import re
import signal

import pytest
from browser import Browser
from harness import BARRIER, END, JOIN, ROOT, bar, eventually, item, rankbar, wait_for, write_script
from wrapped import wrapped

HOSTILE = '</title></svg><img src=x onerror="alert(1)">&amp;\x1b[2J'


@pytest.fixture
def shared(folder):
    return {"RANKBAR_DIR": folder / "shared", "RANKBAR_JOB": "j"}


@pytest.fixture
def report(folder, shared):
    def report_on(*words):
        result = rankbar("report", *(words or ["j"]), **shared)
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(result.stdout) if "--json" in words else result.stdout

    return report_on


@pytest.fixture
def browser(folder, namespaces):
    opened = Browser(folder)
    yield opened
    opened.close()


def core_seconds(loss):
    return 3600 * loss["core_hours"]


def uneven_shards(rank, name="work"):
    """Rank 1 takes three times as long as the others."""
    one = ["phase", "load", item(0.18 if rank == 1 else 0.06, name)]
    return [JOIN, bar(name, total=100), ["repeat", 100, [one]], ["finish", name], BARRIER, *END]


def test_it_names_the_rank_that_the_others_were_done_before(launch, shared, report, folder):
    history = folder / "history.jsonl"
    job = launch(3, uneven_shards, RANKBAR_HISTORY=history, SLURM_CPUS_PER_TASK=8, **shared)
    elapsed = job.finish()["elapsed"]
    figures = report("j", "--json")
    assert core_seconds(figures) == pytest.approx(3 * 8 * elapsed)
    assert figures["bars"] == [{"name": "work", "seconds": job.status["bars"][0]["elapsed"]}]
    assert figures["phases"]["load"] == pytest.approx(elapsed * 5 / 9, rel=0.2)
    early = figures["losses"]["finished_early"]
    assert core_seconds(early) == pytest.approx(2 * 8 * elapsed * 2 / 3, rel=0.2)
    assert early["ranks"] == [
        {"rank": 1, "host": job.status["host"], "core_hours": pytest.approx(early["core_hours"])}
    ]
    assert figures["losses"]["waiting"] is None
    [alert] = figures["alerts"]
    assert (alert["kind"], alert["ranks"]) == ("slow", [1]) and 0 < alert["raised"] < elapsed
    assert figures["time_to_ask"]["seconds"] == pytest.approx(1.1 * elapsed)

    text = report()
    assert len(text.splitlines()) <= 24 and text.startswith("j: job done after")
    assert "--time=00:01:00" in text and re.search("waiting and communicating +not measured", text)
    [line] = job.lines("largest loss: done before the last rank")
    assert "100% waiting for rank 1" in line and line.split("rank, ", 1)[1] in text
    assert report(history, "--json")["losses"] == figures["losses"]


def test_waiting_in_mpi_is_measured_in_a_program_that_nobody_edited(launch, shared, report):
    def steps(rank):
        return [["repeat", 400, [["sleep", 0.04 if rank == 1 else 0.01], BARRIER]], ["finalize"]]

    job = launch(2, steps, shell="exec " + " ".join(map(str, wrapped())), **shared)
    elapsed = job.finish()["elapsed"]
    waiting = report("j", "--json")["losses"]["waiting"]
    assert core_seconds(waiting) == pytest.approx(0.75 * elapsed, rel=0.25)
    assert [one["rank"] for one in waiting["ranks"]] == [1]
    assert "waiting for rank 1" in job.lines("largest loss: waiting")[0]


def test_a_job_that_hangs_and_is_killed_keeps_its_alert_and_stacks(launch, shared, report):
    def steps(rank):
        hang = wait_for("never") if rank == 1 else BARRIER
        return [JOIN, bar(total=1000, work="lockstep"), ["repeat", 40, item(0.05)], hang]

    job = launch(2, steps, RANKBAR_STALL_AFTER=3, **shared)

    def alert_with_stacks():
        return [alert for alert in report("j", "--json")["alerts"] if alert["stacks"]]

    job.until_alert("stalled")
    eventually(alert_with_stacks, job.describe)
    assert report().startswith("j: job stalled after")
    os.kill(job.pid(0), signal.SIGKILL)
    job.wait()
    eventually(lambda: report("j", "--json")["status"]["state"] == "stale", job.describe)
    figures = report("j", "--json")
    [alert] = alert_with_stacks()
    assert alert["kind"] == "stalled" and alert["raised"] > 5 and alert["cleared"] is None
    assert core_seconds(figures["losses"]["stalled"]) >= 2 * 3
    assert figures["time_to_ask"]["seconds"] > 50 and "last ETA" in figures["time_to_ask"]["basis"]
    assert "unfinished, 4% 40/1000" in report() and "MPI_Barrier" in report()


def test_a_failed_job_without_an_eta_gets_no_time_to_ask_for(launch, shared, report):
    job = launch(1, [JOIN, bar(), ["repeat", 10, item(0.1)], ["exit", 3]], **shared)
    assert job.wait() == 3 and not job.lines("largest loss")
    assert report().startswith("j: job failed") and "not known" in report()
    assert report("j", "--json")["time_to_ask"] is None


def test_steps_add_up_and_earlier_launches_are_left_out(folder, start, shared, report):
    def step(name, **variables):
        steps = [
            ["from_environment"],
            bar(name, total=10),
            ["repeat", 10, item(0.05, name)],
            END[0],
        ]
        return start(write_script(folder, 1, steps, "no MPI"), **shared, **variables).finish()

    step("first")
    elapsed = step("first")["elapsed"]
    assert report("j", "--json")["runs_left_out"] == 1
    elapsed += step("second")["elapsed"]
    figures = report("j", "--json")
    assert [each["name"] for each in figures["bars"]] == ["first", "second"]
    assert core_seconds(figures) == pytest.approx(elapsed)


def test_a_history_of_the_first_release_says_what_was_not_measured(report, folder):
    histories = list((ROOT / "mpi_tests").rglob("*.jsonl"))
    assert histories
    for history in histories:
        text = report(history, "--html", folder / "page.html")
        assert re.search(r"Time lost\n +not measured", text), text


def test_bad_files_are_named_and_half_a_line_loses_nothing_else(launch, folder, report):
    history = folder / "history.jsonl"
    steps = [JOIN, bar(total=30), ["repeat", 30, item(0.05)], *END]
    launch(1, steps, RANKBAR_HISTORY=history).finish()
    whole = report(history)
    history.write_text(history.read_text() + '{"schema": 1, "ti')
    cut = rankbar("report", history)
    assert (cut.returncode, cut.stdout) == (0, whole) and "is cut short" in cut.stderr

    def error(*words):
        result = rankbar("report", *words)
        assert (result.returncode, result.stdout) == (1, "")
        return result.stderr

    assert "made from" in error(history, "--html", history)
    assert "cannot write" in error(history, "--html", folder / "no/such/page.html")
    assert "neither" in error("no-such-job")
    for content, words in [("", "is empty"), ("text\n" * 10**6, "is no history: line 1")]:
        history.write_text(content)
        assert words in error(history)


def test_the_page_loads_nothing_and_keeps_names_as_text(launch, shared, report, folder, browser):
    history, page = folder / "history.jsonl", folder / "page.html"
    shared["RANKBAR_JOB"] = HOSTILE
    launch(3, lambda rank: uneven_shards(rank, HOSTILE), RANKBAR_HISTORY=history, **shared).finish()
    assert "\x1b" not in report(HOSTILE, "--html", page)
    browser.open(page)
    requests = browser.seen("Network.requestWillBeSent")
    assert [each["request"]["url"] for each in requests] == [page.as_uri()]
    assert browser.seen("Log.entryAdded") == [] and browser.each("img, script", "1") == []
    shown = HOSTILE.replace("\x1b", "\\x1b")
    assert browser.evaluate("document.title") == f"Job {shown}"
    assert shown in browser.each("th", "e.innerText")
    assert browser.evaluate("document.documentElement.scrollWidth") <= 1000
    # Progress, throughput, the ETA and the truth each span most of the job.
    widths = browser.each("path.line", "e.getBBox().width")
    assert len(widths) == 4 and min(widths) > 500
    assert len(browser.each("rect.alert", "1")) == 2
    hot = browser.each("rect.heat4, rect.heat5", "e.textContent")
    assert hot and all(text.startswith("rank 1:") for text in hot)

    # The same history, as a job of 10,000 ranks would write it.
    lines = [json.loads(line) for line in history.read_text().splitlines()]
    for status in lines:
        status["ranks"] = 10_000
        status["time_use"]["slowness"] = [5 if band == 20 else 1 for band in range(32)]
    history.write_text("".join(json.dumps(status) + "\n" for status in lines))
    report(history, "--html", page)
    browser.open(page)
    [[text, height]] = browser.each(
        "rect.heat5", "[e.textContent, e.getBoundingClientRect().height]"
    )
    assert text.startswith("slowest of ranks 6250-6562") and height >= 8
    labels = browser.each("text", "[e.textContent, e.getBoundingClientRect().toJSON()]")
    boxes = [box for text, box in labels if text.startswith("rank ")]
    assert len(boxes) == 16 and page.stat().st_size < 100_000
    assert all(
        above["bottom"] <= below["top"] for above, below in zip(boxes, boxes[1:], strict=False)
    )
