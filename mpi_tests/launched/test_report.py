"""`rankbar report` says where a job's time went, and what it does not know."""

import html
import math
import os
import re
import signal

import pytest
from harness import BARRIER, END, JOIN, bar, eventually, item, rankbar, wait_for, write_script
from report_fixtures import HOSTILE, uneven_shards
from wrapped import wrapped


def core_seconds(loss):
    return 3600 * loss["core_hours"]


def test_it_names_the_rank_that_the_others_were_done_before(launch, shared, report, folder):
    history = folder / "history.jsonl"
    job = launch(3, uneven_shards, RANKBAR_HISTORY=history, SLURM_CPUS_PER_TASK=8, **shared)
    elapsed = job.finish()["elapsed"]
    figures = report("j", "--json")
    assert core_seconds(figures) == pytest.approx(3 * 8 * elapsed)
    assert figures["bars"] == [{"name": "work", "seconds": job.status["bars"][0]["elapsed"]}]
    assert 0 < figures["phases"]["load"] < elapsed
    early = figures["losses"]["finished_early"]
    assert 0 < core_seconds(early) < 2 * 8 * elapsed
    assert early["ranks"] == [
        {"rank": 1, "host": job.status["host"], "core_hours": pytest.approx(early["core_hours"])}
    ]
    assert figures["losses"]["waiting"] is None
    [alert] = figures["alerts"]
    assert (alert["kind"], alert["ranks"]) == ("slow", [1]) and 0 < alert["raised"] < elapsed
    assert figures["time_to_ask"]["seconds"] == pytest.approx(1.1 * elapsed)

    text = report()
    assert len(text.splitlines()) <= 24 and text.startswith("j: job done after")
    assert f"--time=00:{math.ceil(1.1 * elapsed / 60):02}:00" in text
    assert re.search("waiting and communicating +not measured", text)
    [line] = job.lines("largest loss: done before the last rank")
    assert "100% waiting for rank 1" in line and line.split("rank, ", 1)[1] in text
    assert report(history, "--json")["losses"] == figures["losses"]


def test_waiting_in_mpi_is_measured_in_a_program_that_nobody_edited(launch, shared, report):
    def steps(rank):
        return [["repeat", 400, [["sleep", 0.04 if rank == 1 else 0.01], BARRIER]], ["finalize"]]

    job = launch(2, steps, shell="exec " + " ".join(map(str, wrapped())), **shared)
    elapsed = job.finish()["elapsed"]
    waiting = report("j", "--json")["losses"]["waiting"]
    assert 0 < core_seconds(waiting) < 2 * elapsed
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


def test_a_history_file_gives_the_last_jobs_attempts_and_no_other_run(folder, start, report):
    history = folder / "history.jsonl"

    def attempt(job, code):
        ending = ["exit", code] if code else END[0]
        steps = [["from_environment"], bar(total=10), ["repeat", 5 if code else 10, item(0.05)]]
        command = write_script(folder, 1, [*steps, ending], "no MPI")
        # A shell of its own, since the runs of one script are steps, and not attempts.
        started = start(
            ["sh", "-c", '"$@"; exit $?', "sh", *command], RANKBAR_JOB=job, RANKBAR_HISTORY=history
        )
        assert started.wait() == code
        return started.status["elapsed"]

    attempt("j", 0)
    elapsed = attempt("j", 3)
    attempt("other", 3)
    elapsed += attempt("j", 0)
    figures = report(history, "--json")
    assert (figures["status"]["state"], figures["status"]["attempts"]["count"]) == ("done", 2)
    assert figures["runs_left_out"] == 2 and core_seconds(figures) == pytest.approx(elapsed)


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


def test_the_page_has_charts_and_keeps_names_as_text(launch, shared, report, folder):
    launch(
        1, [JOIN, bar(HOSTILE, total=30), ["repeat", 30, item(0.05, HOSTILE)], *END], **shared
    ).finish()
    assert "\x1b" not in report("j", "--html", folder / "page.html")
    page = (folder / "page.html").read_text()
    assert "<svg" in page and "<img src=x" in html.unescape(page)
    assert not re.search("<img|<script|\x1b", page)
