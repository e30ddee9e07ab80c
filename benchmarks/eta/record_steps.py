#!/usr/bin/env python3
"""Run a program that prints its steps, and keep what each step cost as a trace."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import traces


def cpu_microseconds(pid: int) -> int:
    """Of the main thread. Other programs on a busy machine do not add to it."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) // 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="the trace's name")
    parser.add_argument("pattern", type=re.compile, help="its group is the position reached")
    parser.add_argument("command", nargs="+", help="a program with one thread")
    args = parser.parse_args()

    command = ["stdbuf", "-oL", *args.command]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as program:
        steps = [
            (float(found[1]), cpu_microseconds(program.pid))
            for line in program.stdout or []
            if (found := args.pattern.search(line))
        ]
    if program.returncode != 0 or len(steps) < 2:
        parser.error(f"the program printed {len(steps)} steps, and ended with {program.returncode}")
    # A step's size is how far it moves the position, in billionths of the whole way.
    scale = 1e9 / (steps[-1][0] - steps[0][0])
    rows = [
        (round((position - before) * scale), max(1, time - then))
        for (before, then), (position, time) in pairwise(steps)
        if position > before
    ]
    traces.save(args.name, rows)
    print(f"{args.name}: {len(rows)} steps, {sum(cost for _, cost in rows) / 1e6:.1f} s")
    return 0


if __name__ == "__main__":
    sys.exit(main())
