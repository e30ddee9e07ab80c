import os
import sys

import pytest
from helpers import EXAMPLES, bars, brief, free_port, torchrun


def test_ddp_on_two_nodes_names_the_rank_that_hangs_in_its_loader(folder, script, several):
    path = script("""
        import ddp, torch
        class Hanging(torch.utils.data.TensorDataset):
            fetched = 0
            def __getitem__(self, index):
                self.fetched += 1
                if os.environ["RANK"] == "3" and self.fetched == 32 * 20:
                    save("culprit", os.getpid())
                    wait_for("go")
                return super().__getitem__(index)
        ddp.train(Hanging(torch.ones(6400, 16), torch.ones(6400, 1)), epochs=2)
    """)
    port = free_port()
    first, second = (
        several(
            *torchrun(2, "--nnodes", 2, "--node-rank", node, port=port),
            path,
            RANKBAR_STALL_AFTER=4,
            RANKBAR_DIR=folder / f"not shared {node}",
        )
        for node in range(2)
    )
    alert = first.until_alert("stalled")
    assert (alert["ranks"], alert["hosts"]) == ([3], [os.uname().nodename]), alert
    assert f"pid {first.read('../culprit')}" in alert["text"] and '"fetch"' in alert["text"]
    assert bars(first.status)["train"]["count"] == 19
    (folder / "go").touch()
    assert brief(first.finish()) == {"epochs": (1, 2, 2, "done"), "train": (2, 50, 50, "done")}
    assert (first.status["state"], first.status["ranks"]) == ("done", 4)
    assert second.wait() == 0 and not second.lines()


def test_the_example_runs_with_standalone_torchrun(python):
    options = ["--standalone", "--local-addr", "127.0.0.1"]
    status = python(EXAMPLES / "ddp.py", launcher=torchrun(2, *options)).finish()
    assert brief(status)["train"] == (3, 400, 400, "done") and status["ranks"] == 2


def test_an_elastic_restart_does_not_count_twice(folder, python):
    job = python(
        """
        rank, again = int(os.environ["RANK"]), os.environ["TORCHELASTIC_RESTART_COUNT"] != "0"
        if again and rank == 2:
            wait_for("go")
        with rankbar.Bar("work", total=100) as bar:
            bar.add(7 if again else 50)
            wait_for("go" if again else "crash")
            assert again or rank != 1
            wait_for("go")
            bar.add(93)
        """,
        launcher=torchrun(3, "--max-restarts", 1),
    )
    job.until_count(150)
    job.release("crash")
    job.until(lambda status: (status["bars"][0]["count"], status["bars"][0]["ranks"]) == (14, 2))
    job.release()
    assert brief(job.finish()) == {"work": (1, 300, 300, "done")}
    assert not list(folder.glob("shared/*/*/*.letter"))


def test_dataloader_workers_do_no_harm_however_they_are_started(python):
    job = python(
        """
        list(rankbar.track("ab", "at import"))
        import torch
        class Data(torch.utils.data.Dataset):
            def __init__(self, bar): self.bar = bar
            def __len__(self): return 6
            def __getitem__(self, index):
                self.bar.add()
                with rankbar.phase("decode"):
                    return len(list(rankbar.tqdm(range(100), "in a worker")))
        if __name__ == "__main__":
            held = rankbar.Bar("held")
            for method in ("fork", "spawn", "forkserver"):
                loader = torch.utils.data.DataLoader(
                    Data(held), num_workers=1, multiprocessing_context=method)
                assert sum(rankbar.track(loader, method)) == 600
        """,
        launcher=torchrun(2),
    )
    status = job.finish()
    assert {name: bar[:2] for name, bar in brief(status).items()} == {
        "at import": (1, 4),
        "held": (1, 0),
        "in a worker": (1, 2 * 3 * 600),
        **dict.fromkeys(["fork", "spawn", "forkserver"], (1, 12)),
    }
    assert len(job.lines("job done")) == 1 and status["state"] == "done"


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_ranks_that_a_program_starts_itself_outlive_the_store_that_rank_0_serves(python, method):
    job = python(f"""
        import torch.distributed as dist, torch.multiprocessing as mp
        def work(rank):
            address = "tcp://127.0.0.1:{free_port()}"
            dist.init_process_group("gloo", address, rank=rank, world_size=2)
            with rankbar.Bar("work") as bar:
                bar.add(10)
                wait_for("go")
                dist.barrier()
                dist.destroy_process_group()
                save(f"destroyed.{{rank}}", True)
                wait_for("destroyed.0")
                bar.add(5)
        if __name__ == "__main__":
            mp.start_processes(work, nprocs=2, start_method="{method}")
    """)
    job.until_count(20)
    job.release()
    assert brief(job.finish()) == {"work": (1, 30, 30, "done")}
    assert job.status["state"] == "done" and not job.lines("does not answer")


def test_a_bar_before_the_process_group_does_not_keep_later_ones_apart(script, several):
    path = script(f"""
        import torch.distributed as dist
        rank = int(sys.argv[1])
        list(rankbar.track("abc", "prepare"))
        dist.init_process_group("gloo", "tcp://127.0.0.1:{free_port()}", rank=rank, world_size=2)
        list(rankbar.track(range(10 + rank), "train"))
        dist.barrier()
    """)
    first, second = several(path, 0), several(path, 1)
    assert brief(first.finish()) == {"train": (1, 21, 21, "done")}
    assert first.lines("prepare: done") and second.wait() == 0


def test_a_job_is_done_although_gloos_threads_get_a_core_late_at_exit(python):
    """Without startup/sitecustomize.py, torch usually aborts a rank of this job."""
    job = python(
        """
        import torch, torch.distributed as dist
        dist.init_process_group("gloo")
        workers = sorted(map(int, os.listdir("/proc/self/task")))[-2:]
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
        for _ in rankbar.track(range(3), "train"): model(torch.ones(1)).backward()
        for thread in (0, *workers): os.sched_setaffinity(thread, {min(os.sched_getaffinity(0))})
        for thread in workers: os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
        dist.all_reduce(torch.ones(1))
        """,
        launcher=torchrun(2),
    )
    assert brief(job.finish()) == {"train": (1, 6, 6, "done")} and job.status["state"] == "done"


def test_torchrun_on_a_terminal_gets_a_live_bar(folder, script, window):
    program = script("""
        with rankbar.Bar("work", total=100_000) as bar:
            bar.add(5)
            wait_for("go")
    """)
    command = ["env", f"RANKBAR_DIR={folder}", sys.executable, *torchrun(2), program]
    window.tmux("send-keys", " ".join(map(str, command)), "Enter")
    window.until(r"^work +0% [━╾─]+  10/200k")
    window.release()
    window.until(r"job done.*\nprompt>")
    assert window.is_whole() and not window.bar_lines()


def test_persistent_dataloader_workers_count_on_each_pass_of_their_own_rank(python):
    job = python(
        """
        import torch
        class Data(torch.utils.data.Dataset):
            def __len__(self): return 50 + 10 * int(os.environ["RANK"])
            def __getitem__(self, index): return self.bar.add() or index
        data = Data()
        loader = torch.utils.data.DataLoader(data, num_workers=2, persistent_workers=True)
        for epoch in range(3):
            with rankbar.Bar("read", total=len(data), shared=True) as data.bar:
                list(loader)
        """,
        launcher=torchrun(2),
    )
    assert brief(job.finish()) == {"read": (3, 110, 110, "done")}
