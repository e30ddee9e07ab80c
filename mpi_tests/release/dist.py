"""What scripts/release has made."""

from consumers import run
from harness import ROOT

DIST = ROOT / "dist"
ARCHITECTURES = ["x86_64", "aarch64"]


def unpack_archive(architecture, folder):
    """Returns the prefix."""
    [archive] = DIST.glob(f"rankbar-*-linux-{architecture}.tar.gz")
    folder.mkdir(parents=True, exist_ok=True)
    run("tar", "-xf", archive, "--strip-components=1", "-C", folder)
    return folder
