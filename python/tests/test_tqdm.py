import copy
import inspect
import io
import pickle
import sys
import threading
import time

import numpy as np
import pytest
import tqdm as original
from helpers import bars, brief

import rankbar
from rankbar import tqdm, trange


def now():
    return brief(rankbar.status())


def shown(name, *keys):
    bar = bars(rankbar.status())[name]
    return tuple(bar[key] for key in keys)


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [(each.name, each.default) for each in found if each.kind == each.POSITIONAL_OR_KEYWORD]


@pytest.mark.parametrize(
    "method",
    [
        "__init__",
        "update",
        "close",
        "clear",
        "refresh",
        "unpause",
        "reset",
        "display",
        "write",
        "external_write_mode",
        "wrapattr",
        "set_description",
        "set_description_str",
        "set_postfix",
        "set_postfix_str",
        "set_lock",
        "get_lock",
        "format_interval",
    ],
)
def test_the_signature_is_tqdms(method):
    assert parameters(getattr(tqdm, method)) == parameters(getattr(original.tqdm, method))


def test_a_program_sees_what_it_would_see_of_tqdm(here):
    def use(kind):
        seen = []
        with kind(total=10, desc="a", initial=2, file=io.StringIO()) as bar:
            bar.update(), bar.update(2.5), bar.update(-1)
            seen += [bar.n, bar.total, len(bar), bool(bar), bar.desc]
            bar.n, bar.total = 7, 20
            bar.set_description("b"), bar.set_postfix_str("c")
            seen += [bar.n, bar.format_dict["total"], bar.desc, bar.postfix]
            bar.reset(3)
            seen += [bar.n, bar.total, kind.format_interval(3725)]
        letters = kind("xyz", file=io.StringIO())
        seen += [len(letters), "y" in letters, list(letters)]
        with kind.wrapattr(io.BytesIO(b"12345"), "read", file=io.StringIO()) as stream:
            return seen + [stream.read(2), stream.tell()]

    assert use(tqdm) == use(original.tqdm)
    assert list(reversed(tqdm("xyz"))) == list("zyx")


def test_fractions_add_up_and_a_stream_is_counted(here):
    with tqdm(total=3.0, desc="seconds") as bar:
        for _ in range(30):
            bar.update(0.1)
        bar.update(float("nan")), bar.update(float("inf"))
    with tqdm.wrapattr(io.BytesIO(), "write", total=float("inf"), desc="bytes") as stream:
        stream.write(b"12345")
    assert now() == {"seconds": (1, 3, 3, "done"), "bytes": (1, 5, 5, "done")}


def test_a_description_at_every_step_is_a_label_of_one_bar(here):
    for step in (bar := trange(10_000, desc="train")):
        bar.set_description(f"step {step}")
        bar.set_postfix(loss=1 / (step + 1), mode="warm")
    [seen] = rankbar.status()["bars"]
    assert (seen["name"], seen["pass"], seen["count"]) == ("train", 1, 10_000)
    assert (seen["label"], seen["gauges"]) == ("step 9999 [mode=warm]", {"loss": 1e-4})


def test_a_new_description_for_every_bar_does_not_use_up_the_names(here):
    for number in range(5000):
        list(tqdm("ab", f"file {chr(0x4E00 + number)}"))
    seen = rankbar.status()["bars"]
    assert len(seen) < 100
    assert (seen[-1]["label"], seen[-1]["count"]) == (f"file {chr(0x4E00 + 4999)}", 2)


def test_nested_bars_with_one_description_or_none_stay_apart(here):
    for _ in tqdm(range(2), "loop"):
        for _ in tqdm(range(3), "loop"):
            for _ in tqdm(range(4)):
                pass
    [unnamed] = set(now()) - {"loop", "loop (2)"}
    assert unnamed.startswith("test_tqdm.py:")
    assert [bar[:2] for bar in now().values()] == [(1, 2), (2, 3), (6, 4)]


def test_a_lone_disabled_bar_starts_nothing(python):
    job = python("""
        bar = rankbar.tqdm(range(5), disable=True)
        save("seen", [sum(bar), bar.n, len(os.listdir("/proc/self/task"))])
    """)
    assert (job.wait(), job.err, job.read("seen")) == (0, "", [10, 5, 1])


