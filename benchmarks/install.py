"""How long a release takes to install, and its command to start.

Usage: python benchmarks/install.py [DIST]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def seconds_of(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main(dist: str) -> None:
    installs = []
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "pip", "download", "-qd", folder, "tqdm"], check=True)
        programs = Path(folder, "venv/bin")
        for _ in range(5):
            subprocess.run([sys.executable, "-m", "venv", "--clear", programs.parent], check=True)
            sources = ["--no-index", "--find-links", dist, "--find-links", folder]
            installs.append(seconds_of(programs / "pip", "install", *sources, "rankbar"))
        print(f"pip install, with tqdm: {statistics.median(installs):.1f} s")
        for words in (["--version"], ["run", "--", "true"]):
            starts = [seconds_of(programs / "rankbar", *words) for _ in range(200)]
            print(f"rankbar {' '.join(words)}: {1000 * statistics.median(starts):.1f} ms")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "dist")
