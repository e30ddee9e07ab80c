"""Under `rankbar run` a program gets, gives and ends as it would without."""

import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import MPIEXEC, PROGRAMS, TIMEOUT, descendants, environment, eventually, status_of
from wrapped import (
    SIGNAL_COUNTER,
    STEPS,
    UNCHANGED,
    brief,
    helper_named,
    python,
    signals_of,
    state_of,
    wrapped,
)


@pytest.fixture
def call(folder):
    def call_one(command, variables=None, **options):
        given = environment(RANKBAR_DISPLAY="off", TMPDIR=folder, **variables or {})
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.run(
            list(map(str, command)), cwd=folder, env=given, timeout=TIMEOUT, **options
        )

    return call_one


@pytest.mark.every_mpi
@pytest.mark.parametrize("launcher", [[], [MPIEXEC, "-n", 1]], ids=["bare", "mpirun"])
def test_the_bytes_of_input_and_outputs_are_unchanged(call, folder, launcher):
    data = random.Random(1).randbytes(50_000) + b"step 1\r\n\0\n\x04\x03no newline"
    # Open MPI 5 holds back an unfinished line, and joins it to the next text of either output. So
    # under a launcher each output has a run of its own, and ends with a newline.
    scripts = {"cat in; cat in >&2": ["stdout", "stderr"]}
    if launcher:
        scripts = {"cat in; echo": ["stdout"], "(cat in; echo) >&2": ["stderr"]}
    for script, outputs in scripts.items():
        terminals = "test -t 1 && code=1; test -t 2 && code=$((code + 2)); echo $code > terminals"
        command = ["sh", "-c", f"cat > in; {script}; {terminals}"]
        bare = call([*launcher, *command], input=data)
        seen_bare = (folder / "terminals").read_text()
        ours = call([*launcher, *wrapped(*command, options=STEPS)], input=data)
        assert (ours.returncode, ours.stdout) == (0, bare.stdout)
        assert (folder / "terminals").read_text() == seen_bare
        assert all(data in getattr(ours, output) for output in outputs)