def test_bars_disabled_on_all_ranks_but_0_still_count(script, several):
    path = script("""
        rank = int(os.environ["RANK"])
        for step in (bar := rankbar.trange(10 + rank, desc="train", disable=rank != 0)):
            bar.set_description(f"rank {rank} at {step}")
        list(rankbar.trange(5, desc="quiet", disable=True))
        if rank == 0:
            list(rankbar.trange(7, desc="alone"))
    """)
    ranks = [several(path, RANK=rank, WORLD_SIZE=3) for rank in range(3)]
    seen = bars(ranks[0].finish())
    assert {name: (bar["count"], bar["ranks"]) for name, bar in seen.items()} == {
        "train": (33, 3),
        "alone": (7, 1),
    }
    assert ranks[0].lines("1 of 3 ranks") and not ranks[0].lines("quiet")
    assert [(rank.wait(), rank.err) for rank in ranks[1:]] == [(0, "")] * 2


def test_initial_is_part_of_the_iterables_length(here):
    bar = tqdm(range(100), "resumed", initial=60)
    for _ in range(40):
        bar.update()
    assert (bar.n, bar.total, now()["resumed"][1:3]) == (100, 100, (100, 100))


@pytest.mark.parametrize("total, step", [(2.5, 0.1), (0.004, 0.00016), (1, 0.04)])
def test_the_log_has_the_true_percentage_of_a_sum_of_floats(python, total, step):
    job = python(f"""
        with rankbar.tqdm(total={total}, desc="time") as bar:
            for _ in range(10): bar.update({step})
            wait_for("go")
            for _ in range(15): bar.update({step})
    """)
    job.until(lambda _: job.lines("%"))
    assert " 40%" in job.lines("%")[0]
    job.release()
    [bar] = job.finish()["bars"]
    assert bar["count"] == bar["total"] and bar["fraction"] == 1


@pytest.mark.parametrize(
    "total, step, steps",
    [(2.5, 0.1, 25), (0.004, 0.0001, 40), (1, np.float32(0.01), 100), (1000, 0.1, 10_000)],
)
def test_a_sum_of_floats_is_complete_at_its_last_step_and_no_sooner(here, total, step, steps):
    with tqdm(total=total, desc="time") as bar:
        for _ in range(steps - 1):
            bar.update(step)
        count, whole_total = shown("time", "count", "total")
        assert count < whole_total
        bar.update(step)
    assert shown("time", "count") == (whole_total,) and shown("time", "fraction") == (1,)


@pytest.mark.parametrize("work, initial, fraction", [("shard", 0, 0.5), ("queue", 1, 0.75)])
def test_fractions_add_up_over_ranks(script, several, work, initial, fraction):
    path = script(f"""
        total = {{"shard": 2.5, "queue": 14 / 3}}["{work}"]
        with rankbar.tqdm(total=total, initial={initial}, work="{work}") as bar:
            bar.update(0.5 if os.environ["RANK"] == "0" else 2.0)
    """)
    first, _ = [several(path, RANK=rank, WORLD_SIZE=2) for rank in range(2)]
    assert first.finish()["bars"][0]["fraction"] == pytest.approx(fraction, abs=1e-4)


@pytest.mark.parametrize("unknown", [None, 0, float("inf")])
def test_a_total_can_be_taken_away_and_given_again(here, unknown):
    bar = tqdm(total=10, desc="work")
    bar.update(4)
    bar.total = unknown
    assert shown("work", "count", "total") == (4, None)
    bar.total = 8
    assert shown("work", "total", "fraction") == (8, 0.5)


def test_a_total_that_was_shown_and_is_taken_away_does_not_come_back_as_an_estimate(here):
    bar = tqdm(total=10, desc="work")
    bar.update(4)
    time.sleep(0.6)  # for rankbar's thread to publish the total
    bar.total = None
    assert shown("work", "total", "estimated", "fraction") == (None, False, None)


def test_a_total_of_0_is_an_empty_shard_until_the_bar_counts(here):
    bar = tqdm(total=0, desc="work")
    assert shown("work", "total") == (0,)
    bar.update()
    assert shown("work", "count", "total") == (1, None)


