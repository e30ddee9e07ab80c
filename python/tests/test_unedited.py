"""`python -m rankbar` on programs that do not know of rankbar."""

import sys

import pytest
from harness import eventually, history_in
from helpers import brief


def test_the_script_runs_as_it_would_without(unedited, folder):
    (folder / "beside.py").write_text("")
    code = """
        import beside, pickle, sys
        class Own: pass
        print(__name__, sys.argv[1:], pickle.loads(pickle.dumps(Own)) is Own, "tqdm" in sys.modules)
        sys.exit(7)
    """
    job = unedited(code, "-m", "--", "--help", "train.py")
    assert (job.wait(), job.out) == (7, "__main__ ['-m', '--', '--help', 'train.py'] True False\n")


def test_a_module_runs_and_a_missing_script_is_named(start, folder):
    (folder / "job.py").write_text("import tqdm; list(tqdm.trange(3, desc='work'))")
    status = start([sys.executable, "-m", "rankbar", "-m", "job"]).finish()
    assert brief(status) == {"work": (1, 3, 3, "done")}
    missing = start([sys.executable, "-m", "rankbar", "nowhere.py"])
    assert missing.wait() == 2 and "there is no script 'nowhere.py'" in missing.err


def test_each_of_tqdms_own_ways_is_shown_and_tqdm_draws_nothing(unedited):
    job = unedited("""
        import asyncio, tqdm, tqdm.asyncio, tqdm.auto, tqdm.contrib, tqdm.contrib.concurrent
        assert tqdm.tqdm.__module__ == "tqdm.std"
        assert list(tqdm.auto.tqdm("abc", "auto", disable=None)) == list("abc")
        list(tqdm.contrib.tenumerate("abcd", desc="contrib"))
        tqdm.contrib.concurrent.thread_map(str, range(5), desc="threads")
        async def gather():
            await tqdm.asyncio.tqdm.gather(*map(asyncio.sleep, [0] * 7), desc="async")
        asyncio.run(gather())
        class Own(tqdm.tqdm):
            def update_to(self, n, total): self.total = total; self.update(n - self.n)
        with Own(desc="subclass", initial=1, postfix=[{"a": 1}]) as bar:
            bar.update_to(8, 8)
        with tqdm.tqdm(total=20, desc="set", mininterval=100) as bar:
            bar.update(3), bar.reset(9)
            bar.n = 9
        for item in (bar := tqdm.trange(50, desc="loss", mininterval=0)):
            bar.set_postfix(loss=item, mode="a")
        assert bar.n == 50
        for item in tqdm.trange(50, desc="left"):
            if item == 10: break
        tqdm.tqdm.write("written")
    """)
    status = job.finish()
    whole = {
        "auto": 3,
        "contrib": 4,
        "threads": 5,
        "async": 7,
        "subclass": 8,
        "loss": 50,
    }
    assert brief(status) == {name: (1, n, n, "done") for name, n in whole.items()} | {
        "set": (2, 9, 9, "done"),
        "left": (1, 10, 50, "done"),
    }
    assert "loss 49" in job.lines("loss [mode=a]: done")[0]
    assert job.out == "written\n" and job.err.splitlines() == job.lines()


def test_an_error_fails_the_bar_and_the_job(unedited):
    job = unedited("import tqdm\nfor item in tqdm.trange(9, desc='work'): 1 / (4 - item)")
    assert job.wait() == 1 and "ZeroDivisionError" in job.err
    assert (job.status["state"], brief(job.status)) == ("failed", {"work": (1, 4, 9, "failed")})


def test_with_rankbar_disabled_tqdm_draws_as_ever(unedited):
    job = unedited("import tqdm; list(tqdm.trange(3))", RANKBAR_DISABLE=1)
    assert job.wait() == 0 and "100%|" in job.err


def test_whatever_wraps_standard_error_gets_the_log_and_the_alerts(unedited, folder):
    code = """
        import sys, time, tqdm
        captured, write = [], sys.stderr.write
        sys.stderr.write = lambda text: (captured.append(text), write(text))[1]
        for step in tqdm.trange(3, desc="train"):
            while step == 2 and not any("stalled" in line for line in captured): time.sleep(0.05)
        print(*captured)
    """
    job = unedited(code, RANKBAR_STALL_AFTER=3, RANKBAR_STACKS=0)
    assert (
        job.wait() == 0 and "train: 66% 2/3" in job.out and len(job.lines("rankbar: stalled")) == 1
    )