def test_arguments_descriptors_limits_and_signal_state_are_inherited(call, folder):
    show = "printf '[%s]' \"$@\"; ls /proc/$$/fd; ulimit -c; echo to-7 >&7"
    commands = [
        ["sh", "-c", show, "sh", "--", "", "--match", "a b", "[x,y]"],
        ["grep", "^Sig[BI]", "/proc/self/status"],
    ]

    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        os.dup2(os.open(folder / "seven", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 7)
        os.close(0)

    for command in commands:
        bare, ours = (
            call(each, preexec_fn=prepare, close_fds=False)
            for each in (command, wrapped(*command, options=STEPS))
        )
        assert (ours.returncode, ours.stdout, ours.stderr) == (0, bare.stdout, b"")
    assert (folder / "seven").read_text() == "to-7\n" * 2


def test_two_outputs_to_one_file_keep_their_order(call):
    command = ["sh", "-c", "for i in $(seq 2000); do echo out $i; echo err $i >&2; done"]
    bare, ours = (
        call(each, stderr=subprocess.STDOUT).stdout
        for each in (command, wrapped(*command, options=STEPS))
    )
    assert ours == bare


@pytest.mark.parametrize(
    "script, code, shown",
    [
        ("exit 0", 0, 0),
        ("exit 3", 3, 3),
        ("exit 143", 143, 143),
        ("kill -TERM $$", -15, 143),
        ("kill -KILL $$", -9, 137),
        ("kill -SEGV $$", -11, 139),
    ],
)
def test_the_exit_code_or_signal_is_the_programs(start, script, code, shown):
    job = start(wrapped("sh", "-c", f"echo step 1; {script}", options=[*STEPS, "--total", 4]))
    assert job.wait() == code
    state = "failed" if code else "done"
    assert (job.status["state"], job.status["exit_code"]) == (state, shown)
    assert (job.status["bars"][0]["state"], job.status["bars"][0]["fraction"]) == (state, 0.25)
    assert (f"exit code {shown}" in job.err) == (code != 0)


@pytest.mark.parametrize(
    "program, code, reason",
    [("no-such-program", 127, "command not found"), ("./err", 126, "Permission denied")],
)
def test_a_program_that_cannot_run_ends_as_in_a_shell(start, program, code, reason):
    job = start(wrapped(program))
    assert job.wait() == code and f'cannot run "{program}": {reason}' in job.err
    assert (job.status["state"], job.status["exit_code"]) == ("failed", code)


def signal_and_count(folder, send, expected, ranks=1):
    """Sends a signal, and returns what each rank has got once a second copy would have come."""
    for rank in range(ranks):
        eventually((folder / f"ready.{rank}").exists, lambda: "the program has not started")
    send()
    for rank in range(ranks):
        eventually(lambda rank=rank: len(signals_of(folder, rank)) >= expected, lambda: "no signal")
    time.sleep(0.6)
    return [signals_of(folder, rank) for rank in range(ranks)]


@pytest.mark.parametrize("own_group", [False, True])
def test_a_signal_arrives_once_whoever_it_is_sent_to(start, folder, own_group):
    prelude = "import os; os.setpgid(0, 0)\n" if own_group else ""
    job = start(["setsid", *wrapped(*python(prelude + SIGNAL_COUNTER))])
    parent = job.process.pid

    def to_each_process(number):
        for pid in [parent, *descendants(parent)]:
            os.kill(pid, number)

    ways = [
        lambda: os.kill(parent, signal.SIGTERM),
        lambda: os.killpg(parent, signal.SIGTERM),
        lambda: os.kill(parent, signal.SIGTERM),
    ]
    ways.insert(2, lambda: to_each_process(signal.SIGTERM))
    for count, send in enumerate(ways, 1):
        assert signal_and_count(folder, send, count) == [["SIGTERM"] * count]
    job.release()
    assert job.finish()["state"] == "done"


@pytest.mark.parametrize("words", [b"rankbar\0run", b"ready."])
def test_a_signal_to_the_processes_whose_command_line_matches_arrives_once(start, folder, words):
    job = start(wrapped(*python(SIGNAL_COUNTER)))

    def send():
        for pid in [job.process.pid, *descendants(job.process.pid)]:
            if words in Path(f"/proc/{pid}/cmdline").read_bytes():
                os.kill(pid, signal.SIGTERM)

    assert signal_and_count(folder, send, 1) == [["SIGTERM"]]


def test_a_process_left_behind_keeps_only_its_own_output_open(call, folder):
    script = "(until [ -e go ]; do sleep 0.02; done; rm go) >/dev/null & echo early"
    try:
        assert (
            call(wrapped("sh", "-c", script, options=STEPS), stderr=subprocess.DEVNULL).stdout
            == b"early\n"
        )
    finally:
        (folder / "go").touch()
        eventually(lambda: not (folder / "go").exists(), lambda: "it has not ended")


@pytest.mark.every_mpi
def test_a_signal_through_mpirun_arrives_once_on_each_rank(start, folder):
    job = start([MPIEXEC, "-n", 2, *wrapped(*python(SIGNAL_COUNTER))])
    got = signal_and_count(folder, lambda: job.process.send_signal(signal.SIGUSR1), 1, ranks=2)
    assert got == [["SIGUSR1"]] * 2
    job.release()
    assert job.finish()["exit_code"] == 0


def test_ctrl_c_arrives_once_and_ctrl_z_gives_the_shell_back(window, folder):
    window.run_command(wrapped(*python(SIGNAL_COUNTER), options=STEPS))
    assert signal_and_count(folder, lambda: window.tmux("send-keys", "C-c"), 1) == [["SIGINT"]]
    window.tmux("send-keys", "C-z")
    window.until("Stopped")
    window.release()
    window.tmux("send-keys", "fg; echo code $?", "Enter")
    window.until("^code 0")


def test_no_process_stays_when_the_parent_is_killed(start, folder):
    job = start(wrapped(*python(SIGNAL_COUNTER), options=STEPS))
    eventually((folder / "ready.0").exists, job.describe)
    children = descendants(job.process.pid)
    job.process.kill()
    assert len(children) == 3
    eventually(lambda: set(map(state_of, children)) == {"Z"}, lambda: str(children))


def test_a_crash_of_the_monitor_does_not_end_the_program(start):
    script = "echo step 1; until [ -e go ]; do sleep 0.02; done; seq 300000; exit 5"
    job = start(
        [
            "bash",
            "-c",
            '"$@" | cat; exit ${PIPESTATUS[0]}',
            "bash",
            *wrapped("sh", "-c", script, options=STEPS),
        ]
    )
    job.until_count(1)
    os.kill(helper_named("run-monitor", job.process.pid), signal.SIGKILL)
    eventually(lambda: "goes on without progress" in job.err, job.describe)
    job.release()
    assert job.wait() == 5
    assert job.out == "step 1\n" + "".join(f"{i}\n" for i in range(1, 300001))


def test_a_directory_or_status_file_that_cannot_be_written_changes_nothing(call):
    variables = {"RANKBAR_DIR": "/proc/none", "RANKBAR_STATUS": "/proc/none/status.json"}
    ours = call(wrapped("sh", "-c", "echo step 1; exit 6", options=STEPS), variables)
    assert (ours.returncode, ours.stdout) == (6, b"step 1\n")


def test_a_reader_that_has_gone_ends_the_program_by_sigpipe(call):
    line = '"$@" | head -n 1; echo ${PIPESTATUS[0]}'
    assert call(["bash", "-c", line, "bash", *wrapped("yes", options=STEPS)]).stdout == b"y\n141\n"


def test_a_process_left_behind_is_not_waited_for_and_can_still_write(start):
    script = "(until [ -e go ]; do sleep 0.02; done; echo late) & echo early"
    job = start(wrapped("sh", "-c", script, options=STEPS))
    assert (job.wait(), job.out) == (0, "early\n")
    job.release()
    eventually(lambda: job.out == "early\nlate\n", job.describe)


def test_a_line_of_a_gigabyte_passes_in_bounded_memory(folder):
    script = "head -c 1000000000 /dev/zero; echo; echo step 7; "
    script += "for helper in $(cat /proc/$PPID/task/*/children); "
    script += "do grep VmHWM /proc/$helper/status; done >&2"
    command = list(map(str, wrapped("sh", "-c", script, options=STEPS)))
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment()
    ) as job:
        size = sum(map(len, iter(lambda: job.stdout.read(1 << 20), b"")))
        said = job.stderr.read().decode()
    assert size == 10**9 + len("\nstep 7\n") and " 7/7 steps" in said
    assert max(map(int, re.findall(r"VmHWM:\s+(\d+) kB", said))) < 16_000


