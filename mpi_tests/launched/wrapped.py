"""For the tests of `rankbar run`."""

import json
import sys
from pathlib import Path

from consumers import run
from harness import PROGRAMS, RANKBAR, descendants, rankbar

UNCHANGED = PROGRAMS / "unchanged"
STEPS = ["--match", r"^step (\d+)"]
HOLD = "until [ -e {} ]; do sleep 0.02; done"

# Writes the file "ready", and at the file "go" the names of the signals that it has got.
SIGNAL_COUNTER = """
import json, os, signal, time
got, rank = [], next((os.environ[name] for name in
    ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID") if name in os.environ), "0")
def note(number, frame):
    got.append(signal.Signals(number).name)
    with open(f"got.{rank}", "a") as file: print(got[-1], file=file)
for number in (signal.SIGTERM, signal.SIGUSR1, signal.SIGINT, signal.SIGHUP):
    signal.signal(number, note)
open(f"ready.{rank}", "w").close()
while not os.path.exists("go"): time.sleep(0.01)
"""


def wrapped(*command, options=()):
    return [RANKBAR, "run", *options, "--", *command]


def shell(script, *options):
    return wrapped("sh", "-c", script, options=options)


def python(code):
    return [sys.executable, "-c", code]


def state_of(pid):
    """As in /proc, and "Z" also for a process that is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "Z"


def name_of(pid):
    """None for a process that is gone."""
    try:
        return Path(f"/proc/{pid}/comm").read_text().rstrip("\n")
    except OSError:
        return None


def helper_named(name, parent):
    [pid] = [pid for pid in descendants(parent) if name_of(pid) == name]
    return pid


def signals_of(folder, rank=0):
    path = folder / f"got.{rank}"
    return path.read_text().split() if path.exists() else []


def brief(status):
    [bar] = status["bars"]
    return status["state"], status["exit_code"], bar["count"], bar["total"]


def check_run_finds_its_files(command, folder):
    """For an installed command: it preloads its library, and knows the programs."""
    (folder / "in.lammps").write_text("run 8\n")
    (folder / "lmp").write_text(
        "#!/bin/sh\ngrep -q rankbar_sampling /proc/$$/maps && printf 'Step\\n0\\n6\\n'"
    )
    (folder / "lmp").chmod(0o755)
    assert "6/8 steps" in run(command, "run", "--", "./lmp", "-in", "in.lammps", cwd=folder)


def rank_rows(folder):
    """Of the job "j" in `folder`/state."""
    asked = rankbar("status", "j", "--ranks", "--json", RANKBAR_DIR=folder / "state")
    return json.loads(asked.stdout)["rank_rows"]
