import copy
import gc
import os
import pickle
import signal
import threading
import time
import weakref

import numpy as np
import pytest
from helpers import bars, brief

import rankbar


def now():
    return brief(rankbar.status())


def test_a_bar_takes_the_options_and_calls_of_the_core(here):
    with rankbar.Bar("read", source=400, initial=2, unit="docs", pass_=3) as bar:
        bar.add()
        bar.add(np.int64(4))
        bar.add(n=3)
        bar.cover(60)
        bar.cover_to(100)
        bar.counter("tokens").add(2**53 + 1)
        bar.gauge("loss").set(0.5)
        bar.set_label("reading")
        seen = bars(rankbar.status())["read"]
        assert (seen["count"], seen["pass"], seen["unit"]) == (10, 3, "docs")
        assert seen["counters"]["tokens"]["count"] == 2**53 + 1
        assert (seen["gauges"], seen["label"]) == ({"loss": 0.5}, "reading")
        bar.set_total(12)
    bar.add()
    assert now() == {"read": (3, 10, 12, "done")}


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda: rankbar.Bar("a", work="even"), ValueError, "'lockstep'"),
        (lambda: rankbar.Bar("a", total=1.5), TypeError, "total must be a whole number"),
        (lambda: rankbar.Bar("a", total=10**30), OverflowError, "total must be less"),
        (lambda: rankbar.Bar(7), TypeError, "name must be a str"),
        (lambda: rankbar.Bar("a").add(0.5), TypeError, "float"),
        (lambda: rankbar.Bar("a").add(count=1), TypeError, "only n"),
        (lambda: list(rankbar.track(5)), TypeError, "not iterable"),
        (lambda: rankbar.join("world"), TypeError, "mpi4py communicator"),
        (lambda: rankbar.join(display="loud"), ValueError, "'log' or 'off'"),
        (lambda: rankbar.join(interval="fast"), TypeError, "interval cannot be 'fast'"),
    ],
)
def test_misuse_is_an_error_that_names_its_cause(here, call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_any_str_is_a_name(here):
    rankbar.Bar(os.fsdecode(b'caf\xe9\n"{}\0'), total=1e3, unit="\udcff").finish()
    assert now() == {'caf\\udce9\n"{}\0': (1, 0, 1000, "done")}


def test_an_item_counts_when_its_loop_body_ends(here):
    seen = [now()["items"][1:3] for _ in rankbar.track("abc", "items")]
    assert seen == [(0, 3), (1, 3), (2, 3)]
    assert now() == {"items": (1, 3, 3, "done")}


def test_each_loop_over_a_tracked_loader_is_a_pass_and_only_the_first_resumes(here):
    loader = rankbar.track([1, 2, 3], "train", initial=5)
    assert len(loader) == 3
    assert next(loader) == 1 and list(loader) == [2, 3]
    assert now() == {"train": (1, 8, 8, "done")}
    assert sum(loader) == 6
    assert now() == {"train": (2, 3, 3, "done")}


def test_a_loader_that_next_has_drained_starts_again(here):
    loader = rankbar.track([1, 2], "train")
    assert [next(loader, None) for _ in range(3)] == [1, 2, None]
    assert list(loader) == [1, 2] and now() == {"train": (2, 2, 2, "done")}


def test_a_length_that_cannot_be_had_is_unknown(here):
    class Stream(list):
        def __len__(self):
            return self.dataset.__len__()

    assert [now()["stream"][2] for _ in rankbar.track(Stream("ab"), "stream")] == [None, None]


@pytest.mark.parametrize("leaves_early", [False, True])
def test_ctrl_c_while_a_loop_ends_is_not_lost(here, monkeypatch, leaves_early):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setitem(rankbar._job.flushers, "waits", interrupt)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        for _ in rankbar.track("ab", "waits"):
            if leaves_early:
                break
        time.sleep(0.1)
    signal.signal(signal.SIGINT, before)


def test_a_daemon_thread_inside_a_loader_at_exit_does_not_abort(python):
    job = python("""
        import threading
        class Loader:
            def __iter__(self, sleep=time.sleep):
                save("inside", True)
                while True: sleep(0.001)
        class SlowToEnd:
            def __del__(self, sleep=time.sleep): sleep(0.3)
        sys.modules["slow to end"] = SlowToEnd()
        threading.Thread(target=iter, args=[rankbar.track(Loader())], daemon=True).start()
        wait_for("inside")
    """)
    assert job.wait() == 0, job.describe()


def test_break_finishes_a_pass_and_an_exception_fails_it(here):
    def broken():
        yield 1
        raise OSError

    for _ in rankbar.track(range(9), "left"):
        break
    with pytest.raises(ZeroDivisionError):
        for number in rankbar.track(range(9), "body"):
            assert 1 / (2 - number)
    with pytest.raises(OSError):
        list(rankbar.track(broken(), "fetch"))
    with pytest.raises(KeyError), rankbar.Bar("block"):
        raise KeyError
    assert now() == {
        "left": (1, 1, 9, "done"),
        "body": (1, 2, 9, "failed"),
        "fetch": (1, 1, None, "failed"),
        "block": (1, 0, None, "failed"),
    }


def test_a_bar_goes_on_over_several_tracked_loops(here):
    bar = rankbar.Bar("files", source=2)
    assert [*bar.track("ab"), *bar.track("cde")] == list("abcde")
    assert now()["files"][1::2] == (5, "running")


def test_an_iterator_in_a_cycle_is_collected_and_its_pass_ends(here):
    class Loader:
        def __iter__(self):
            return self

        def __next__(self):
            return 1

    loader = Loader()
    loader.tracked = iter(rankbar.track(loader, "cycle"))
    next(loader.tracked)
    gone = weakref.ref(loader)
    del loader
    gc.collect()
    assert gone() is None and now()["cycle"][3] == "done"


def test_threads_that_share_a_bar_or_an_iterator_count_exactly(here):
    bar = rankbar.Bar("added")
    items = iter(rankbar.track(range(40_000), "drawn"))
    threads = [threading.Thread(target=lambda: [bar.add() for _ in items]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [bar[1] for bar in now().values()] == [40_000, 40_000]


def test_copies_count_nothing(here):
    bar = rankbar.Bar("work")
    held = bar, bar.counter("tokens"), bar.gauge("loss")
    for copied, counter, gauge in (pickle.loads(pickle.dumps(held)), copy.deepcopy(held)):
        copied.add()
        counter.add()
        gauge.set(1)
        copied.finish()
    seen = bars(rankbar.status())["work"]
    assert (seen["count"], seen["state"], seen["gauges"]) == (0, "running", {})
    assert seen["counters"]["tokens"]["count"] == 0


def test_importing_loads_no_framework_and_starts_nothing(python):
    job = python("""
        libraries = open("/proc/self/maps").read()
        save("seen", [sorted({"torch", "jax", "mpi4py", "numpy", "tqdm"} & set(sys.modules)),
                      "libmpi" in libraries, len(os.listdir("/proc/self/task"))])
    """)
    assert job.wait() == 0 and job.err == ""
    assert job.read("seen") == [[], False, 1]


@pytest.mark.parametrize(
    "ending, code, state",
    [
        ("pass", 0, "done"),
        ("sys.exit(0)", 0, "done"),
        ("sys.exit(3)", 3, "failed"),
        ("1 / 0", 1, "failed"),
        ("os.kill(os.getpid(), 2); time.sleep(60)", -signal.SIGINT, "failed"),
    ],
)
def test_exit_keeps_its_code_and_writes_the_last_status(python, ending, code, state):
    job = python(f"""
        import signal; signal.signal(2, signal.default_int_handler)
        bar = rankbar.Bar("work", total=5); bar.add(4); {ending}
    """)
    assert job.wait() == code, job.describe()
    assert (job.status["state"], job.status["bars"][0]["count"]) == (state, 4)


def test_forked_children_count_nothing_and_say_nothing(python):
    job = python("""
        for _ in rankbar.track(range(30), "forks"):
            if os.fork() == 0:
                with rankbar.phase("child"):
                    list(rankbar.track(range(9), "forks"))
                rankbar.status(), rankbar.close()
                sys.exit()
            assert os.wait()[1] == 0
    """)
    assert brief(job.finish()) == {"forks": (1, 30, 30, "done")}
    assert len(job.lines("job done")) == 1
