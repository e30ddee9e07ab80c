"""Usage: run_pairs.py PAIRS FIRST_SEED OLD_GLIBC. scripts/pairs calls it."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pairs
import python_pairs
from homes import dead_file_server, full_disk, why_no_dead_file_server
from old_glibc import subject_with_old_glibc


def main(count, first, old_glibc):
    if reason := why_no_dead_file_server():
        sys.exit(f"scripts/pairs {reason}")
    with tempfile.TemporaryDirectory(prefix="rb") as name:
        folder = Path(name)
        commands = pairs.COMMANDS | {"old glibc": subject_with_old_glibc(old_glibc, folder)}
        with full_disk(folder / "full") as full, dead_file_server(folder / "dead") as dead:
            homes = {"working": folder, "missing": "/proc/none", "full": full, "dead": dead}

            def difference(seed):
                is_python = seed % 8 == 7
                found = (
                    python_pairs.difference(seed)
                    if is_python
                    else pairs.difference(seed, commands, homes)
                )
                print(found, end="\n" if found else "", flush=True)
                return found

            with ThreadPoolExecutor(24) as pool:
                different = sum(map(bool, pool.map(difference, range(first, first + count))))
    print(f"{different} of {count} pairs differ")
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])))