def test_a_tqdm_that_is_not_as_expected_is_left_alone(unedited, folder):
    (folder / "tqdm").mkdir(), (folder / "tqdm/__init__.py").touch()
    (folder / "tqdm/std.py").write_text("class tqdm:\n    def __init__(self): print('own')")
    job = unedited("import tqdm.std; tqdm.std.tqdm()")
    assert job.wait() == 0 and job.out == "own\n" and job.lines("leaves it alone")


def test_a_run_with_other_arguments_gives_no_job_eta_and_never_says_enough(start, folder):
    (folder / "epochs.py").write_text(
        "import sys, time, tqdm\n"
        "for epoch in range(int(sys.argv[2])):\n"
        "    for _ in tqdm.trange(50, desc=f'Epoch {epoch}'): time.sleep(0.04)\n"
    )
    own = {"XDG_STATE_HOME": folder, "RANKBAR_REMEMBER": 1, "RANKBAR_LOG_INTERVAL": 0.5}
    command = [sys.executable, "-m", "rankbar", "epochs.py", "--epochs"]
    start([*command, 2], **own).finish()
    job = start([*command, 3], RANKBAR_TIME_LIMIT="1h", RANKBAR_HISTORY="history", **own)
    job.finish()
    history = history_in(folder / "history")
    assert any(status["earlier_run"] for status in history)
    assert all(status["eta"] is None for status in history) and "enough" not in job.err


def test_a_scripts_own_module_wins_over_one_that_rankbar_has_imported(start, folder):
    (folder / "app").mkdir()
    (folder / "app/json.py").write_text("own = 1")
    (folder / "app/main.py").write_text("import json, tqdm; print(json.own, *tqdm.trange(1))")
    job = start([sys.executable, "-m", "rankbar", "app/main.py"])
    assert job.finish()["bars"][0]["count"] == 1 and job.out == "1 0\n"


def test_a_bar_that_is_collected_after_the_modules_raises_nothing(start):
    code = "import sys, tqdm; sys.kept = tqdm.tqdm(disable=True), list(sys.modules.values())"
    job = start([sys.executable, "-m", "rankbar", "-c", code])
    assert (job.wait(), job.err) == (0, "")


@pytest.mark.parametrize("form", ["loss", 'f"{loss:.4f}"'])
def test_a_nan_loss_in_a_postfix_names_the_rank_that_had_it_first(several, folder, form):
    (folder / "train.py").write_text(
        "import os, time, tqdm\n"
        "for step in (bar := tqdm.trange(1000)):\n"
        "    loss = float('nan') if step >= 501 - int(os.environ['RANK']) else 1.0\n"
        f"    bar.set_postfix(loss={form})\n"
        "    while step == 900: time.sleep(1)\n"
    )
    place = {"WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 1}
    jobs = [several("-m", "rankbar", "train.py", RANK=rank, **place) for rank in range(2)]
    alert = jobs[0].until_alert("diverged")
    assert alert["ranks"] == [1] and "after step 500, first on rank 1" in alert["text"], alert


def test_a_child_that_is_forked_as_the_log_goes_through_a_wrapper_can_write_too(unedited):
    code = """
        import os, sys, threading, time, tqdm
        lock, is_writing = threading.Lock(), threading.Event()
        class Tee:
            def write(self, text):
                with lock: is_writing.set(), time.sleep(0.05), os.write(2, text.encode())
            def flush(self): pass
        sys.stderr = Tee()
        with tqdm.tqdm(file=sys.__stderr__) as bar:
            while not is_writing.wait(0.01): bar.update()
            if os.fork() == 0: sys.stderr.write("from the child\\n"), os._exit(0)
            os.wait()
    """
    job = unedited(code)
    assert job.wait() == 0 and "from the child" in job.err


def test_redirecting_stderr_does_not_swallow_an_alert(unedited):
    code = """
        import contextlib, io, time, tqdm
        for step in tqdm.trange(10):
            with contextlib.redirect_stderr(io.StringIO()): time.sleep(600 if step == 5 else 0)
    """
    job = unedited(code, RANKBAR_STALL_AFTER=1)
    eventually(lambda: job.lines("stalled: "), job.describe)
