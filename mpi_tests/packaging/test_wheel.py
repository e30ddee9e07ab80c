import os
import sys
import textwrap

from build_lines import WITH_PKG_CONFIG, WITH_THE_COMMAND
from builds import CORES
from consumers import build_with_cmake, build_with_wrapper, counted_by, run
from harness import ROOT, Job
from wrapped import check_run_finds_its_files


def test_a_wheel_from_a_git_url_works_outside_the_checkout_and_brings_all(folder, start, source):
    # As on a machine with neither MPI nor CUDA, and otherwise with the very commands of
    # test_default_build.py, whose objects are in ccache.
    options = ["-Ccmake.build-type=None", "-Cbuild-dir=build", "-Ccmake.define.RANKBAR_GPU=OFF"]
    same = {"CMAKE_GENERATOR": "Unix Makefiles", "TMPDIR": folder, "CCACHE_BASEDIR": folder}
    same |= {"CC": "cc", "CXX": "c++"}
    pip = [sys.executable, "-m", "pip"]
    run(*pip, "wheel", *options, f"git+file://{source}", cwd=folder, MAKEFLAGS=f"-j{CORES}", **same)
    [wheel] = folder.glob("rankbar-*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    python, command = folder / "venv/bin/python", folder / "venv/bin/rankbar"
    run(*pip, "--python", python, "install", "--no-index", "-f", folder, wheel, PYTHONPATH="")

    [package] = folder.glob("venv/lib/*/site-packages/rankbar")
    sources = {path.name for path in (ROOT / "python/rankbar").glob("*.*")}
    assert {"py.typed", "_core.pyi"} < sources < set(os.listdir(package))
    for binary in (command, *package.glob("*.so")):
        needed = {line.split(".so")[0].strip() for line in run("ldd", binary).splitlines()}
        assert not needed & {"libmpi", "libfmt", "libutf8proc", "librankbar", "libcudart"}
        assert binary != command or "libre2" not in needed

    program = textwrap.dedent(f"""
        import rankbar
        assert rankbar.__file__.startswith("{package}")
        assert rankbar.__version__ == "{wheel.name.split("-")[1]}"
        list(rankbar.track(range(5), "work"))
        try:
            import rankbar.cuda
        except ImportError as error:
            print(error)
    """)
    job = Job(folder, [python, "-c", program], PYTHONPATH="")
    [bar] = job.finish()["bars"]
    assert (bar["count"], bar["total"], bar["state"]) == (5, 5, "done")
    assert "built without CUDA" in job.out
    assert "5/5" in run(command, "status", folder / "status.json")
    check_run_finds_its_files(command, folder)

    for number, line in enumerate([*WITH_THE_COMMAND.values(), *WITH_PKG_CONFIG.values()]):
        counted_by(start, build_with_wrapper(folder / str(number), folder / "venv", line))
    found = "-Drankbar_DIR=" + run(command, "--cmake-dir").rstrip("\n")
    counted_by(start, build_with_cmake(folder, None, "C", found))
