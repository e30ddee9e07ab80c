"""Jobs with no MPI, which meet in a shared directory."""

import os
import signal
import stat
import time

import pytest
from harness import (
    CLOSE,
    MPIEXEC,
    NO_MPI,
    Job,
    bar,
    count,
    item,
    rankbar,
    status_of,
    wait_for,
    write_added,
    write_script,
)

pytestmark = pytest.mark.sanitized

JOIN = ["from_environment"]


@pytest.fixture
def state(folder):
    return folder / "state"


@pytest.fixture
def by_hand(folder, state):
    """Starts ranks with the variables that torchrun gives them."""
    jobs = []

    def start_ranks(size, steps, ranks=None, **variables):
        started = []
        for rank in ranks or range(size):
            own = folder / f"process{len(jobs)}"
            own.mkdir()
            given = {"RANK": rank, "WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size}
            given |= {"RANKBAR_DIR": state, "RANKBAR_JOB": "j"}
            jobs.append(Job(own, write_script(own, size, steps, NO_MPI), **given | variables))
            started.append(jobs[-1])
        return started

    yield start_ranks
    for job in jobs:
        job.stop()


def adding(items, ending=(CLOSE,)):
    return [JOIN, bar(total=items), ["add", "work", items], *ending]


def endless(folder):
    return lambda rank: [
        JOIN,
        bar(total=10**5),
        ["until", str(folder / "go"), item(0.04 if rank == 2 else 0.01)],
        write_added(rank),
        CLOSE,
    ]


def test_a_lone_process_is_a_job_of_one_that_can_be_asked_about(folder, start):
    job = start(write_script(folder, 1, adding(5), NO_MPI), HOME=folder / "home")
    assert (job.finish()["ranks"], count(job.status)) == (1, 5)
    [published] = folder.glob("home/.local/state/rankbar/*.rankbar/*/status.json")
    assert published.read_text() == (folder / "status.json").read_text()


@pytest.mark.every_mpi
def test_ranks_of_mpirun_meet_without_mpi_and_runs_and_jobs_never_mix(folder, start, state):
    for items in (100, 7):
        steps = [*adding(1000), *adding(items)]
        command = [MPIEXEC, "-n", 3, *write_script(folder, 3, steps, NO_MPI)]
        job = start(command, RANKBAR_DIR=state, RANKBAR_JOB="same")
        assert (job.finish()["state"], count(job.status)) == ("done", 3 * items)
        assert len(job.lines("3000/3000")) == 1 and len(job.lines()) == 4
        assert count(status_of("same", state)) == 3 * items
    assert all(
        stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in [state, *state.rglob("*")]
    )


@pytest.mark.every_mpi
def test_two_open_jobs_of_one_name_get_a_warning(folder, start, state):
    steps = [JOIN, ["sleep", 0.5], JOIN, CLOSE]
    job = start([MPIEXEC, "-n", 2, *write_script(folder, 2, steps, NO_MPI)], RANKBAR_DIR=state)
    job.finish()
    assert len(job.lines("give each its own name")) == 1


def test_a_rerun_with_the_same_variables_does_not_count_the_last_runs_ranks(by_hand):
    assert count(by_hand(3, adding(100))[0].finish()) == 300
    first, second = by_hand(3, adding(7), ranks=[0, 1])
    second.finish()
    assert first.until_count(14)["bars"][0]["ranks"] == 2
    by_hand(3, adding(7), ranks=[2])
    assert (count(first.finish()), first.status["state"]) == (21, "done")


def test_a_rank_may_finish_before_rank_0_starts(by_hand, state):
    by_hand(2, adding(5), ranks=[1])[0].finish()
    assert (count(status_of("j", state)), status_of("j", state)["state"]) == (5, "idle")
    assert count(by_hand(2, adding(5), ranks=[0])[0].finish()) == 10


def test_the_slow_rank_and_then_a_stopped_one_are_named(by_hand, folder):
    ranks = by_hand(4, endless(folder))
    assert ranks[0].until_alert("slow")["ranks"] == [2]
    os.kill(ranks[1].process.pid, signal.SIGSTOP)
    assert f"pid {ranks[1].process.pid}" in ranks[0].until_alert("silent")["text"]
    os.kill(ranks[1].process.pid, signal.SIGCONT)
    ranks[0].until_cleared("silent")
    (folder / "go").touch()
    final = ranks[0].finish()
    assert count(final) == sum(job.read(f"added.{rank}")["work"] for rank, job in enumerate(ranks))
    assert [job.err for job in ranks[1:]] == [""] * 3


def test_rank_0_gives_up_on_the_dead_and_the_absent_and_says_how_many_it_covers(by_hand):
    def steps(rank):
        return adding(5, [["sleep", 2], ["raise", 9]] if rank == 1 else [CLOSE])

    first = by_hand(3, steps, ranks=[0, 1])[0]
    status = first.finish()
    assert (status["state"], count(status)) == ("stale", 10) and first.lines("2 of 3 ranks")


@pytest.mark.parametrize(
    "ending, code, state_then",
    [([], 0, "done"), ([["return", 3]], 3, "failed"), ([["throw"]], 9, "failed")],
)
def test_an_exit_closes_the_job_and_waits_for_no_peer(
    by_hand, folder, state, ending, code, state_then
):
    waiting = [wait_for(folder / "go"), CLOSE]
    first, second = by_hand(2, lambda rank: adding(5, waiting if rank else ending))
    assert first.wait() == code and first.status["state"] != "done"
    (folder / "go").touch()
    second.finish()
    status = status_of("j", state)
    assert (status["state"], count(status)) == (state_then, 10)


def test_a_directory_that_cannot_be_made_gets_a_warning(by_hand, folder):
    (folder / "file").touch()
    first, second = by_hand(2, adding(5), RANKBAR_DIR=folder / "file/state")
    assert second.wait() == 0 and len(second.lines("set RANKBAR_DIR")) == 1
    assert count(first.finish()) == 5 and first.lines("1 of 2 ranks")


def test_a_damaged_last_update_gets_a_clear_message_and_hides_no_other(by_hand, state):
    by_hand(3, adding(5), ranks=[1])[0].finish()
    (path,) = state.glob("*/*/last-updates")
    good = path.read_bytes()
    for damaged, problem in [(good[:-9], "damaged"), (good[:24] + b"\x63" + good[25:], "a newer")]:
        path.write_bytes(damaged + good)
        done = rankbar("status", "j", RANKBAR_DIR=state)
        assert done.returncode == 0 and "5/5 it" in done.stdout
        assert "last-updates" in done.stderr and problem in done.stderr
    with open(path, "wb") as huge:
        huge.truncate(1 << 40)
    assert "too large" in rankbar("status", "j", RANKBAR_DIR=state).stderr
    path.write_bytes(good[:-9] + good)
    assert count(by_hand(3, adding(5), ranks=[0, 2])[0].finish()) == 15


def test_a_rerun_is_not_paired_with_a_run_whose_rank_0_was_killed(by_hand, folder):
    killed = by_hand(2, adding(100, [wait_for(folder / "never")]))
    killed[0].until_count(200)
    for rank in killed:
        rank.stop()
    by_hand(2, adding(7), ranks=[1])[0].finish()
    assert count(by_hand(2, adding(7), ranks=[0])[0].finish()) == 14


def test_a_job_leaves_a_handful_of_files_however_many_ranks_it_has(by_hand, folder, state):
    ranks = by_hand(40, adding(5, [wait_for(folder / "go"), CLOSE]))
    ranks[0].until_count(200)
    ranks[1].process.send_signal(signal.SIGSTOP)
    assert ranks[0].until_alert("silent")["ranks"] == [1]
    assert rankbar("status", "j", "--ranks", RANKBAR_DIR=state).stdout.count(" work  5/5") == 40
    assert len(os.listdir(f"/proc/{ranks[0].process.pid}/fd")) < 20
    ranks[1].process.send_signal(signal.SIGCONT)
    ranks[0].until_cleared("silent")
    (folder / "go").touch()
    assert (ranks[0].finish()["state"], count(ranks[0].status)) == ("done", 200)
    names = {path.name for path in state.glob("*.rankbar/*/*")} - {"last-updates"}
    assert names == {"status.json", "history.jsonl", "invitation", "request", "answer"}


def test_old_jobs_are_cleared_away_but_nothing_of_the_users(by_hand, state):
    for name in ("old", "recent", "annotated"):
        by_hand(1, adding(1), RANKBAR_JOB=name)[0].finish()
    (next(state.glob("annotated.rankbar/*")) / "notes.txt").write_text("mine")
    (state / "data").mkdir()
    long_ago = time.time() - 8 * 86400
    for path in state.rglob("*"):
        if "recent" not in str(path.relative_to(state)):
            os.utime(path, (long_ago, long_ago))
    by_hand(1, adding(1), RANKBAR_JOB="new")[0].finish()
    left = {path.name for path in state.glob("[a-z]*")}
    assert left == {"annotated.rankbar", "data", "new.rankbar", "recent.rankbar"}
    assert [path.name for path in state.glob("annotated.rankbar/*/*")] == ["notes.txt"]


def test_a_jobs_name_cannot_lead_out_of_the_directory(by_hand, state):
    name = "../../$(x) \x1b[2J"
    by_hand(1, adding(3), RANKBAR_JOB=name)[0].finish()
    assert status_of(name, state)["job"] == name and len(list(state.glob("*.rankbar"))) == 1
    assert "\x1b" not in rankbar("status", RANKBAR_DIR=state).stdout
