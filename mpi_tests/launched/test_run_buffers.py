"""`rankbar run` reads what C's standard output holds back, but only if that is next to come."""

import pytest
from harness import count
from wrapped import STEPS, python, wrapped

PRELUDE = """
import ctypes, fcntl, os, termios, time
libc = ctypes.CDLL(None)
def hold(name):
    while not os.path.exists(name): time.sleep(0.01)
def write_and_wait_for_the_relay(text):
    os.write(1, text)
    while any(fcntl.ioctl(1, termios.FIONREAD, bytes(4))): time.sleep(0.01)
"""
PIPED = ["bash", "-c", 'set -o pipefail; "$@" | cat', "bash"]


def program(code, options=STEPS):
    return wrapped(*python(PRELUDE + code), options=options)


@pytest.mark.parametrize("before", [[], PIPED], ids=["file", "pipe"])
@pytest.mark.parametrize("written", [21, 7], ids=["all", "a part"])
@pytest.mark.parametrize("options", [STEPS, ["--match", "^step"]], ids=["positions", "lines"])
def test_a_buffer_that_is_being_written_does_not_count_twice(start, before, written, options):
    """The program is as one that loses its core in a flush, before it empties the buffer."""
    code = rf"""
text = b"step 1\nstep 2\nstep 3\n"
libc.printf(text)
os.write(1, text[:{written}])
hold("go")
os.write(1, text[{written}:] + b"step 4\n")
os._exit(0)
"""
    job = start([*before, *program(code, options)])
    job.until_count(1)
    assert count(job.run_for(1)) <= 3
    job.release()
    [bar] = job.finish()["bars"]
    assert (bar["pass"], bar["count"]) == (1, 4)


def test_a_buffer_does_not_end_a_line_whose_own_end_is_still_on_its_way(start):
    code = r"""
write_and_wait_for_the_relay(b"x" * (fcntl.fcntl(1, fcntl.F_GETPIPE_SZ) - 1) + b"\n")
write_and_wait_for_the_relay(b"step 7\nstep 1")
os.write(1, b"2\nnote ")
libc.printf(b"345\n")
hold("go")
"""
    slow = '"$@" | { until [ -e go ]; do sleep 0.02; done; cat; }'
    job = start(["bash", "-c", slow, "bash", *program(code)])
    job.until_count(7)
    assert count(job.run_for(1)) in (7, 12)
    job.release()
    assert count(job.finish()) == 12


@pytest.mark.parametrize("before", [[], PIPED], ids=["file", "pipe"])
def test_a_buffer_counts_after_a_flush_even_if_its_lines_repeat(start, before):
    code = r"""
libc.printf(b"step\n")
libc.fflush(None)
while not os.path.exists("go"):
    libc.printf(b"step\n")
    time.sleep(0.3)
"""
    job = start([*before, *program(code, ["--match", "^step"])])
    job.until_count(3)
    assert job.out == "step\n"
    job.release()
    job.finish()
