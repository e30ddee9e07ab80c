"""A program as it runs in a container whose C library is older than the host's."""

import subprocess
from pathlib import Path


def subject_with_old_glibc(prefix, folder):
    """`prefix` has conda-forge's sysroot. Returns the command."""
    [root] = prefix.glob("*-conda-linux-gnu/sysroot")
    [loader] = root.glob("lib64/ld-linux*")
    libraries = [f"-B{root}/usr/lib64", f"-L{root}/lib64", f"-L{root}/usr/lib64"]
    source, program = Path(__file__).with_name("subject.c"), folder / "subject_old"
    subprocess.run(["gcc", f"--sysroot={root}", *libraries, source, "-o", program], check=True)
    return [loader, "--library-path", root / "lib64", program]
