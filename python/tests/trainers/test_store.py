"""Ranks that find a real TCPStore as they would torchrun's, and pass the invitation through it."""

import json
import os
import signal

import pytest
from harness import count, eventually, rankbar
from helpers import brief, free_port

SERVER = """
    import socket, torch.distributed
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))  # loopback alone
    store = torch.distributed.TCPStore("127.0.0.1", int(sys.argv[1]), is_master=True,
                                       master_listen_fd=listener.detach(),
                                       wait_for_workers=False)
    store.set("theirs", "kept")
    save("serving", True)
    wait_for("check")
    save("theirs", [store.get("theirs").decode(), store.num_keys()])
    time.sleep(600)
"""
WORKER = """
    with rankbar.Bar("work", total=100) as bar:
        bar.add(int(sys.argv[1]))
        wait_for(sys.argv[2])
        bar.add(100 - int(sys.argv[1]))
"""


@pytest.fixture
def serve(folder, script, several):
    def serve_one():
        port = free_port()
        server = several(script(SERVER, "server.py"), port)
        eventually((folder / "serving").exists, server.describe)
        return server, port

    return serve_one


@pytest.fixture
def ranks(script, several):
    def start_some(port, which, *arguments, code=WORKER, size=3, name="worker.py", **variables):
        variables |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": size}
        variables["LOCAL_WORLD_SIZE"] = size
        variables.setdefault("TORCHELASTIC_USE_AGENT_STORE", True)
        path = script(code, name)
        return [several(path, *arguments, RANK=rank, **variables) for rank in which]

    return start_some


WITH_TORCH = "\n    import torch.distributed" + WORKER


def test_ranks_with_no_directory_meet_through_one_key_also_after_a_restart(folder, serve, ranks):
    server, port = serve()

    def start_all():
        given = {"code": WITH_TORCH, "size": 2, "RANKBAR_JOB": "j"}
        # Rank 1 first finds the invitation of the attempt before, if there was one.
        [second] = ranks(port, [1], 7, "go", RANKBAR_DIR="", HOME="", **given)
        return [*ranks(port, [0], 5, "go", **given), second]

    killed = start_all()
    killed[0].until_count(12)
    for rank in killed:
        rank.stop()
    started = start_all()
    started[0].until_count(12)
    asked = rankbar("status", "j", "--ranks", "--json", RANKBAR_DIR=folder / "shared")
    rows = [(row["pid"], row["count"]) for row in json.loads(asked.stdout)["rank_rows"]]
    assert rows[-2:] == [(started[0].process.pid, 5), (started[1].process.pid, 7)]
    (folder / "check").touch()
    eventually((folder / "theirs").exists, server.describe)
    assert (folder / "theirs").read_text() == '["kept", 2]'
    os.kill(server.process.pid, signal.SIGKILL)  # the link does not need it
    (folder / "go").touch()
    assert brief(started[0].finish()) == {"work": (1, 200, 200, "done")}
    assert (started[1].wait(), started[1].err) == (0, "")


def test_a_frozen_store_holds_up_no_rank(serve, ranks):
    server, port = serve()
    os.kill(server.process.pid, signal.SIGSTOP)
    started = ranks(port, range(2), 10, ".", code=WITH_TORCH, size=2, RANKBAR_DIR="", HOME="")
    assert [rank.wait() for rank in started] == [0, 0] and started[0].lines("1 of 2 ranks")


def test_successive_jobs_and_a_ranks_own_helper_do_not_mix(ranks):
    port = free_port()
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


def test_a_program_that_a_rank_starts_is_not_taken_for_it(script, ranks):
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
    first, _ = ranks(free_port(), [0, 1], code=code, size=2)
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
    eventually(lambda: list(peer.folder.parent.glob("shared/*/*")), peer.describe)
    program = f"""
        import signal; signal.signal(signal.SIGALRM, signal.default_int_handler)
        bar = rankbar.Bar("work")
        while rankbar.status()["bars"][0]["ranks"] < 2: time.sleep(0.02)
        try: {ending}
        finally: rankbar.close()
    """
    [first] = ranks(port, [0], code=program, RANKBAR_STALL_AFTER="1h", **options)
    assert (first.wait(), first.status["state"]) == (code, state)


def test_rank_0_waits_for_no_one_when_it_fails_and_hears_of_ranks_with_no_bar(ranks):
    port = free_port()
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
