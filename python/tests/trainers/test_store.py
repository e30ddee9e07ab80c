"""Ranks that find a real TCPStore as they would torchrun's, without the cost of importing torch."""

import json
import os
import select
import signal
import socket

import pytest
from harness import count, eventually, rankbar
from helpers import brief, free_port

SERVER = """
    import socket, torch.distributed
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))  # loopback alone
    store = torch.distributed.TCPStore("127.0.0.1", int(sys.argv[1]), is_master=True,
                                       master_listen_fd=listener.detach(),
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
        variables.setdefault("TORCHELASTIC_USE_AGENT_STORE", True)
        path = script(code, name)
        return [several(path, *arguments, RANK=rank, **variables) for rank in which]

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


def test_a_large_jobs_ranks_reach_the_store_through_their_host(folder, serve, ranks):
    _, port = serve()
    started = ranks(port, range(32), 5, "go", size=32, RANKBAR_DIR="", HOME="")
    assert count(started[0].until_count(160)) == 160
    for rank in started[1:]:
        with open(f"/proc/{rank.process.pid}/maps") as maps:
            assert "rankbar-host-" in maps.read()
    started[1].process.send_signal(signal.SIGSTOP)
    assert started[0].until_alert("silent")["ranks"] == [1]
    started[1].process.send_signal(signal.SIGCONT)
    started[0].until_cleared("silent")
    (folder / "go").touch()
    assert [rank.wait() for rank in started] == [0] * 32
    assert (started[0].status["state"], count(started[0].status)) == ("done", 3200)


def test_ranks_that_share_no_directory_answer_through_the_store(folder, serve, ranks):
    _, port = serve()
    [first] = ranks(port, [0], 5, "go", RANKBAR_JOB="j")
    others = ranks(port, [1, 2], 7, "go", RANKBAR_JOB="j", RANKBAR_DIR=folder / "elsewhere")
    first.until_count(19)
    asked = rankbar("status", "j", "--ranks", "--json", RANKBAR_DIR=folder / "shared")
    assert [(row["pid"], row["count"]) for row in json.loads(asked.stdout)["rank_rows"]] == [
        (job.process.pid, added) for job, added in zip([first, *others], [5, 7, 7], strict=True)
    ]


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


def test_a_rank_that_alone_loses_the_store_is_heard_through_the_directory(folder, serve, ranks):
    _, port = serve()
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(60)
        started = ranks(port, [0, 1], 10, "go", RANKBAR_JOB="same")  # whatever the port
        started += ranks(proxy.getsockname()[1], [2], 10, "go", RANKBAR_JOB="same")
        with proxy.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:

            def forward():
                for ready in select.select([near, far], [], [], 0)[0]:
                    (far if ready is near else near).sendall(ready.recv(65536))
                return started[0].status["bars"] and count(started[0].status) == 30

            eventually(forward, started[0].describe)
    (folder / "go").touch()
    assert brief(started[0].finish()) == {"work": (1, 300, 300, "done")}


@pytest.mark.parametrize("in_store", [True, False], ids=["store", "directory"])
def test_a_program_that_a_rank_starts_is_not_taken_for_it(script, serve, ranks, in_store):
    helper = script("list(rankbar.track(range(999), 'work'))", "helper.py")
    code = f"""
        import subprocess
        if os.environ["RANK"] == "1":
            variables = os.environ | {{"RANKBAR_STATUS": "helper.json"}}
            subprocess.run([sys.executable, "{helper}"], env=variables, start_new_session=True)
        with rankbar.Bar("work") as bar:
            bar.add(5)
            wait_for("go")
    """
    port = serve()[1] if in_store else free_port()
    first, _ = ranks(port, [0, 1], code=code, size=2, TORCHELASTIC_USE_AGENT_STORE=in_store)
    assert count(first.until_count(10)) == 10
    first.release("../go")
    assert brief(first.finish()) == {"work": (1, 10, 10, "done")}


def test_rank_0s_helper_does_not_wait_for_peers_that_it_does_not_have(script, ranks):
    helper = script("list(rankbar.track('ab', 'work'))", "helper.py")
    code = f"""
        import subprocess
        rankbar.join(display="off")
        variables = os.environ | {{"RANKBAR_STATUS": "helper.json"}}
        subprocess.run([sys.executable, "{helper}"], env=variables)
        os._exit(0)
    """
    # Rank 0 of so large a job would wait for the others for longer than the test does.
    [first] = ranks(free_port(), [0], code=code, size=10_000, TORCHELASTIC_USE_AGENT_STORE=False)
    assert first.wait() == 0 and count(first.read("../helper.json")) == 2


@pytest.mark.parametrize(
    "ending, code, state",
    [("1 / 0", 1, "failed"), ("signal.alarm(1)", -signal.SIGINT, "stale")],
    ids=["exception", "ctrl-c"],
)
def test_closing_waits_for_no_one_after(ranks, ending, code, state):
    port, options = free_port(), {"TORCHELASTIC_USE_AGENT_STORE": False, "size": 2}
    [peer] = ranks(port, [1], 1, "never", **options)
    eventually(lambda: list(peer.folder.parent.glob("shared/*/*/1.letter")), peer.describe)
    program = f"""
        import signal; signal.signal(signal.SIGALRM, signal.default_int_handler)
        bar = rankbar.Bar("work")
        while rankbar.status()["bars"][0]["ranks"] < 2: time.sleep(0.02)
        try: {ending}
        finally: rankbar.close()
    """
    [first] = ranks(port, [0], code=program, RANKBAR_STALL_AFTER="1h", **options)
    assert (first.wait(), first.status["state"]) == (code, state)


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
