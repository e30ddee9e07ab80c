"""Includes between the folders of lib/ point one way: up the table in docs/contributing.md."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_a_folder_includes_only_folders_above_it():
    manual = (ROOT / "docs/contributing.md").read_text()
    first_column = "".join(re.findall(r"^\| ((?:`\w+/`(?:, )?)+) \|", manual, re.M))
    order = re.findall(r"`(\w+)/`", first_column)
    assert sorted(order) == sorted(path.name for path in (ROOT / "lib").iterdir() if path.is_dir())
    wrong = [
        f"{path.relative_to(ROOT)} includes {used}/"
        for place, folder in enumerate(order)
        for path in (ROOT / "lib" / folder).rglob("*.*")
        for used in re.findall(r'^#include "([^/"]+)/', path.read_text(), re.M)
        if used not in [*order[: place + 1], "rankbar"]
    ]
    assert not wrong
