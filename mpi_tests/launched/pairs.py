"""Runs a program bare and under `rankbar run`, in a setting that a seed draws, and compares all
that can be seen from outside."""

import contextlib
import os
import pty
import random
import re
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from harness import PROGRAMS, TIMEOUT, descendants, environment, eventually, kill_tree
from wrapped import STEPS, state_of, wrapped

SCRIPT = 'echo "step 0"; seq 500 > data; "$@" & wait $!; code=$?; wc -l data; exit $code'
COMMANDS = {
    "c": [PROGRAMS / "subject"],
    "static": [PROGRAMS / "subject_static"],
    "fortran": [PROGRAMS / "subject_fortran"],
    "python": [sys.executable, "-S", Path(__file__).with_name("subject.py")],
    "script": ["sh", "-c", SCRIPT, "sh", PROGRAMS / "subject"],
}
WORKING_OUTPUTS = ["file", "one file", "pipe", "one pipe", "slow pipe", "terminal", "null"]
FAILING_OUTPUTS = ["full device", "size limit", "closed", "no reader"]
CAUGHT = [signal.SIGUSR1, signal.SIGTERM, signal.SIGINT, signal.SIGCONT, signal.SIGRTMIN + 2]
STOPS = [signal.SIGTSTP, signal.SIGSTOP]
OWN_LINE = re.compile(rb"^(\d{4}-\S+ )?rankbar(\[.*\])?: .*\n", re.MULTILINE)


@dataclass
class Setting:
    program: str
    output: str
    lines: int
    code: int
    has_pattern: bool
    home: str
    signals: list  # each with whom it is sent to


def draw_setting(seed, programs, homes):
    draw = random.Random(seed)
    program = draw.choice(programs)
    output = draw.choice(WORKING_OUTPUTS * 2 + FAILING_OUTPUTS)
    # Python and gfortran flush each line, so they meet an error at another line.
    if program in ("python", "fortran") and output in FAILING_OUTPUTS:
        output = "full device"
    signals = []
    if output in WORKING_OUTPUTS:
        catches = program not in ("fortran", "script")
        choices = [*STOPS, signal.SIGCONT, *(CAUGHT if catches else [])]
        targets = ["group", "each"] if program == "script" else ["first", "group", "each"]
        signals = [(draw.choice(choices), draw.choice(targets)) for _ in range(draw.randrange(5))]
        if draw.random() < 0.25:
            # A shell that is killed after its child has time to say "Killed", but only by chance.
            targets = ["group"] if program == "script" else ["first", "group"]
            signals.append((draw.choice([signal.SIGHUP, signal.SIGKILL]), draw.choice(targets)))
    lines = draw.choice([2, 50, 3000, 40_000])
    code = draw.choice([0, 0, 3])
    return Setting(program, output, lines, code, draw.random() < 0.85, draw.choice(homes), signals)


class Output:
    """Where a run's standard output and error go."""

    def __init__(self, kind, folder):
        self.data, self._reader = b"", None
        self.error = os.open(folder / "err", os.O_WRONLY | os.O_CREAT)
        if "pipe" in kind or kind in ("terminal", "no reader"):
            source, self.standard = pty.openpty() if kind == "terminal" else os.pipe()
            if kind == "no reader":
                os.close(source)
            else:
                self._reader = threading.Thread(target=self._read, args=(source, "slow" in kind))
                self._reader.start()
        else:
            path = {"null": "/dev/null", "full device": "/dev/full"}.get(kind, folder / "out")
            self.standard = os.open(path, os.O_WRONLY | os.O_CREAT)
        if kind.startswith("one"):
            os.dup2(self.standard, self.error, inheritable=False)

    def _read(self, source, is_slow):
        pieces = []
        with contextlib.suppress(OSError):  # a terminal ends with EIO
            while piece := os.read(source, 8192):
                pieces.append(piece)
                time.sleep(0.003 * is_slow)
        os.close(source)
        self.data = b"".join(pieces)

    def hand_over(self):
        os.close(self.standard), os.close(self.error)

    def wait(self):
        if self._reader:
            self._reader.join(TIMEOUT)
            assert not self._reader.is_alive(), "some process keeps the output open"


