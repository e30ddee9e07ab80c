"""What `rankbar status` says of a solver's log, as its residual falls, levels off or runs away."""

import json

import pytest
from harness import rankbar

LINE = r"step (?P<step>\d+) residual (?P<residual>\S+) after (?P<clock>\d+) s"
OPTIONS = ["--match", LINE, "--target", "1e-6", "--limit", 1000]


@pytest.fixture
def solved(folder):
    """The Status and the text for a log of steps that take 10 s each."""

    def read(residuals):
        lines = (
            f"step {n} residual {r:.3e} after {10 * n} s\n" for n, r in enumerate(residuals, 1)
        )
        log = folder / f"{len(list(folder.glob('*.log')))}.log"
        log.write_text("".join(lines))
        status = json.loads(rankbar("status", "--json", log, *OPTIONS).stdout)
        return status, rankbar("status", log, *OPTIONS).stdout

    return read


def falling(steps):
    return [10 ** (-step / 10) for step in range(1, steps + 1)]


def test_a_falling_residual_has_an_eta_far_below_that_of_the_limit(solved):
    status, text = solved(falling(30))
    [bar] = status["bars"]
    assert bar["eta_low"] < 300 < bar["eta_high"] and bar["at_most"] == pytest.approx(
        9700, rel=0.02
    )
    assert (bar["flat_for"], bar["fraction"], status["alerts"]) == (None, None, [])
    assert "at most 2h4" in text and "not fallen" not in text


def test_a_plateau_is_said_and_is_no_alert(solved):
    status, text = solved(falling(30) + [1e-3, 1.2e-3] * 25)
    assert (status["state"], status["alerts"]) == ("running", [])
    assert "which has not fallen for 50 steps" in text
    assert solved(falling(30) + [1e-3] * 10)[0]["bars"][0]["flat_for"] is None


def test_a_residual_that_runs_away_has_diverged_but_one_that_rises_and_recovers_has_not(solved):
    [alert] = solved(falling(10) + [10.0**n for n in range(9)])[0]["alerts"]
    assert alert["kind"] == "diverged" and "a million times its first value" in alert["text"]
    assert solved(falling(10) + [1, 10, 1000])[0]["alerts"] == []
    assert solved([*falling(10), 1e9, 1e3, 1e-2])[0]["alerts"] == []


def test_inner_iterations_give_an_eta_within_the_first_step(folder):
    """The first of 50 steps will take eight iterations of 100 s, and the others five each."""

    def bar_after(iterations):
        log = folder / f"{iterations}.out"
        log.write_text(
            "  Program PWSCF v.7.2 starts on  1Jan2024 at 10: 0: 0\n  nstep = 50\n"
            "  scf convergence threshold = 1.0E-08\n  Molecular Dynamics Calculation\n"
            + "".join(
                f"  iteration #{n:3} ecut= 20.00 Ry\n"
                f"  total cpu time spent up to now is {100 * n}.0 secs\n"
                f"  estimated scf accuracy < {10.0**-n:.1E} Ry\n"
                for n in range(1, iterations + 1)
            )
        )
        return json.loads(rankbar("status", "--json", log).stdout)["bars"][0]

    assert bar_after(1)["eta"] is None
    for iterations in (3, 7):
        bar = bar_after(iterations)
        assert (bar["count"], bar["total"], bar["inner"]["count"]) == (0, 50, iterations)
        assert bar["eta_low"] < 100 * (8 - iterations + 49 * 5) < bar["eta_high"]
