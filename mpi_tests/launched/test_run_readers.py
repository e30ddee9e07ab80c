"""`rankbar run` when the reader of the program's output is slow, or does not read at all."""

import fcntl
import os
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from harness import TIMEOUT, descendants, environment, eventually, kill_tree
from wrapped import STEPS, helper_named, python, shell, state_of, wrapped

MORE_THAN_A_PIPE_HOLDS = 120000


@pytest.fixture
def unread(folder):
    """Starts a command, and returns once `held` bytes of its output wait in a pipe."""
    started = []

    def start_one(command, held=65536, stderr=subprocess.DEVNULL, **variables):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
        process = subprocess.Popen(
            command, cwd=folder, env=environment(**variables), process_group=0, **pipes
        )
        started.append(process)

        def waiting():
            return int.from_bytes(fcntl.ioctl(process.stdout, termios.FIONREAD, bytes(4)), "little")

        eventually(lambda: waiting() >= held, waiting)
        return process

    yield start_one
    for process in started:
        if process.poll() is None:
            kill_tree(process.pid)
        process.stdout.close()
        process.wait()


@pytest.fixture
def ended_with_output_on_its_way(unread, folder):
    process = unread(shell(f"echo $$ > pid; head -c {MORE_THAN_A_PIPE_HOLDS} /dev/zero", *STEPS))
    program = int((folder / "pid").read_text())
    eventually(lambda: program not in descendants(process.pid), lambda: "the program runs on")
    return process


def test_python_loses_nothing_of_a_write_that_a_suspension_cuts_short(unread):
    process = unread(wrapped(*python("print('x' * 1000000)"), options=STEPS))
    os.killpg(process.pid, signal.SIGSTOP)
    eventually(lambda: state_of(process.pid) == "T", lambda: "it runs on")
    os.killpg(process.pid, signal.SIGCONT)
    assert (len(process.communicate(timeout=TIMEOUT)[0]), process.returncode) == (1000001, 0)


def test_output_that_is_lost_with_the_relay_fails_the_job(ended_with_output_on_its_way):
    process = ended_with_output_on_its_way
    for pid in descendants(process.pid):
        if state_of(pid) != "Z" and Path(f"/proc/{pid}/comm").read_text() == "output-relay\n":
            os.kill(pid, signal.SIGKILL)
    assert process.wait(TIMEOUT) == 1


def test_a_signal_before_all_output_has_arrived_ends_the_job_by_it(ended_with_output_on_its_way):
    ended_with_output_on_its_way.terminate()
    assert ended_with_output_on_its_way.wait(TIMEOUT) == -signal.SIGTERM


def test_a_child_that_is_left_writing_does_not_hold_the_end_up(unread):
    process = unread(shell("yes & read line; true", *STEPS))
    process.stdin.close()
    assert process.wait(TIMEOUT) == 0


def test_signals_arrive_though_a_message_cannot_be_written(unread):
    process = unread(wrapped("yes", options=STEPS), stderr=subprocess.STDOUT)
    monitor = helper_named("run-monitor", process.pid)
    os.kill(monitor, signal.SIGKILL)
    eventually(lambda: monitor not in descendants(process.pid), lambda: "it lives on")
    process.terminate()
    assert process.wait(TIMEOUT) == -signal.SIGTERM


def test_half_a_line_arrives_though_the_rest_never_comes(unread):
    code = "import os; os.write(1, b'a\\n' + 4094 * b'x'); os.read(0, 1)"
    launched = {"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 1}
    process = unread(wrapped(*python(code), options=STEPS), held=4096, **launched)
    assert len(process.communicate(timeout=TIMEOUT)[0]) == 4096
