"""Recorded traces: the size and the cost of each file of some real work, in folder order."""

from __future__ import annotations

import lzma
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FOLDER = Path(__file__).parent / "traces"
HEADER = "# rankbar eta trace, format 1: bytes and microseconds of CPU, one file a line"


@dataclass
class FileCosts:
    sizes: NDArray[np.float64]
    costs: NDArray[np.float64]


def save(name: str, rows: list[tuple[int, int]]) -> None:
    lines = [HEADER, *(f"{size} {cost}" for size, cost in rows)]
    (FOLDER / f"{name}.xz").write_bytes(lzma.compress("\n".join(lines).encode() + b"\n"))


def load(name: str) -> FileCosts:
    path = FOLDER / f"{name}.xz"
    header, *lines = lzma.decompress(path.read_bytes()).decode().splitlines()
    if header != HEADER:
        raise ValueError(f"{path} is not a trace of format 1; record it again with record.py")
    sizes, costs = np.loadtxt(lines, ndmin=2).T
    return FileCosts(sizes, costs)