def test_a_closed_bar_counts_no_more_until_it_is_reset(here):
    bar = tqdm("abc", "letters")
    assert list(bar) == list(bar) == list("abc")
    bar.update(5)
    assert bar.n == 3 and now() == {"letters": (1, 3, 3, "done")}
    bar.reset()
    assert list(bar) == list("abc") and now() == {"letters": (2, 3, 3, "done")}


@pytest.mark.parametrize("step", [1, 4])
def test_a_loop_that_also_updates_by_hand_ends_at_its_own_count(here, step):
    def use(bar):
        seen = []
        for _ in bar:
            bar.update(step)
            seen.append(bar.n)
        return seen, bar.n

    assert use(original.tqdm(range(10), file=io.StringIO()))[1] == 10
    assert use(tqdm(range(10), "work")) == (list(range(step, 11 * step, step)), 10)
    assert now() == {"work": (1, 10, 10, "done")}


def test_a_copy_keeps_n_and_counts_for_nobody(here):
    bar = tqdm(total=10, desc="work")
    bar.update(3)
    for copied in (copy.deepcopy(bar), pickle.loads(pickle.dumps(bar))):
        copied.update(2)
        assert copied.n == 5
    assert now() == {"work": (1, 3, 10, "running")}


def test_true_for_unit_scale_asks_for_prefixes(python):
    job = python("""
        import io
        with rankbar.tqdm(total=5_000_000, desc="decimal", unit_scale=True) as bar:
            bar.update(2_500_000)
            wait_for("go")
        with rankbar.tqdm(total=2**21, desc="binary", unit_scale=1, unit_divisor=1024) as bar:
            bar.update(2**21)
        with rankbar.tqdm.wrapattr(io.BytesIO(b"12"), "read", desc="stream") as stream:
            stream.read()
        list(rankbar.trange(3, desc="plain", unit_divisor=1024))
    """)
    job.until(lambda _: job.lines("50%"))
    assert "2.50M/5.00M" in job.lines("50%")[0]
    job.release()
    divisors = {name: bar["divisor"] for name, bar in bars(job.finish()).items()}
    assert not divisors.pop("plain")
    assert divisors == {"decimal": 1000, "binary": 1024, "stream": 1024}


def test_a_number_for_unit_scale_multiplies_what_is_shown_but_not_n(here):
    bar = tqdm(range(10), "samples", unit_scale=32)
    seen = [(bar.n, *shown("samples", "count", "total")) for _ in bar]
    assert seen == [(n, 32 * n, 320) for n in range(10)]
    assert now() == {"samples": (1, 320, 320, "done")}
    list(tqdm(range(30), "tenths", unit_scale=0.1))
    assert now()["tenths"] == (1, 3, 3, "done")


