"""A name server that is slow to find the store's host."""

import socket

from harness import PROGRAMS, eventually

HOST = "slow-store.invalid"


def test_a_fork_does_not_wait_for_the_lookup_of_the_stores_host(folder, python):
    program = """
        bar = rankbar.Bar("work")
        wait_for("asked")
        if (child := os.fork()) == 0: os._exit(0)
        save("forked", os.waitpid(child, 0)[1] == 0)
        wait_for("never")
    """
    with socket.create_server(("127.0.0.1", 0)) as store:
        job = python(
            program,
            LD_PRELOAD=PROGRAMS / "libslow_resolver.so",
            TORCHELASTIC_USE_AGENT_STORE=True,
            MASTER_ADDR=HOST,
            MASTER_PORT=store.getsockname()[1],
            RANK=1,
            WORLD_SIZE=2,
        )
        try:
            eventually((folder / "asked").exists, job.describe)
            eventually(lambda: job.read("forked"), lambda: "fork() has not returned")
        finally:
            job.release("answer")
        store.settimeout(60)
        store.accept()[0].close()  # so the answer was used
