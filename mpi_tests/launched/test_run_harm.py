"""`rankbar run` does no harm where disks, homes and schedulers misbehave."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest
from harness import (
    BUILD,
    MPIEXEC,
    PROGRAMS,
    RANKBAR,
    descendants,
    environment,
    eventually,
    kill_tree,
)
from homes import dead_file_server, full_disk, why_no_dead_file_server
from pairs import OWN_LINE
from wrapped import HOLD, STEPS, UNCHANGED, brief, helper_named, python, shell, state_of, wrapped

SUBJECT = PROGRAMS / "subject"


def redirected(redirection, command):
    return ["bash", "-c", f'set -o pipefail; "$@" {redirection}', "bash", *command]


@pytest.mark.parametrize("order", [list, reversed], ids=["parent first", "parent last"])
def test_a_job_runs_on_after_what_slurm_sends_to_suspend_and_resume_it(start, order):
    job = start(
        [
            "setsid",
            *python(
                "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], process_group=0))"
            ),
            *shell(f"echo step 1; {HOLD.format('go')}", *STEPS),
        ]
    )
    job.until_count(1)
    processes = descendants(job.process.pid)
    for number, pause in [(signal.SIGTSTP, 1.3), (signal.SIGSTOP, 0.1), (signal.SIGCONT, 0.5)]:
        for pid in order(processes):
            subprocess.run(["kill", f"-{number:d}", str(pid)], capture_output=True)
        time.sleep(pause)
    job.release()
    assert job.finish()["state"] == "done"


def test_stopping_or_continuing_either_process_does_so_for_both(start):
    job = start(shell(f"echo step 1; exec {SUBJECT} 2 0", *STEPS))
    job.until_count(1)
    parent, program = job.process.pid, descendants(job.process.pid)[0]
    for stopped, continued in [(parent, parent), (program, program), (program, parent)]:
        os.kill(stopped, signal.SIGSTOP)
        eventually(lambda: state_of(parent) == state_of(program) == "T", job.describe)
        os.kill(continued, signal.SIGCONT)
        eventually(lambda: "T" not in (state_of(parent), state_of(program)), job.describe)


def test_a_signal_that_the_program_sends_to_its_parent_reaches_the_shell(start):
    script = 'trap "touch go" USR1; "$@" & wait $!; wait $!'
    job = start(["bash", "-c", script, "bash", *shell(f"kill -USR1 $PPID; {HOLD.format('go')}")])
    assert job.wait() == 0


def test_the_program_gets_the_error_of_a_full_disk(start, folder, namespaces):
    (folder / "go").touch()
    with full_disk(folder / "disk"):
        job = start(redirected("> disk/log", wrapped(SUBJECT, 3000, 0, options=STEPS)))
        assert (job.wait(), job.status["state"]) == (1, "failed")


def test_shards_that_share_a_file_count_their_own_lines_and_a_loss_there_fails_them(
    start, folder, namespaces
):
    ranks = 'RANK=1 "$@" & RANK=0 "$@" && wait $!'
    program = shell("seq -f 'step %g' $((10 + 20 * RANK))", *STEPS, "--work", "shard")
    job = start(["sh", "-c", ranks, "sh", *program], WORLD_SIZE=2, RANKBAR_JOB="a")
    assert brief(job.finish())[:3] == ("done", 0, 40)
    with full_disk(folder / "disk"):
        job = start(
            redirected("> disk/log", ["sh", "-c", ranks, "sh", *program]),
            WORLD_SIZE=2,
            RANKBAR_JOB="b",
        )
        assert job.wait() == 1 and "output was lost: No space left" in job.err


def test_two_runs_that_write_to_one_file_never_show_each_others_steps(start):
    first = " ".join(f"'{word}'" for word in shell(f"echo step 1; {HOLD.format('go')}", *STEPS))
    second = shell("echo step 70; sleep 0.5; touch go", *STEPS, "--name", "second")
    script = f'{first} & {HOLD.format("seen")}; RANKBAR_STATUS=other "$@"; wait'
    job = start(["sh", "-c", script, "sh", *second])
    job.until_count(1)
    job.release("seen")
    assert job.finish()["bars"][0]["count"] == 1 and job.read("other")["bars"][0]["count"] == 70
    assert job.lines("another program writes to the same file")


def test_a_program_that_ends_before_its_reader_leaves_still_fails_by_sigpipe(start):
    job = start(
        redirected(
            f"| {{ {HOLD.format('go')}; }}",
            shell("head -c 100000 /dev/zero; touch written", *STEPS),
        )
    )
    eventually((job.folder / "written").exists, job.describe)
    time.sleep(0.3)
    job.release()
    assert (job.wait(), job.status["state"]) == (141, "failed")


@pytest.mark.parametrize("home", [dead_file_server, full_disk])
@pytest.mark.parametrize("launcher", [[], ["sh", "-c", 'RANK=1 "$@" & RANK=0 "$@"; wait', "sh"]])
def test_a_home_that_fails_holds_up_neither_the_start_nor_the_end(
    start, folder, namespaces, home, launcher
):
    if home is dead_file_server and (reason := why_no_dead_file_server()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with home(folder / "home") as path:
        job = start(
            [*launcher, *wrapped("echo", "ran")], HOME=path, WORLD_SIZE=2, RANKBAR_REMEMBER=1
        )
        assert job.wait() == 0 and job.out.startswith("ran\n")
    # Rank 0 would give the other rank 10 s to start.
    assert job.status["state"] != "running" and job.status["elapsed"] < 9, job.describe()


@pytest.mark.parametrize("redirection", ["> log 2>&1", "2>&1 | cat > log"])
def test_rankbars_lines_come_only_between_the_programs(start, folder, redirection):
    script = "for i in $(seq 12); do printf 'step %d' $i; sleep 0.2; echo 0; sleep 0.1; done"
    job = start(
        redirected(redirection, shell(script, "--match", r"(\d+)")), RANKBAR_LOG_INTERVAL=0.1
    )
    assert job.finish()["bars"][0]["count"] == 120
    log = (folder / "log").read_bytes()
    assert OWN_LINE.sub(b"", log).decode() == "".join(f"step {i}0\n" for i in range(1, 13))
    assert OWN_LINE.search(log).start() < log.index(b"step 120")


@pytest.mark.parametrize("redirection", ["> log", "| cat > log"])
def test_steps_show_while_c_still_holds_them_back(start, folder, redirection):
    job = start(redirected(redirection, wrapped(SUBJECT, 60, 0, options=["--match", "^step"])))
    assert job.until_count(30)["bars"][0]["count"] == 30 and not (folder / "log").read_text()
    job.release()
    assert job.finish()["bars"][0]["count"] == 60


def test_python_and_fortran_flush_their_lines_only_on_the_output_that_is_read(start, folder):
    show = (
        f"{sys.executable} -c 'import sys; print(sys.stdout.line_buffering, sys.stdout.isatty())'"
    )
    script = (
        f"{show} > data; {show}; {PROGRAMS / 'subject_fortran'} 60 0; env | grep UNBUFFERED; true"
    )
    job = start(shell(script, *STEPS))
    job.until_count(29)
    job.release()
    assert job.wait() == 0 and job.out.startswith("True False\n") and "UNBUFFERED" not in job.out
    assert (folder / "data").read_text() == "False False\n"


def test_the_preloaded_library_needs_only_an_old_glibc():
    library = BUILD / "lib/rankbar/librankbar_sampling.so"
    listing = subprocess.check_output(["readelf", "-dV", library], text=True)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", listing))) <= 17 and "libdl.so.2" in listing


def test_a_rootless_container_is_said_to_hide_the_mpi_calls(start, namespaces):
    job = start(wrapped("unshare", "--user", "sh", "-c", HOLD.format("go")))
    eventually(lambda: job.lines("MPI calls are not sampled"), job.describe)


def test_a_copy_of_the_command_still_finds_its_files(start, folder):
    copy = shutil.copy(RANKBAR, folder / "slurm_bcast_1.0")
    job = start([MPIEXEC, "-n", 2, copy, "run", "--", UNCHANGED, 9, "quiet"])
    assert job.finish()["bars"][0]["unit"] == "MPI calls"


def test_a_rank_that_knows_no_size_is_left_alone_unless_it_is_rank_0(start, folder):
    job = start(shell("echo step 1", *STEPS), PALS_RANKID=7, RANKBAR_DIR=folder / "state")
    assert (job.wait(), job.err, job.read("status.json")) == (0, "", None)
    assert not (folder / "state").exists()
    job = start(shell("echo step 1", *STEPS), PALS_RANKID=0)
    assert job.finish()["state"] == "done" and job.lines("only rank 0 is shown")


def test_timeout_ends_a_program_that_has_left_the_process_group(start):
    assert start(["timeout", 2, *wrapped("timeout", 900, "sleep", 900)]).wait() == 124


@pytest.mark.parametrize(
    "script", ["kill -USR1 $PPID", f"(kill -USR1 $PPID; {HOLD.format('got')})&{HOLD.format('got')}"]
)
def test_a_last_signal_to_the_parent_or_one_from_a_child_reaches_the_shell(start, folder, script):
    caller = "import signal, subprocess, sys\n"
    caller += "signal.signal(signal.SIGUSR1, lambda *_: open('got', 'w'))\n"
    caller += "sys.exit(subprocess.call(sys.argv[1:]))"
    assert start([*python(caller), *shell(script)]).wait() == 0 and (folder / "got").exists()


@pytest.mark.parametrize("child", ["(kill -USR1 $PPID)", 'sh -c "kill -USR1 $PPID"'])
def test_a_signal_from_a_child_that_has_ended_before_the_parent_looks_reaches_the_shell(
    start, folder, child
):
    script = f"echo $PPID > new; mv new parent; {HOLD.format('go')}; "
    script += f"{child}; touch sent; {HOLD.format('got')}"
    caller = "import signal, subprocess, sys\n"
    caller += "signal.signal(signal.SIGUSR1, lambda *_: open('got', 'w'))\n"
    caller += "sys.exit(subprocess.call(sys.argv[1:]))"
    job = start([*python(caller), *shell(script)])
    parent = eventually(lambda: job.read("parent"), job.describe)
    os.kill(helper_named("signal-listener", parent), signal.SIGSTOP)  # or it stops the program too
    os.kill(parent, signal.SIGSTOP)
    eventually(lambda: state_of(parent) == "T", job.describe)
    job.release()
    eventually((folder / "sent").exists, job.describe)
    os.kill(parent, signal.SIGCONT)
    assert job.wait() == 0 and (folder / "got").exists()


@pytest.mark.parametrize("stop", [signal.SIGTSTP, signal.SIGSTOP])
def test_a_continue_that_a_stop_overtook_does_not_swallow_the_next(folder, stop):
    command = shell("touch ready; exec sleep 900")
    parent = subprocess.Popen(command, cwd=folder, env=environment(), process_group=0)
    try:
        eventually((folder / "ready").exists, str)
        both = [parent.pid, descendants(parent.pid)[0]]
        for _ in range(2):
            os.kill(helper_named("signal-listener", parent.pid), signal.SIGCONT)
            os.kill(parent.pid, stop)
            eventually(lambda: set(map(state_of, both)) == {"T"}, str)
            os.kill(parent.pid, signal.SIGCONT)
            eventually(lambda: set(map(state_of, both)) == {"S"}, str)
    finally:
        kill_tree(parent.pid)
        parent.wait()
