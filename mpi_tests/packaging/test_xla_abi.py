import importlib.util
from pathlib import Path

from consumers import run
from harness import ROOT


def test_our_declarations_match_jaxlibs():
    include = Path(importlib.util.find_spec("jaxlib").origin).with_name("include")
    check = ["g++", "-std=c++20", "-fsyntax-only", "-isystem", include, "-I", ROOT / "python/src"]
    run(*check, Path(__file__).with_name("xla_abi_check.hpp"))