def test_threads_that_share_a_scaled_bar_or_its_loop_count_exactly(here):
    bar = tqdm(desc="updated", unit_scale=2)
    items = iter(tqdm(range(20_000), "drawn", unit_scale=3))
    threads = [threading.Thread(target=lambda: [bar.update() for _ in items]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert (bar.n, [seen[1] for seen in now().values()]) == (20_000, [40_000, 60_000])


@pytest.mark.parametrize("outer, inner", [(True, False), (None, None)])
def test_an_inner_bar_that_is_not_to_be_left_goes_when_it_is_done(python, outer, inner):
    job = python(f"""
        for _ in rankbar.trange(2, desc="outer", leave={outer}):
            for _ in rankbar.trange(3, desc="inner", leave={inner}):
                save("inside", [bar["name"] for bar in rankbar.status()["bars"]])
    """)
    assert brief(job.finish()) == {"outer": (1, 2, 2, "done")}
    assert job.read("inside") == ["outer", "inner"] and not job.lines("inner")


def test_a_bar_that_fails_is_left_all_the_same(here):
    with pytest.raises(KeyError), tqdm(desc="work", leave=False):
        raise KeyError
    assert now()["work"][3] == "failed"


@pytest.mark.parametrize("closes", [True, False])
@pytest.mark.parametrize("text", ["Epoch {}", "Epoch {:3}/12"])
def test_a_description_that_changes_only_in_its_digits_is_the_next_pass(here, text, closes):
    for epoch in range(1, 13):
        for part in ("train", "test"):
            bar = tqdm(total=2, desc=f"{text.format(epoch)} {part}")
            bar.update(2)
            if closes:
                bar.close()
    seen = [(bar["pass"], bar["label"]) for bar in rankbar.status()["bars"]]
    assert seen == [(12, f"{text.format(12)} train"), (12, f"{text.format(12)} test")]


def test_numbered_bars_stay_apart_if_they_run_together_or_come_from_other_lines(here):
    for _ in range(2):
        for bar in [tqdm(total=5, desc=f"worker {number}") for number in range(3)]:
            bar.close()
    list(tqdm("ab", "worker 3"))
    passes = {name: bar[0] for name, bar in now().items()}
    assert passes == {"worker 0": 2, "worker 1": 2, "worker 2": 2, "worker 3": 1}


def test_the_variable_that_disables_tqdm_disables_ours(python):
    job = python("save('sum', sum(rankbar.trange(5)))", TQDM_DISABLE=1)
    assert (job.wait(), job.err, job.read("sum"), job.read("status.json")) == (0, "", 10, None)


def test_variables_give_defaults_and_arguments_win(python):
    program = """
        import io, tqdm
        for kind in (tqdm.tqdm, rankbar.tqdm):
            made = [kind(file=io.StringIO(), disable=False),
                    kind(total=3, desc="given", unit="it", leave=True, disable=False, initial=0,
                         unit_scale=False, file=io.StringIO())]
            keys = "desc total n unit unit_scale unit_divisor leave disable postfix".split()
            save(kind.__module__, [[getattr(bar, key, None) for key in keys] for bar in made])
    """
    variables = {"DESC": "set", "TOTAL": 7.5, "INITIAL": 2, "UNIT": "B", "UNIT_SCALE": 1}
    variables |= {"UNIT_DIVISOR": 1024, "LEAVE": "", "DISABLE": 1, "POSTFIX": "warm", "NCOLS": 9}
    job = python(program, **{f"TQDM_{name}": value for name, value in variables.items()})
    assert job.wait() == 0, job.describe()
    assert job.read("rankbar._tqdm") == job.read("tqdm.std")


def test_0_turns_a_variable_off_and_a_bad_number_is_a_warning(python):
    job = python("list(rankbar.trange(5, desc='work'))", TQDM_DISABLE=0, TQDM_TOTAL="many")
    assert brief(job.finish()) == {"work": (1, 5, 5, "done")}
    assert len(job.lines('TQDM_TOTAL="many" is not a number')) == 1


def test_epochs_that_all_ranks_take_together_also_show_one_ranks_count(script, several):
    path = script("""
        for epoch in rankbar.trange(3, desc="epochs"):
            if epoch == 2: wait_for("go")
    """)
    first, _ = [several(path, RANK=rank, WORLD_SIZE=2, RANKBAR_LOG_INTERVAL=1) for rank in range(2)]
    [bar] = first.until_count(4)["bars"]
    assert (bar["total"], bar.get("per_rank")) == (6, {"count": 2, "total": 3})
    first.until(lambda _: first.lines("2/3 on each rank"))
    first.release("../go")
    assert brief(first.finish()) == {"epochs": (1, 6, 6, "done")}


def test_layout_arguments_can_be_read_back(here):
    with tqdm(total=1, ncols=80, mininterval=2, position=3, file=sys.stdout) as bar:
        assert (bar.ncols, bar.mininterval, bar.pos, bar.fp) == (80, 2, -3, sys.stdout)


def test_the_largest_total_means_no_end_and_a_count_stops_at_the_largest(here):
    endless, huge = tqdm(total=sys.maxsize, desc="endless"), rankbar.Bar("huge")
    endless.update()
    for _ in range(5):
        huge.add(2**62)
    huge.add()
    assert (shown("endless", "total", "eta"), shown("huge", "count")) == (
        (None, None),
        (2**63 - 1,),
    )


def test_a_running_jobs_file_leaves_out_old_done_bars_and_the_last_has_them_all(python):
    job = python("""
        import rankbar
        for number in range(300):
            with rankbar.Bar(f"file {number}", total=1) as bar: bar.add()
        with rankbar.Bar("last"):
            wait_for("go")
            assert len(rankbar.status()["bars"]) == 301
    """)
    status = job.until(lambda status: "last" in bars(status))
    assert (status["omitted_bars"], list(bars(status))[::100]) == (200, ["file 200", "last"])
    job.release()
    status = job.finish()
    assert (status["omitted_bars"], len(status["bars"])) == (0, 301)
