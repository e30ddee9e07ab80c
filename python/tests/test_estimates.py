"""Rates, ETAs and counts that a user sees while a short job runs."""

import pytest
from harness import history_in, rankbar
from helpers import brief


@pytest.mark.parametrize("skipping_takes", [0, 0.9])
def test_batches_that_a_resume_skips_are_not_speed(python, skipping_takes):
    """Skip, in mpi_tests/measure/speed_test.cpp, has how soon and how exactly."""
    job = python(f"""
        for batch in rankbar.track(range(1000), "train"):
            time.sleep({skipping_takes} / 900 if batch < 900 else 0.1)
            [bar] = rankbar.status()["bars"] if batch > 910 else [{{"eta": None}}]
            if bar["eta"] and bar["rate"] < 11:
                save("seen", bar)
                break
    """)
    job.finish()
    bar = job.read("seen")
    assert bar["count"] < 950 and bar["eta"] > 0.6 * (1000 - bar["count"]) / 10


def test_a_lockstep_bar_does_not_run_back_when_a_rank_is_heard_late(folder, script, several):
    program = """
        first = os.environ["RANK"] == "0"
        if not first: wait_for("late")
        with rankbar.Bar("train", total=100, work="lockstep") as bar:
            bar.add(63 if first else 30)
            wait_for("go")
            bar.add(37 if first else 70)
    """
    history = folder / "history.jsonl"
    path = script(program)
    job, _ = [several(path, RANK=rank, WORLD_SIZE=2, RANKBAR_HISTORY=history) for rank in range(2)]
    counts = [job.until(lambda status: status["elapsed"] > 1)["bars"][0]["count"]]
    job.release("../late")
    counts += [job.until(lambda status: status["bars"][0]["ranks"] == 2)["bars"][0]["count"]]
    job.release("../go")
    assert brief(job.finish()) == {"train": (1, 100, 100, "done")}
    assert counts == sorted(counts)
    counts = [bar["count"] for line in history_in(history) for bar in line["bars"]]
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


@pytest.mark.parametrize(("limit", "count", "converged"), [(100, 7, True), (3, 3, False)])
def test_a_loop_ends_by_converging_or_at_its_limit(python, limit, count, converged):
    job = python(f"""
        with rankbar.Bar("solve", target=2e-7, limit={limit}) as bar:
            for step in range(1, {limit} + 1):
                bar.add()
                bar.residual(10.0**-step)
                if 10.0**-step < 2e-7: break
    """)
    [bar] = job.finish()["bars"]
    assert (bar["count"], bar["total"], bar["limit"]) == (count, None, limit)
    assert (bar["converged"], bar["residual"]) == (converged, pytest.approx(10.0**-count))


def test_ranks_that_converge_get_an_eta_and_a_chart_of_the_residual(folder, script, several):
    path = script("""
        with rankbar.Bar("solve", target=1e-9, limit=10**6) as bar:
            for step in range(1, 10**5):
                time.sleep(0.02)
                bar.add()
                bar.residual(step**-2)
                if os.path.exists("go"): break
    """)
    history = folder / "history.jsonl"
    job, _ = [several(path, RANK=rank, WORLD_SIZE=2, RANKBAR_HISTORY=history) for rank in range(2)]
    [bar] = job.until(lambda now: now["bars"][0]["ranks"] == 2 and now["bars"][0]["eta"])["bars"]
    assert bar["work"] == "lockstep" and bar["eta"] < bar["at_most"] / 100
    job.release("../go")
    job.finish()
    assert rankbar("report", history, "--html", folder / "page.html").returncode == 0
    assert "solve: the residual and its target" in (folder / "page.html").read_text()
