"""Workers count for their rank with shared=True, and otherwise warn once."""

import copy
import pickle
import sys

import pytest
from helpers import bars, brief

import rankbar

WORK = """
    import concurrent.futures, multiprocessing
    def work(bar, tokens=None):
        for _ in range(1000):
            bar.add(), bar.cover(0.5)
        (tokens or bar.counter("tokens")).add(7)
"""


def test_pools_count_exactly_however_their_workers_start(python):
    job = python(
        WORK
        + """
    if __name__ == "__main__":
        import joblib
        def check(name, run):
            with rankbar.Bar(name, source=8000, shared=True) as bar:
                tokens = bar.counter("tokens")
                bar.add(5)
                run([(bar,), (bar, tokens)] * 4)
        for method in ("fork", "spawn", "forkserver"):
            context = multiprocessing.get_context(method)
            with context.Pool(2) as pool:  # its workers are older than the bar
                check(method, lambda calls: pool.starmap(work, calls))
        with concurrent.futures.ProcessPoolExecutor(2) as pool:
            check("futures", lambda calls: [pool.submit(work, *call).result() for call in calls])
        check("joblib", lambda calls: joblib.Parallel(2)(joblib.delayed(work)(*c) for c in calls))
        """
    )
    seen = {
        name: (bar["count"], bar["fraction"], bar["counters"]["tokens"]["count"])
        for name, bar in bars(job.finish()).items()
    }
    names = ["fork", "spawn", "forkserver", "futures", "joblib"]
    assert seen == dict.fromkeys(names, (8005, 0.5, 56)) and not job.lines("lost")


def test_a_killed_worker_loses_no_count_and_holds_nothing_up(python):
    job = python("""
        import signal
        bar = rankbar.Bar("work", shared=True)
        for number in range(20):
            if (child := os.fork()) == 0:
                for _ in range(1000 + number): bar.add()
                os.kill(os.getpid(), signal.SIGKILL)
            os.waitpid(child, 0)
        if (child := os.fork()) == 0:
            while True: bar.cover(1)
        time.sleep(0.1), os.kill(child, signal.SIGKILL)
        wait_for("go")
    """)
    job.until_count(20_190)
    job.release()
    assert brief(job.finish()) == {"work": (1, 20_190, 20_190, "done")}


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_without_the_option_nothing_is_counted_and_one_warning_names_it(python, method):
    job = python(
        WORK
        + f"""
    if __name__ == "__main__":
        with rankbar.Bar("work") as bar:
            for _ in range(3):
                worker = multiprocessing.get_context("{method}").Process(target=work, args=(bar,))
                worker.start(), worker.join()
        """
    )
    assert job.finish()["bars"][0]["count"] == 0
    [warning] = job.lines("shared=True")
    assert '"work"' in warning


def test_a_copy_whose_rank_has_gone_says_so_once(python, start):
    program = "import pickle; open('bar', 'wb').write(pickle.dumps(rankbar.Bar('w', shared=True)))"
    python(program).finish()
    code = "import pickle; bar = pickle.load(open('bar', 'rb')); bar.add(); bar.add()"
    later = start([sys.executable, "-c", code])
    assert later.wait() == 0 and len(later.lines("are lost")) == 1


def test_copies_count_only_while_a_pass_runs_and_a_tqdm_copy_adds_only_its_own(here):
    bar = rankbar.Bar("work", shared=True)
    copied = copy.deepcopy(bar)
    copied.add(3), bar.finish(), copied.add(100)
    assert brief(rankbar.status()) == {"work": (1, 3, 3, "done")}
    with rankbar.tqdm(desc="work", total=20, shared=True) as progress:
        progress.update(5)
        pickle.loads(pickle.dumps(progress)).update(2.0)
    assert brief(rankbar.status()) == {"work": (2, 7, 20, "done")}


def test_two_threads_in_one_pass_count_each_worker_once(here):
    import concurrent.futures

    first = rankbar.Bar("work", shared=True)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        second = pool.submit(rankbar.Bar, "work", shared=True).result()
    copy.copy(first).add(1), copy.copy(second).add(10)
    first.finish(), second.finish()
    assert brief(rankbar.status()) == {"work": (1, 11, 11, "done")}
