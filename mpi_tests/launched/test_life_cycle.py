"""Whatever the application does, rankbar does not change how the job ends."""

import os
import signal

import pytest
from harness import (
    BARRIER,
    CLOSE,
    END,
    FINALIZE,
    JOIN,
    MULTIPLE,
    PLAIN,
    bar,
    eventually,
    item,
    wait_for,
)

WORK = [bar(total=20), ["repeat", 20, item(0.02)]]
LEVELS = pytest.mark.parametrize("level", [MULTIPLE, PLAIN])


@pytest.mark.every_mpi
@pytest.mark.parametrize("level, rank", [(MULTIPLE, 0), (MULTIPLE, 2), (PLAIN, 1)])
@pytest.mark.parametrize(
    "death, code",
    [(["throw"], 9), (["return", 3], 3), (["exit", 4], 4), (["abort", 5], 5), (["raise", 9], None)],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_rank_that_dies_ends_the_job_and_it_is_not_done(launch, level, rank, death, code):
    # Each rank's own exit code is noted, since a launcher's may be that of a rank it has killed.
    def steps(own):
        return [JOIN, *WORK, BARRIER, *([death] if own == rank else []), *END]

    note = 'run() { "$@"; code=$?; echo $code >code.$RANK_HERE; exit $code; }; run'
    job = launch(3, steps, level, shell=None if death[0] in ("abort", "raise") else note)
    ended_with = job.wait()
    if death[0] == "raise":
        assert ended_with in (signal.SIGKILL, 128 + signal.SIGKILL)
    else:
        assert (ended_with if death[0] == "abort" else job.read(f"code.{rank}")) == code
        assert ended_with != 0
    assert job.status["state"] in ("running", "failed"), job.describe()


@pytest.mark.every_mpi
def test_a_lone_rank_that_exits_unclosed_says_that_it_failed(launch):
    job = launch(1, [JOIN, *WORK, ["exit", 4]])
    assert job.wait() == 4 and job.status["state"] == "failed" and job.lines("job failed")


@pytest.mark.every_mpi
@LEVELS
@pytest.mark.parametrize(
    "ending",
    [
        [FINALIZE],
        [FINALIZE, ["add", "work", 1], ["poll"], CLOSE, bar("late"), ["add", "late", 1]],
        [["drop_job"], ["add", "work", 0], FINALIZE],
        [CLOSE, CLOSE, ["drop_job"], ["add", "work", 1], ["finish", "work"], FINALIZE],
    ],
    ids=["never closed", "used after finalize", "bar outlives job", "closed twice"],
)
def test_a_forgotten_or_late_close_still_ends_exact(launch, level, ending):
    status = launch(3, [JOIN, *WORK, *ending], level).finish()
    assert (status["state"], [shown["count"] for shown in status["bars"]]) == ("done", [60])


@pytest.mark.every_mpi
@LEVELS
def test_a_job_that_finalizes_in_an_exit_hook_never_says_that_it_failed(launch, level):
    job = launch(3, [["finalize_at_exit"], JOIN, *WORK], level)
    assert job.finish()["state"] == "done" and not job.lines("failed")


@pytest.mark.every_mpi
@LEVELS
def test_several_forgotten_jobs_are_closed_together(launch, level):
    job = launch(3, [["join", "first"], *WORK, ["join", "second"], *WORK, FINALIZE], level)
    job.finish()
    assert job.lines("[first]: work: done, 100% 60/60") and job.lines("[second]: work: done")


@pytest.mark.every_mpi
@LEVELS
def test_forked_children_do_no_harm(launch, level):
    child = [["add", "work", 1], ["poll"], ["phase", "x", []], bar("own"), CLOSE]
    forks = ["repeat", 200, [["fork", child], ["add", "work", 1]]]
    steps = [JOIN, bar(total=200), forks, *END]
    job = launch(2, steps, level, RANKBAR_INTERVAL="1ms", RANKBAR_DISPLAY="live")
    assert [shown["count"] for shown in job.finish()["bars"]] == [400]
    assert job.out == "" and len(job.lines()) == 2, job.err


@pytest.mark.parametrize(
    "shell",
    [
        "exec 2>&-; exec",
        "exec 2>/dev/full; exec",
        "mkfifo f$$; exec 7<>f$$ 2>f$$ 7<&-; exec",
        "mkfifo f$$; exec 2<>f$$; head -c 65536 /dev/zero >&2; exec",
    ],
    ids=["closed", "full disk", "pipe with no reader", "pipe nobody reads"],
)
def test_a_broken_stderr_holds_up_neither_the_rounds_nor_the_exit(launch, shell):
    steps = [JOIN, bar(), ["until", "go", item(0.01)], *END]
    job = launch(2, steps, shell=shell, RANKBAR_LOG_INTERVAL="10ms")
    job.until_count(200)
    job.release()
    assert job.finish()["state"] == "done"


@pytest.mark.parametrize("variable", ["RANKBAR_STATUS", "RANKBAR_HISTORY"])
@pytest.mark.parametrize("cause", ["No such file", "No space left", "Is a directory"])
def test_a_file_that_cannot_be_written_gets_one_warning(launch, folder, variable, cause):
    path = folder / "target"
    if cause == "No space left":
        path.symlink_to("/dev/full")
    elif cause == "Is a directory":
        path.mkdir()
    else:
        path = path / "status.json"
    job = launch(2, [JOIN, *WORK, *END], **{variable: path})
    job.finish()
    (warning,) = job.lines(variable)
    assert cause in warning and str(path) in warning and job.lines("40/40")


def test_a_file_that_blocks_for_ever_holds_up_nothing(launch, folder):
    os.mkfifo(folder / "stuck")
    job = launch(2, [JOIN, *WORK, *END], RANKBAR_HISTORY=folder / "stuck")
    assert job.finish()["bars"][0]["count"] == 40 and job.lines("job done")


@pytest.mark.every_mpi
@LEVELS
def test_the_applications_signal_handlers_never_run_on_our_threads(launch, level):
    signals = [["take_signal", signal.SIGTERM], ["take_signal", signal.SIGUSR1]]
    job = launch(1, [JOIN, *WORK, wait_for("go"), ["repeat", 20, signals], *END], level)
    job.until(lambda status: True)
    threads = f"/proc/{job.pid(0)}/task"
    masks = []
    for thread in os.listdir(threads):
        with open(f"{threads}/{thread}/status") as facts:
            fields = dict(line.split(":\t") for line in facts if ":\t" in line)
        if fields["Name"].startswith("rankbar"):
            masks.append(int(fields["SigBlk"], 16))
    wanted = 1 << signal.SIGTERM - 1 | 1 << signal.SIGUSR1 - 1
    assert len(masks) >= 2 and all(mask & wanted == wanted for mask in masks)
    job.release()
    job.finish()
    assert job.out.count("handled on") == 40 and "rankbar" not in job.out


@pytest.mark.parametrize(
    "ranks, setting, said",
    [
        ("*", "RANKBAR_INTERVAL=fast", 'RANKBAR_INTERVAL="fast" is not a time'),
        ("2", "RANKBAR_STALL_AFTER=soon", 'RANKBAR_STALL_AFTER="soon" is not a time'),
        ("[12]", "RANKBAR_INTERVAL=1h", 'RANKBAR_INTERVAL="1h" on rank 1 differs'),
        ("*", "RANKBAR_DISABLE=maybe", 'RANKBAR_DISABLE="maybe"'),
    ],
)
def test_a_bad_or_differing_setting_is_named_once(launch, ranks, setting, said):
    shell = f"case $RANK_HERE in {ranks}) export {setting};; esac; exec"
    job = launch(3, [JOIN, *WORK, *END], shell=shell)
    assert job.finish()["bars"][0]["count"] == 60
    assert len(job.lines("RANKBAR_")) == 1 and job.lines(said)


@pytest.mark.every_mpi
def test_disabled_on_one_rank_is_disabled_on_all(launch):
    job = launch(3, [JOIN, *WORK, *END], shell="RANKBAR_DISABLE=$((RANK_HERE == 2)) exec env")
    assert job.finish()["state"] is None
    assert len(job.lines()) == 1 and job.lines("RANKBAR_DISABLE is set on rank 2")


def test_disabled_means_no_thread_and_no_output(launch):
    def steps(rank):
        return [JOIN, *WORK, ["write_status", f"seen.{rank}"], wait_for("go"), *END]

    job = launch(2, steps, RANKBAR_DISABLE=1)
    assert eventually(lambda: job.read("seen.0"), job.describe)["bars"] == []
    threads = f"/proc/{job.pid(0)}/task"
    for thread in os.listdir(threads):
        with open(f"{threads}/{thread}/comm") as name:
            assert not name.read().startswith("rankbar")
    job.release()
    assert job.finish()["state"] is None and job.err == ""


@pytest.mark.every_mpi
@LEVELS
@pytest.mark.parametrize("rank", [0, 2])
def test_an_mpi_error_on_one_rank_turns_reporting_off_everywhere(launch, level, rank):
    job = launch(3, lambda own: [*[["fail_round", 2]] * (own == rank), JOIN, *WORK, *END], level)
    assert job.finish()["state"] == "stale"
    assert len(job.lines("MPI_Iallreduce failed")) == 1
