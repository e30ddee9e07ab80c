"""What earlier releases have stored opens whole."""

import json
import os
import re
import shutil
import time

import pytest
from harness import TIMEOUT, eventually, rankbar
from released import KEPT
from wrapped import brief, wrapped


def like(new, old):
    """`new` without the keys that `old` lacks."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: like(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(like, new, old))
    return new


@pytest.mark.parametrize("name", ["done", "failed", "running", "array_task", "wrapped"])
def test_a_status_file_keeps_every_key_and_value(folder, name):
    path = shutil.copyfile(KEPT / f"{name}.json", folder / "status.json")
    os.utime(path, (time.time() + TIMEOUT,) * 2)  # so that it does not go stale meanwhile
    written = json.loads(path.read_text())
    done = rankbar("status", path, "--json")
    assert (done.returncode, done.stderr) == (0, "")
    shown = like(json.loads(done.stdout), written)
    if written["state"] == "running":
        file_age = shown["age"] - written["age"]
        assert file_age >= 0
        written["age"] = shown["age"]
        written["time_left"] = pytest.approx(written["time_left"] - file_age)
    else:
        written["time_left"] = None  # as the release showed a job that has ended
    assert shown == written

    report = rankbar("status", path).stdout
    assert all(alert["text"] in report for alert in written["alerts"])
    assert all(f"{bar['count']}/" in report for bar in written["bars"])


def test_an_old_status_file_of_a_running_job_is_stale(folder):
    path = shutil.copyfile(KEPT / "running.json", folder / "status.json")
    os.utime(path, ns=(path.stat().st_mtime_ns - 3600 * 10**9,) * 2)
    shown = json.loads(rankbar("status", path, "--json").stdout)
    assert shown["state"] == "stale"
    assert shown["bars"][0]["count"] == json.loads(path.read_text())["bars"][0]["count"]


def test_a_history_of_the_first_release_says_what_was_not_measured(report, folder):
    histories = [path for path in KEPT.glob("*.jsonl") if path.stem != "wrapped"]
    assert histories
    for history in histories:
        text = report(history, "--html", folder / "page.html")
        assert re.search(r"Time lost\n +not measured", text), text


def test_a_report_keeps_every_key_and_value(report):
    written = json.loads((KEPT / "wrapped.report.json").read_text())
    assert like(report(KEPT / "wrapped.jsonl", "--json"), written) == written


def test_a_program_file_and_a_profile_are_still_used(folder, start):
    days = "for day in $(seq 0 12); do sleep 0.2; echo day $day of 12; done"
    (folder / "ocean").write_text(f"#!/bin/sh\nuntil [ -e go ]; do sleep 0.02; done; {days}")
    (folder / "ocean").chmod(0o755)
    own = {"XDG_STATE_HOME": folder, "RANKBAR_REMEMBER": 1, "RANKBAR_PROGRAMS": KEPT / "programs"}
    job = start(wrapped("./ocean"), **own)
    job.release()
    assert brief(job.finish()) == ("done", 0, 12, 12) and job.lines("12/12 days")

    # A profile is named after the program, and then after its arguments and its folder.
    [stored], [profile] = KEPT.glob("profiles/*"), folder.glob("rankbar/profiles/*")
    assert profile.name.split("-")[0] == stored.name.split("-")[0]
    shutil.copyfile(stored, profile)
    (folder / "go").unlink()
    job = start(wrapped("./ocean"), **own)
    earlier = eventually(lambda: job.status.get("earlier_run"), job.describe)
    assert earlier["elapsed"] == json.loads(stored.read_text())["duration"]
