"""Ranks that find a real TCPStore as they would torchrun's, without the cost of importing torch."""

import os
import signal

import pytest
from harness import count, eventually
from helpers import brief, free_port

SERVER = """
    import torch.distributed
    store = torch.distributed.TCPStore("127.0.0.1", int(sys.argv[1]), is_master=True,
                                       wait_for_workers=False, use_libuv=sys.argv[2] == "libuv")
    store.set("theirs", "kept")
    save("serving", True)
    wait_for("check")
    save("theirs", store.get("theirs").decode())
    time.sleep(600)
"""
WORKER = """
    os.setsid()
    with rankbar.Bar("work", total=100) as bar:
        bar.add(int(sys.argv[1]))
        wait_for(sys.argv[2])
        bar.add(100 - int(sys.argv[1]))
"""


@pytest.fixture
def serve(folder, script, several):
    def serve_one(backend="libuv"):
        port = free_port()
        server = several(script(SERVER, "server.py"), port, backend)
        eventually((folder / "serving").exists, server.describe)
        return server, port

    return serve_one


@pytest.fixture
def ranks(script, several):
    def start_some(port, which, *arguments, code=WORKER, size=3, name="worker.py", **variables):
        variables |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": size}
        path = script(code, name)
        return [
            several(path, *arguments, RANK=rank, TORCHELASTIC_USE_AGENT_STORE=True, **variables)
            for rank in which
        ]

    return start_some


@pytest.mark.parametrize("backend", ["libuv", "legacy"])
def test_ranks_meet_in_the_store_and_need_no_directory(folder, serve, ranks, backend):
    server, port = serve(backend)
    [early] = ranks(port, [69], 5, ".", size=70, RANKBAR_DIR="", HOME="")
    assert early.wait() == 0  # before rank 0 has started, and in its second request
    first, second = ranks(port, [0, 1], 5, "go", size=70, RANKBAR_DIR="", HOME="")
    assert count(first.until_count(110)) == 110
    (folder / "check").touch()
    eventually((folder / "theirs").exists, server.describe)
    assert (folder / "theirs").read_text() == '"kept"'
    assert not first.lines("store") and second.err == ""


def test_successive_jobs_and_a_ranks_own_helper_do_not_mix(serve, ranks):
    _, port = serve()
    code = """
        for items in (3, 50):
            list(rankbar.track(range(items), "work"))
            rankbar.close()
            save(f"{items}.{os.environ['RANK']}", rankbar.status()["bars"][0]["count"])
    """
    [helper] = ranks(port, [1], code="list(rankbar.track(range(999), 'work'))", name="helper.py")
    assert helper.wait() == 0
    started = ranks(port, range(3), code=code)
    assert [rank.wait() for rank in started] == [0] * 3
    assert [started[0].read(f"../{items}.0") for items in (3, 50)] == [9, 150]


def test_a_restart_that_rank_0_cannot_see_by_itself_drops_the_old_counts(folder, serve, ranks):
    _, port = serve()
    assert [old.wait() for old in ranks(port, [1, 2], 7, ".")] == [0, 0]
    [first] = ranks(port, [0], 1, "go")
    first.until_count(201)
    ranks(port, [1, 2], 1, "go")
    first.until(lambda status: count(status) == 3)
    (folder / "go").touch()
    assert brief(first.finish()) == {"work": (1, 300, 300, "done")}


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
def test_the_directory_takes_over_from_a_store_that_is(folder, serve, ranks, fate):
    server, port = serve()
    started = ranks(port, range(3), 10, "go")
    started[0].until_count(30)
    os.kill(server.process.pid, fate)
    (folder / "go").touch()
    assert [rank.wait() for rank in started] == [0] * 3
    assert brief(started[0].status) == {"work": (1, 300, 300, "done")}
    assert len(started[0].lines("does not answer")) == 1


def test_with_neither_store_nor_directory_the_ranks_end_and_rank_0_says_what_it_covers(ranks):
    started = ranks(free_port(), range(3), 10, ".", RANKBAR_DIR="", HOME="")
    assert [rank.wait() for rank in started] == [0] * 3
    assert started[0].lines("set RANKBAR_DIR") and started[0].lines("1 of 3 ranks")
    assert started[0].status["state"] == "stale"


def test_rank_0_waits_for_no_one_when_it_fails_and_hears_of_ranks_with_no_bar(serve, ranks):
    _, port = serve()
    [stuck] = ranks(port, [1], 1, "never", size=2, RANKBAR_STALL_AFTER="1h")
    code = """
        bar = rankbar.Bar("work")
        while rankbar.status()["bars"][0]["ranks"] < 2: time.sleep(0.02)
        sys.exit(3)
    """
    [failing] = ranks(port, [0], code=code, size=2, RANKBAR_STALL_AFTER="1h")
    assert (failing.wait(), failing.status["state"], stuck.process.poll()) == (3, "failed", None)

    code = "if os.environ['RANK'] == '0': list(rankbar.track('ab', 'alone'))"
    first, *_ = ranks(port, range(3), code=code, TORCHELASTIC_RUN_ID="none")
    assert first.finish()["state"] == "done" and first.lines("1 of 3 ranks")