@pytest.mark.every_mpi
@pytest.mark.parametrize("fault, code", [("exit", 3), ("abort", 4)])
def test_one_failing_rank_fails_the_job_with_its_exit_code(start, folder, is_mpich, fault, code):
    program = [UNCHANGED, 100, "print", 2, fault]
    bare = start([MPIEXEC, "-n", 3, *program]).wait()
    state = {"RANKBAR_DIR": folder / "state", "RANKBAR_JOB": "j"}
    job = start([MPIEXEC, "-n", 3, *wrapped(*program, options=[*STEPS, "--total", 200])], **state)
    # MPICH's launcher gives the code, or the signal with which it has killed the other ranks.
    assert job.wait() == bare or (is_mpich and job.wait() in (code, 9, code | 9))
    seen = eventually(
        lambda: (last := status_of("j", folder / "state"))["state"] != "running" and last,
        job.describe,
    )
    if fault == "exit":
        assert (seen["state"], seen["exit_code"]) == ("failed", code), job.describe()
        # MPICH's launcher kills rank 0 with no warning, perhaps just after one more write.
        assert (job.status["state"], job.status["exit_code"]) == ("failed", code) or is_mpich
    else:  # the launcher kills all ranks, perhaps before any has seen its program end
        assert seen["state"] in ("failed", "stale") and seen["exit_code"] != 0
    assert seen["bars"][0]["count"] <= 100 and not seen["bars"][0]["eta"]


def test_a_failing_ranks_late_write_does_not_undo_rank_0s_last_status(start, folder):
    (folder / "rank.sh").write_text("""
        await() { until [ -e "$1" ]; do sleep 0.01; done; }
        if [ "$RANK" = 1 ]; then await go; exit 3; fi
        echo step 5; await rank_1_has_read; echo step 9; exit 3
    """)
    both = """
        (RANK=1 LD_PRELOAD="$LATE_RENAME" "$@"; touch rank_1_has_read) &
        RANK=0 "$@"; touch rank_0_has_ended; wait
    """
    job = start(
        ["sh", "-c", both, "sh", *wrapped("sh", "rank.sh", options=[*STEPS, "--total", 20])],
        WORLD_SIZE=2,
        RANKBAR_JOB="j",
        LATE_RENAME=PROGRAMS / "liblate_rename.so",
    )
    job.until_count(5)
    job.release()
    assert brief(job.finish()) == ("failed", 3, 9, 20), job.describe()
