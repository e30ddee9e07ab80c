"""`rankbar.tqdm` in a rank's worker processes."""

import pytest
from helpers import brief


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_bars_in_a_pools_workers_are_counted(python, method):
    job = python(f"""
        import multiprocessing
        from rankbar import tqdm
        def work(bar):
            for _ in tqdm(range(10), desc="own"): bar.update()
        if __name__ == "__main__":
            context = multiprocessing.get_context("{method}")
            with tqdm(total=40, desc="parents") as bar, context.Pool(2) as pool:
                pool.map(work, [bar] * 4, chunksize=1)
    """)
    assert brief(job.finish()) == {"parents": (1, 40, 40, "done"), "own": (1, 40, 40, "done")}
    assert "lost" not in job.err


def test_a_workers_bar_shows_while_it_runs_though_its_parent_has_none(python):
    job = python("""
        import multiprocessing
        from rankbar import tqdm
        def work(_):
            for item in tqdm(range(10), desc="own"):
                time.sleep(0.06)
                if item == 5: wait_for("go")
        with multiprocessing.get_context("fork").Pool(2) as pool: pool.map(work, range(2))
    """)
    job.until_count(10)
    job.release()
    assert (
        brief(job.finish()) == {"own": (1, 20, 20, "done")} and job.err.splitlines() == job.lines()
    )


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("imports", ["multiprocessing, rankbar", "rankbar, multiprocessing"])
def test_only_the_workers_need_to_import_tqdm(folder, python, method, imports):
    (folder / "bare.py").write_text(f"""import {imports}
def work(_):
    for _ in rankbar.tqdm(range(10), desc="own"): pass
if __name__ == "__main__":
    with multiprocessing.get_context("{method}").Pool(2) as pool: pool.map(work, range(4))
""")
    assert brief(python(folder / "bare.py").finish()) == {"own": (1, 40, 40, "done")}


def test_the_table_for_workers_is_made_only_once_there_may_be_some(python):
    job = python("""
        def has_table(): return "rankbar-worker-bars" in open("/proc/self/maps").read()
        for _ in rankbar.tqdm(range(3), desc="parents"): pass
        assert not has_table()
        if os.fork() == 0:
            for _ in rankbar.tqdm(range(10), desc="own"): pass
            os._exit(0)
        os.wait()
        assert has_table()
    """)
    assert brief(job.finish())["own"] == (1, 10, 10, "done")
