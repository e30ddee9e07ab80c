"""The code that the README and the manual show, for tests to run as it stands."""

import re

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(*languages, pages=PAGES):
    pattern = re.compile(rf"^```(?:{'|'.join(languages)})\n(.*?)^```", re.S | re.M)
    found = [block for page in pages for block in pattern.findall(page.read_text())]
    assert found
    return found


def documented(part):
    """The one command line that holds `part`."""
    (line,) = {line for line in "".join(blocks("sh")).splitlines() if part in line}
    return line