def wait_until_taken(pid):
    """Linux makes one signal of two of a kind, if the first is still pending or being read."""
    status = Path(f"/proc/{pid}/status")
    eventually(lambda: re.search(r"State:\tS.*ShdPnd:\t0+\n", status.read_text(), re.DOTALL), str)
    time.sleep(0.01)


def send_signals(setting, first, program, folder):
    """Waits for each signal's effect, so that both runs get them in the same state."""
    catches = setting.program not in ("fortran", "script")
    noted = lambda: len(read(folder / "signals").split())  # noqa: E731
    is_stopped, pending, expected, sent = False, set(), 0, set()
    for number, target in [*setting.signals, (None, "each")]:
        if number is None and not is_stopped:
            break
        number = number or signal.SIGCONT
        if is_stopped and (number in pending or number in STOPS or number == signal.SIGHUP):
            continue
        if number in sent and not is_stopped:
            wait_until_taken(first)
        sent.add(number)
        pids = {"first": [first], "group": [-first], "each": [first, *descendants(first)]}[target]
        for pid in random.Random(number).sample(pids, len(pids)):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
        if number in (signal.SIGHUP, signal.SIGKILL):
            return eventually(lambda: state_of(program) in "Z", lambda: "it lives on")
        is_stopped = number in STOPS or (is_stopped and number != signal.SIGCONT)
        if catches and number in CAUGHT:
            pending.add(number)
        if not is_stopped:
            expected += len(pending)
            pending.clear()
        eventually(
            lambda stopped=is_stopped, least=expected: (
                all((state_of(pid) == "T") == stopped for pid in (first, program))
                and noted() >= least
            ),
            lambda: f"{state_of(first)} {state_of(program)} {noted()}",
        )
    if setting.signals:
        time.sleep(0.3)  # in which a second copy would come


def read(path):
    return path.read_bytes() if path.exists() else b""


def prepare(output):
    if output == "closed":
        os.close(1)
    if output == "size limit":
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))


def observe(setting, is_wrapped, commands, homes):
    command = [*commands[setting.program], setting.lines, setting.code]
    command += map(int, CAUGHT if setting.program != "script" else [])
    if is_wrapped:
        command = wrapped(*command, options=[*STEPS, "--total", 40_000] * setting.has_pattern)
    with tempfile.TemporaryDirectory(prefix="rb") as name:
        folder = Path(name)
        output = Output(setting.output, folder)
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=environment(HOME=homes[setting.home], RANKBAR_LOG_INTERVAL=0.1),
            stdin=subprocess.DEVNULL,
            stdout=output.standard,
            stderr=output.error,
            process_group=0,
            preexec_fn=(lambda: prepare(setting.output))
            if setting.output in FAILING_OUTPUTS
            else None,
        )
        output.hand_over()
        try:
            eventually(lambda: (folder / "ready").exists() or process.poll() is not None, str)
            if setting.signals and process.poll() is None:
                program = descendants(process.pid)[0] if is_wrapped else process.pid
                send_signals(setting, process.pid, program, folder)
            (folder / "go").touch()
            process.wait(TIMEOUT)
            output.wait()
        finally:
            if process.poll() is None:
                kill_tree(process.pid)
        seen = {path.name: path.read_bytes() for path in folder.iterdir()} | {"piped": output.data}
    seen["signals"] = sorted(seen.get("signals", b"").split())
    for name in ("out", "piped", "err"):
        # rankbar's last lines may follow half a line, which it then ends.
        seen[name] = OWN_LINE.sub(b"", seen.get(name, b"")).removesuffix(b"\n")
    return seen | {"exit": process.returncode}


def difference(seed, commands, homes):
    """An empty text if there is none. `homes` maps a name to a value of HOME."""
    setting = draw_setting(seed, list(commands), list(homes))
    try:
        bare, ours = (observe(setting, is_wrapped, commands, homes) for is_wrapped in (False, True))
    except (AssertionError, subprocess.TimeoutExpired) as error:
        return f"seed {seed}, {setting}: {error}"
    names = [name for name in bare.keys() | ours.keys() if bare.get(name) != ours.get(name)]
    ends = [(name, *(str(run.get(name))[-150:] for run in (bare, ours))) for name in names]
    return f"seed {seed}, {setting}: {ends}" if names else ""
