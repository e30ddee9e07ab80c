import inspect
import io

import pytest
import tqdm as original
from helpers import bars, brief

import rankbar
from rankbar import tqdm, trange


def now():
    return brief(rankbar.status())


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
    for epoch in range(5000):
        list(tqdm("ab", f"epoch {epoch}"))
    seen = rankbar.status()["bars"]
    assert len(seen) < 100 and (seen[-1]["label"], seen[-1]["count"]) == ("epoch 4999", 2)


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
