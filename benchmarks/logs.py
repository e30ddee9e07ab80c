"""Times `rankbar status` on large logs against `grep -c`, and on a list of many jobs.

Usage: logs.py RANKBAR [MEGABYTES]. Run it under scripts/rigs/slurm to time the list too.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOLVE = "GAMG:  Solving for p, Initial residual = 0.0{n}, Final residual = 1e-06, No Iterations 4\n"
# The start of each log, one step, and the options that it needs.
LOGS: dict[str, tuple[str, str, list[str]]] = {
    "LAMMPS": ("LAMMPS (2 Aug 2023)\nStep Temp PotEng CPU\n", "  {n}  1.4{n}  -4.7{n}  {n}\n", []),
    "OpenFOAM": ("Build  : 11\n", "Time = {n}\n" + 9 * SOLVE + "ClockTime = {n} s\n", []),
    "VASP": (
        " vasp.6.4.1\n",
        "--- Iteration {n}(   1) ---\n"
        + 60 * "      1.23456      2.34567      3.45678     0.0{n}     -0.012345      0.0{n}\n"
        + "  LOOP+:  cpu time 9.0: real time 9.0\n",
        [],
    ),
    "a guess": ("", "sweep {n} has energy -1.{n} and took 0.25 s\n", []),
    "--match": ("", "step {n} loss 0.{n} lr 0.001\n", ["--match", r"step (\d+)"]),
}


def timed(command: list[str]) -> tuple[float, int]:
    """Seconds, and the most megabytes of memory."""
    began = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.PIPE)  # grep stops early for /dev/null
    assert child.stdout is not None
    child.stdout.read()
    _, code, usage = os.wait4(child.pid, 0)
    assert code == 0, command
    return time.perf_counter() - began, usage.ru_maxrss // 1024


def write_log(path: Path, start: str, step: str, size: int) -> None:
    pieces = step.split("{n}")
    with path.open("w") as file:
        file.write(start)
        for first in range(1, sys.maxsize, 200):
            file.write("".join(str(n).join(pieces) for n in range(first, first + 200)))
            if file.tell() >= size:
                return


def time_large_logs(rankbar: str, folder: Path, megabytes: int) -> None:
    print("| Log | First look | Ratio to `grep -c` | Memory | Later look |\n" + "| --- " * 5 + "|")
    for name, (start, step, options) in LOGS.items():
        log = folder / f"{len(name)}{name[-1]}.log"
        write_log(log, start, step, megabytes << 20)
        word = max(step.split("\n")[0].split(), key=lambda word: word.isalpha())
        grep = min(timed(["grep", "-c", word if word.isalpha() else "4", str(log)]) for _ in "ab")[
            0
        ]
        first, memory = timed([rankbar, "status", str(log), *options])
        later, _ = timed([rankbar, "status", str(log), *options])
        print(f"| {name} | {first:.2f} s | {first / grep:.2f} | {memory} MB | {later:.3f} s |")
        log.unlink()


def time_list(rankbar: str, folder: Path, jobs: int = 200) -> None:
    """The test cluster has few cores, so each job writes its log and ends."""
    write_log(folder / "model", *LOGS["OpenFOAM"][:2], 1 << 20)
    for number in range(jobs):
        (own := folder / str(number)).mkdir()
        submit = ["sbatch", "-Q", "-D", str(own), "--wrap", "cat ../model"]
        subprocess.run(submit, check=True, capture_output=True)
    while subprocess.check_output(["squeue", "-h"]):
        time.sleep(1)
    assert subprocess.check_output([rankbar, "status", "--json"]).count(b"openfoam") >= jobs
    later, _ = timed([rankbar, "status"])
    os.environ["RANKBAR_DIR"] += "-unread"
    first, _ = timed([rankbar, "status"])
    print(f"\nA list of {jobs} jobs, each with 1 MB of log: {first:.2f} s, later {later:.2f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RANKBAR_DIR"] = f"{scratch}/state"
        time_large_logs(sys.argv[1], Path(scratch), int(sys.argv[2]) if sys.argv[2:] else 1024)
        if "RIG" in os.environ:
            time_list(sys.argv[1], Path(scratch))


if __name__ == "__main__":
    main()
