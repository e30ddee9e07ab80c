"""`scripts/test-gpu --pack` makes an archive for a node with no network."""

import sys

from consumers import run
from harness import ROOT


def test_the_archive_is_small_and_holds_what_the_build_would_fetch(folder, namespaces):
    run(ROOT / "scripts/test-gpu", "--pack")
    archive = ROOT / "build/rankbar-gpu-tests.tar.gz"
    assert archive.stat().st_size < 50 * 2**20
    run("tar", "-xf", archive, "-C", folder)
    tree = folder / "rankbar-gpu-tests"
    offline = ["unshare", "--net", "env", f"PYTHONPATH={tree}/build/gpu-sources/python"]
    run(*offline, sys.executable, "-S", "-c", "import nanobind, pytest")
    said = run(
        *offline, "cmake", "--preset", "gpu", f"-DPython_EXECUTABLE={sys.executable}", cwd=tree
    )
    assert "built     rankbar::nccl" in said and "left out  programs that use MPI" in said
    assert "num_unicode_groups" in (tree / "build/sources/re2/re2/unicode_groups.cc").read_text()
    assert (tree / "build/gpu-sources/c/googletest/CMakeLists.txt").exists()
