"""Random calls, made on our tqdm and on the real one."""

import io
import math
import random

import pytest
import tqdm as original

import rankbar

pytestmark = pytest.mark.filterwarnings("ignore::tqdm.TqdmWarning")  # about a count below 0

TOTALS = [None, 0, 1, 7, 40, 100, 10**12, 3.0, 2.5, 0.004, 99.9, math.inf]
AMOUNTS = [0, 1, 1, 1, 2, 10, 2.0, 0.1, 0.25, 0.001, 1.5, -1, -0.5]
POSITIONS = [0, 1, 5, 60, 0.5, 2.25]
OPTIONS = {
    "total": TOTALS,
    "initial": POSITIONS,
    "unit_scale": [False, True, 1, 32, 0.1, 2.5],
    "unit_divisor": [1000, 1024],
    "unit": ["B", "step"],
    "leave": [True, False, None],
    "disable": [False, False, True],
    "postfix": [{"loss": 0.5}, "warm"],
}
# Calls that are compared in the body of a loop too.
CALLS_ANYWHERE = ["bar.refresh()", "bar.set_description('other')", "bar.set_postfix(loss=1)"]


class Pair:
    """Both bars, and the calls so far as a program that repeats a failure."""

    def __init__(self, iterable, options, with_status):
        self.with_status = with_status
        self.program = [f"bar = tqdm({iterable}, **{options})"]
        self.hidden = options.get("disable", False)
        self.closed = False
        # With these the real one's n is up to date after every item. Ours counts also when it is
        # disabled, so it is compared with one that is not.
        eager = {"mininterval": 0, "miniters": -math.inf, "file": io.StringIO(), "disable": False}
        self.real = original.tqdm(eval(iterable), "work", **options | eager)
        self.ours = rankbar.tqdm(eval(iterable), "work", **options)
        self.scopes = [{"bar": bar, "inf": math.inf} for bar in (self.real, self.ours)]
        self.compare()

    def run(self, call):
        self.program.append(call)
        for scope in self.scopes:
            exec(call, scope)
        real, ours = (scope.get("item") for scope in self.scopes)
        assert ours == real, self
        was_open, self.closed = not self.closed, self.real.disable
        self.compare()
        if was_open and self.closed and self.real.leave is not False:
            self.compare_status()  # for the last time: it no longer follows n

    def compare(self):
        assert self.ours.n == pytest.approx(self.real.n, abs=1e-9), self
        assert self.ours.total == self.real.total, self
        if not self.closed:
            self.compare_status()

    def compare_status(self):
        if not self.with_status:
            return
        shown = rankbar.status()["bars"]
        if self.hidden:
            assert shown == [], self
            return
        [bar], real = shown, self.real
        assert self.ours.disable == self.closed, self
        if real.total and real.total != math.inf:
            assert bar["fraction"] == pytest.approx(self.real_fraction(), abs=1e-6), self
        elif not self.closed and real.n > 0 and (bar["total"] is None or not bar["estimated"]):
            assert bar["total"] is None and bar["fraction"] is None, self

    def real_fraction(self):
        if self.real.n >= self.real.total:  # past its total, the real one shows no percentage
            return 1
        values = self.real.format_dict | {"bar_format": "{percentage}", "ncols": None}
        return max(float(self.real.format_meter(**values)) / 100, 0)

    def __repr__(self):
        return "\n".join(self.program)


def some_calls(pair, draw):
    for _ in range(draw.randrange(12)):
        calls = [f"bar.update({draw.choice(AMOUNTS)})" for _ in range(6)]
        calls += ["bar.update()", draw.choice(CALLS_ANYWHERE)]
        calls += [f"bar.n = bar.last_print_n = {draw.choice(POSITIONS)}"]
        calls += [f"bar.total = {draw.choice(TOTALS)}"]
        if not pair.closed:  # ours would start a pass, on purpose
            calls += [f"bar.reset({draw.choice(TOTALS)})"]
        pair.run(draw.choice(calls))


def a_loop(pair, draw):
    pair.run("items = iter(bar)")
    for _ in range(draw.randrange(1, 12)):
        pair.run("item = next(items, None)")
        if draw.random() < 0.2:
            pair.run(draw.choice(CALLS_ANYWHERE))
    pair.run("del items")  # as break does


def compare_on(seeds, with_status):
    for seed in seeds:
        rankbar.close(), rankbar.join(display="off")
        draw = random.Random(seed)
        length = draw.choice([0, 1, 5, 8, 100])
        iterable = draw.choice(["None", f"range({length})", f"(x for x in range({length}))"])
        options = {key: draw.choice(each) for key, each in OPTIONS.items() if draw.random() < 0.4}
        pair = Pair(iterable, options, with_status)
        some_calls(pair, draw)
        if iterable != "None":
            a_loop(pair, draw), a_loop(pair, draw)
        pair.run("bar.close()")
        some_calls(pair, draw)


def test_n_and_total_are_tqdms_after_every_call(here):
    compare_on(range(200), with_status=False)


def test_the_percentage_is_tqdms_after_every_call_too(here):
    compare_on(range(200, 1000), with_status=True)
