"""The manual agrees with the tree. Its commands and its Python are run beside their topics."""

import json
import re
import textwrap
from pathlib import Path

import pytest
from harness import BUILD, ROOT, rankbar
from manual import PAGES, blocks


def test_it_shows_only_code_that_is_built():
    folders = [ROOT / "mpi_tests/consumer", ROOT / "mpi_tests/host"]
    examples = [ROOT / "examples/hello.cpp", ROOT / "examples/checkpoint.cpp"]
    files = [*examples, *(path for each in folders for path in each.iterdir())]
    built = [path.read_text() for path in files]
    pages = [page for page in PAGES if page.name != "gpu.md"]  # gpu/test_trainer.py checks its own
    for block in blocks("c", "cpp", "fortran", "cmake", pages=pages):
        assert any(block in each or textwrap.indent(block, "  ") in each for each in built), block


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "benchmarks/eta/README.md"],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_its_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in anchors, f"{name}#{anchor}"


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in (ROOT / "docs").glob("*.md")}


def test_the_code_names_only_pages_that_exist():
    folders = ["cmake", "examples", "include", "lib", "python/rankbar", "python/src", "scripts"]
    files = [path for each in folders for path in (ROOT / each).rglob("*") if path.is_file()]
    missing = [
        f"{path.relative_to(ROOT)} names {page}"
        for path in files
        for page in re.findall(r"docs/[\w-]+\.md", path.read_text(errors="replace"))
        if not (ROOT / page).exists()
    ]
    assert not missing


def test_it_lists_every_option_of_the_command():
    def options_in(text):
        return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text)) - {"--help"}

    page = (ROOT / "docs/command.md").read_text()
    commands = re.findall(r"^  (\w+) ", rankbar("--help").stdout, re.M)
    assert set(commands) == set(re.findall(r"^## rankbar (\w+)", page, re.M))
    helps = [rankbar("--help"), *(rankbar(command, "--help") for command in commands)]
    first_column = " ".join(re.findall(r"^\| (`-.*?) \|", page, re.M))
    assert options_in(first_column) == options_in("".join(each.stdout for each in helps))


def test_each_known_program_has_a_line_that_names_its_command():
    page = (ROOT / "docs/programs.md").read_text()
    lines = dict(re.findall(r"^\| `(\S+)` \| `((?:srun )?rankbar [^`]*)`", page, re.M))
    files = re.findall(r"^(\S+) .* (\S+\.json)$", rankbar("programs", HOME=BUILD).stdout, re.M)
    assert set(lines) == {name for name, _ in files}
    for name, file in files:
        if command := re.search(r'"command": (".*")', Path(file).read_text()):
            words = lines[name].split(" -- ")[1].removeprefix("./")
            assert re.match(f"({json.loads(command[1])})( |$)", words), name


def test_it_lists_the_variables_that_are_read():
    read = set(re.findall(r'"(RANKBAR_[A-Z_]+)"', (ROOT / "lib/settings/table.hpp").read_text()))
    assert read == set(
        re.findall(r"^\| `(RANKBAR_\w+)`", (ROOT / "docs/command.md").read_text(), re.M)
    )
