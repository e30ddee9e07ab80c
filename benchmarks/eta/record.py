#!/usr/bin/env python3
"""Do real work on each file of a folder, and keep what each file cost as a trace."""

from __future__ import annotations

import argparse
import bz2
import collections
import gzip
import hashlib
import lzma
import re
import sys
import time
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path

import traces

WORK: dict[str, Callable[[bytes], object]] = {
    "deflate": lambda data: zlib.compress(data, 9),
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=1),
    "sha256": lambda data: hashlib.sha256(data).digest(),
    "compile": lambda data: compile(data, "", "exec", dont_inherit=True),
    "words": lambda data: collections.Counter(re.findall(rb"\w+", data)),
    "gunzip": lambda data: sorted(gzip.decompress(data).split()),
}


def cost_of(work: Callable[[bytes], object], path: Path) -> tuple[int, int] | None:
    """CPU time of this thread, which other programs on a busy machine do not add to."""
    start = time.thread_time_ns()
    try:
        data = path.read_bytes()
        work(data)
    except (OSError, SyntaxError, ValueError, EOFError):
        return None
    return len(data), max(1, (time.thread_time_ns() - start) // 1000)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="the trace's name")
    parser.add_argument("work", choices=WORK)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--glob", default="*", help="which files")
    parser.add_argument("--files", type=int, default=9000, help="stop after this many")
    args = parser.parse_args()

    warnings.simplefilter("ignore")  # about the code that is compiled
    paths = sorted(p for p in args.folder.rglob(args.glob) if p.is_file() and not p.is_symlink())
    rows = [row for path in paths[: args.files] if (row := cost_of(WORK[args.work], path))]
    if not rows:
        parser.error(f"no file under {args.folder} could be put through {args.work}")
    traces.save(args.name, rows)
    print(f"{args.name}: {len(rows)} files, {sum(cost for _, cost in rows) / 1e6:.1f} s")
    return 0


if __name__ == "__main__":
    sys.exit(main())
