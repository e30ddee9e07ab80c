"""Rates, ETAs and counts that a user sees while a short job runs."""

import json

import pytest
from helpers import brief, torchrun

# Sleeps until an absolute time, so that the pace holds on a busy machine too.
SLEEP_UNTIL = """
        def sleep_until(moment): time.sleep(max(moment - time.monotonic(), 0))
"""


@pytest.mark.parametrize("skipping_takes", [0, 0.9])
def test_batches_that_a_resume_skips_are_not_speed(python, skipping_takes):
    job = python(f"""{SLEEP_UNTIL}
        start, seen = time.monotonic(), []
        for batch in rankbar.track(range(1000), "train"):
            if batch < 900:
                if {skipping_takes}: sleep_until(start + {skipping_takes} * batch / 900)
                continue
            if batch == 900: start = time.monotonic()
            if batch >= 920: seen += rankbar.status()["bars"]
            if batch == 930: break
            sleep_until(start + (batch - 899) / 10)
        save("seen", seen)
    """)
    job.finish()
    for bar in job.read("seen"):
        assert bar["rate"] == pytest.approx(10, rel=0.3)
        assert bar["eta"] == pytest.approx((1000 - bar["count"]) / 10, rel=0.4)


def test_a_lockstep_bar_does_not_run_back_when_a_rank_is_heard_late(folder, python):
    program = """
        first = os.environ["RANK"] == "0"
        if not first: wait_for("late")
        with rankbar.Bar("train", total=100, work="lockstep") as bar:
            bar.add(63 if first else 30)
            wait_for("go")
            bar.add(37 if first else 70)
    """
    history = folder / "history.jsonl"
    job = python(program, launcher=torchrun(2), RANKBAR_HISTORY=history)
    counts = [job.until(lambda status: status["elapsed"] > 1)["bars"][0]["count"]]
    job.release("late")
    counts += [job.until(lambda status: status["bars"][0]["ranks"] == 2)["bars"][0]["count"]]
    job.release()
    assert brief(job.finish()) == {"train": (1, 100, 100, "done")}
    assert counts == sorted(counts)
    lines = map(json.loads, history.read_text().splitlines())
    counts = [bar["count"] for line in lines for bar in line["bars"]]
    assert counts == sorted(counts)


@pytest.mark.parametrize("paces", [[0.02, 0.02, 0.1], [0.02, 0.15, 0]], ids=["last", "middle"])
def test_the_eta_of_epochs_is_never_shorter_than_that_of_a_slow_epochs_batches(python, paces):
    job = python(f"""
        seen = []
        for pace in rankbar.track({paces}, "epochs"):
            for batch in rankbar.track(range(30), "batches"):
                time.sleep(pace)
                seen.append({{bar["name"]: bar["eta"] for bar in rankbar.status()["bars"]}})
        save("seen", seen)
    """)
    job.finish()
    both = [etas for etas in job.read("seen") if None not in etas.values()]
    assert both and [etas for etas in both if etas["epochs"] < etas["batches"]] == []
