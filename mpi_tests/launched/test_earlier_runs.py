"""A job that is run again takes its ETA from the earlier run, until it contradicts that."""

import json
import os

import pytest
from harness import END, JOIN, bar, eventually, history_in, item, wait_for


def stages(total=20, second="solve", end=END, hold=()):
    """A second with no bar, then one stage with a total and one without."""
    return [
        JOIN,
        ["sleep", 1],
        *hold,
        bar("load", total=total),
        ["repeat", total, item(0.05, "load")],
        ["finish", "load"],
        bar(second),
        ["repeat", 60, item(0.05, second)],
        *end,
    ]


@pytest.fixture
def run(launch, folder):
    """Runs a job to its end, and returns it with its history."""

    def run_one(steps, ranks=2, code=0, meanwhile=lambda job: None, **variables):
        history = folder / "history.jsonl"
        history.unlink(missing_ok=True)
        own = {"XDG_STATE_HOME": folder, "RANKBAR_REMEMBER": "", "RANKBAR_HISTORY": history}
        job = launch(ranks, steps, **own | variables)
        meanwhile(job)
        assert (job.wait() == 0) == (code == 0), job.describe()
        return job, history_in(history)

    return run_one


def profiles(folder):
    return list(folder.glob("rankbar/profiles/*"))


def with_job_eta(history):
    return [status for status in history if status["eta"] is not None]


def test_a_second_run_knows_the_jobs_end_and_an_unknown_length(run, folder):
    job, first = run(stages())
    assert with_job_eta(first) == [] and not job.lines("earlier run")
    [profile] = profiles(folder)
    assert json.loads(profile.read_text())["rankbar_profile"] == 1
    assert profile.stat().st_mode & 0o777 == 0o600

    def let_it_start_once_it_has_an_eta(job):
        history = folder / "history.jsonl"
        eventually(
            lambda: history.exists() and '"earlier_run":{' in history.read_text(), job.describe
        )
        job.release()

    steps = stages(hold=[wait_for("go")])
    job, second = run(steps, meanwhile=let_it_start_once_it_has_an_eta, RANKBAR_TIME_LIMIT="1h")
    early = with_job_eta(second)[0]
    assert early["earlier_run"]["elapsed"] == pytest.approx(first[-1]["elapsed"], abs=0.01)
    assert early["bars"] == []
    assert early["eta_low"] < early["eta"] < early["eta_high"] and early["eta"] > 2.5
    solving = [each for status in second[:-1] for each in status["bars"][1:] if each["remembered"]]
    assert solving and (solving[0]["total"], solving[0]["estimated"]) == (120, True)
    assert job.lines("by an earlier run") and second[-1]["eta"] is None


def test_other_input_other_stages_and_another_size_are_not_predicted(run, folder):
    run(stages())
    [profile] = profiles(folder)
    saved = profile.read_bytes()
    _, history = run(stages(total=30))
    assert all(status["bars"] == [] for status in with_job_eta(history))
    profile.write_bytes(saved)
    _, history = run(stages(second="other"))
    assert with_job_eta(history) and all(len(each["bars"]) < 2 for each in with_job_eta(history))
    profile.write_bytes(saved)
    assert with_job_eta(run(stages(), ranks=1)[1]) == []


def test_only_a_job_that_is_done_and_not_over_at_once_is_remembered(run, folder):
    run(stages(end=[["exit", 1]]), code=1)
    run([JOIN, bar(total=1), *item(0), *END])
    run(stages(), RANKBAR_REMEMBER=0)
    assert profiles(folder) == []


def test_a_profile_that_cannot_be_read_or_written_does_no_harm(run, folder):
    run(stages())
    [profile] = profiles(folder)
    profile.unlink()
    os.mkfifo(profile)
    assert with_job_eta(run(stages())[1]) == [] and profile.is_file()
    job, history = run(stages(), XDG_STATE_HOME=profile)
    assert history[-1]["state"] == "done" and not job.lines("profile")


def test_the_time_limit_is_foreseen_while_only_a_short_stage_is_open(run, launch, folder):
    def steps(hold):
        later = [bar("solve", total=10), ["repeat", 10, item(0.1, "solve")]]
        return [JOIN, bar("load"), *hold, *item(1, "load"), ["finish", "load"], *later, *END]

    run(steps([]), ranks=1)
    [profile] = profiles(folder)
    stored = json.loads(profile.read_text())
    stored["duration"] *= 1000
    for each in stored["bars"]:
        for point in each["points"]:
            point[0] *= 1000
    profile.write_text(json.dumps(stored))
    own = {"XDG_STATE_HOME": folder, "RANKBAR_REMEMBER": 1, "RANKBAR_TIME_LIMIT": "10m"}
    job = launch(1, steps([wait_for("go")]), **own)
    text = job.until_alert("time_limit")["text"]
    assert text.startswith("going by an earlier run, the work will not finish")
    assert "--time=" in text
