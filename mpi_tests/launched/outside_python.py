"""Checks the frames that `rankbar stacks --pid` reads against those that Python itself gives."""

from harness import eventually, rankbar

BLANK_LINES = "\n" * 700
# It has long and backward jumps between lines, names of every width of character, and each kind of
# frame: a generator, a constructor, a call from C, and a second thread.
PROGRAM = f"""
import os, sys, threading, time, traceback
def wait():
    frames = ((each.f_code, line) for each, line in traceback.walk_stack(sys._getframe()))
    words = (f"{{c.co_name}} ({{os.path.basename(c.co_filename)}}:{{n}})" for c, n in frames)
    os.write(1, " < ".join(words).encode()), os.read(os.pipe()[0], 1)
def größe():
    yield sorted([1], key=lambda _: wait())
class Model:
    def __init__(self, waits):
        if waits:{BLANK_LINES}
            list(
                größe(),
            )
def 训练():
    for step in range(100):
        try: Model(step == 99)
        finally: pass
threading.Thread(target=time.sleep, args=[600], daemon=True).start()
训练()
"""


def stack_of(process):
    return rankbar("stacks", "--pid", process).stdout.removeprefix("1 rank  0  ").rstrip("\n")


def stacks_once_still(job, *options):
    """The lines for the writers of the job's output, once its ranks have reached their waits."""

    def lines():
        printed = rankbar("stacks", job.folder / "out", *options).stdout
        return "In each of" in printed and printed.splitlines()

    return eventually(lines, job.describe)


def check_frames_of(python, folder, start):
    (folder / "🚀.py").write_text(PROGRAM)
    job = start([python, "🚀.py"])
    expected = "read < " + eventually(lambda: job.out, job.describe)
    assert "größe (🚀.py:8) < __init__ (🚀.py:712) < 训练" in expected
    eventually(lambda: stack_of(job.process.pid) == expected, lambda: stack_of(job.process.pid), 20)
