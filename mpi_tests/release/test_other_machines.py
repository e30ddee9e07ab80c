"""Runs the tests of inside/ on machines that have no compiler and none of this one's files.

For x86-64 the machine is a folder under chroot. For ARM64 it is emulated, with a real kernel.
"""

import shutil
from pathlib import Path

import pytest
from consumers import run
from dist import ARCHITECTURES, DIST, unpack_archive
from harness import ROOT

PARTS = ROOT / "build/machines"  # scripts/test-release fills it
TOOLCHAINS = ROOT / "build/toolchains"
HERE = Path(__file__).parent
LAUNCHED = ROOT / "mpi_tests/launched"


def copy(source, to):
    to.mkdir(parents=True, exist_ok=True)
    run("cp", "-a", f"{source}/.", to)


def tool(architecture, name):
    return TOOLCHAINS / f"{architecture}/bin/{architecture}-conda-linux-gnu-{name}"


def sysroot(architecture):
    return TOOLCHAINS / f"{architecture}/{architecture}-conda-linux-gnu/sysroot"


def make_root(root, architecture, pythons):
    """All but the C library. The release's archive is unpacked in /opt/rankbar."""
    copy(PARTS / architecture / "busybox/bin", root / "bin")
    for version in pythons:
        copy(PARTS / architecture / f"python{version}", root / f"opt/python{version}")
    copy(PARTS / "pytest", root / "opt/pytest")
    copy(PARTS / "wheels", root / "dist")
    for wheel in DIST.glob("*.whl"):
        shutil.copy(wheel, root / "dist")
    copy(ROOT / "mpi_tests", root / "tests/mpi_tests")
    shutil.copy(ROOT / "pyproject.toml", root / "tests")
    (root / "opt/rankbar/mpi_tests/launched").mkdir(parents=True)
    return unpack_archive(architecture, root / "opt/rankbar")


def run_pytest(root, architecture, *arguments):
    command = ["env", "TEST_BUILD=/opt/rankbar", "TEST_MPIEXEC=mpiexec.hydra", "UCX_TLS=self,sm"]
    command += ["PYTHONPATH=/opt/pytest", "/opt/python3.12/bin/python", "-m", "pytest", "-v"]
    command += ["--color=no"]
    print(
        run(ROOT / "scripts/rigs/machine", architecture, root, *command, *arguments, timeout=1500)
    )


def flags_for(prefix):
    return [
        f"-I{prefix}/include",
        f"-L{prefix}/lib",
        "-lrankbar",
        "-Wl,-rpath,/opt/rankbar/lib",
        "-Wl,--allow-shlib-undefined",
    ]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_on_glibc_2_28(folder, architecture):
    pythons = [path.name.removeprefix("python") for path in (PARTS / architecture).glob("python*")]
    prefix = make_root(folder, architecture, pythons)
    copy(sysroot(architecture) / "lib64", folder / "lib64")
    (folder / "lib").symlink_to("lib64")
    programs = prefix / "mpi_tests/launched"
    cxx = tool(architecture, "g++")
    if architecture == "x86_64":  # RHEL 8's own, which conda-forge does not have for ARM64
        cxx = PARTS / "gcc8/bin/x86_64-conda-linux-gnu-g++"
    for name in ("libstdc++.so.6", "libgcc_s.so.1"):
        shutil.copy(run(cxx, f"-print-file-name={name}").strip(), folder / "lib64")
    cpp = [cxx, "-std=c++17", "-O2", "-pthread"]
    run(*cpp, HERE / "unwinding.cpp", "-o", programs / "unwinding", *flags_for(prefix))
    c = [tool(architecture, "gcc"), "-O2", "-g"]
    run(*c, ROOT / "mpi_tests/api/c_api_test.c", "-o", programs / "c_api_test", *flags_for(prefix))
    run(*c, HERE / "parked.c", "-o", programs / "parked")
    run_pytest(folder, architecture, "/tests/mpi_tests/release/inside")


def test_the_stacks_of_mpi_jobs_on_arm64(folder):
    """With the very tests of x86-64, on Debian's MPICH."""
    copy(PARTS / "aarch64/mpich", folder)
    prefix = make_root(folder, "aarch64", ["3.12"])
    programs = prefix / "mpi_tests/launched"
    mpi = ["-I/usr/include/x86_64-linux-gnu/mpich", "-DMPICH_SKIP_MPICXX", f"-I{prefix}/include"]
    libraries = [folder / "usr/lib/aarch64-linux-gnu/libmpich.so.12", "-Wl,--allow-shlib-undefined"]
    gcc, gxx = tool("aarch64", "gcc"), tool("aarch64", "g++")
    clang = ["clang++", "--target=aarch64-linux-gnu"]
    for name, compiler in {
        "stuck": [gxx, "-O2", "-mbranch-protection=standard"],  # it signs return addresses
        "stuck_O0": [gxx, "-O0"],
        "stuck_clang_O0": [*clang, "-O0"],
        "stuck_clang_O2": [*clang, "-O2"],
    }.items():
        run(*compiler, "-std=c++20", "-g", "-fPIC", *mpi, "-c", LAUNCHED / "stuck.cpp", cwd=folder)
        linked = [*flags_for(prefix), "-lrankbar_sampling", *libraries]
        run(gxx, "-static-libstdc++", folder / "stuck.o", "-o", programs / name, *linked)
    run(gcc, LAUNCHED / "forbid.c", "-o", programs / "forbid")
    run(gcc, "-O1", *mpi, LAUNCHED / "unchanged.c", "-o", programs / "unchanged", *libraries)
    chosen = "hangs_in_a_read or spins_and or without_perf or frame_pointer or that_a_script"
    run_pytest(folder, "aarch64", "/tests/mpi_tests/launched/test_stacks.py", "-k", chosen)
