"""The manual agrees with the tree. Its commands and its Python are run beside their topics."""

import re
import textwrap

import pytest
from harness import ROOT
from manual import PAGES, blocks


def test_it_shows_only_code_that_is_built():
    folders = [ROOT / "mpi_tests/consumer", ROOT / "mpi_tests/host"]
    examples = [ROOT / "examples/hello.cpp", ROOT / "examples/checkpoint.cpp"]
    files = [*examples, *(path for each in folders for path in each.iterdir())]
    built = [path.read_text() for path in files]
    pages = [page for page in PAGES if page.name != "gpu.md"]  # gpu/test_trainer.py checks its own
    for block in blocks("c", "cpp", "fortran", "cmake", pages=pages):
        assert any(block in each or textwrap.indent(block, "  ") in each for each in built), block


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_it_lists_the_variables_that_are_read():
    read = set(re.findall(r'"(RANKBAR_[A-Z_]+)"', (ROOT / "lib/settings/table.hpp").read_text()))
    assert read == set(
        re.findall(r"^\| `(RANKBAR_\w+)`", (ROOT / "docs/command.md").read_text(), re.M)
    )
