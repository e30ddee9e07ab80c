import os
import sys

from consumers import git_copy, run
from harness import ROOT, Job
from helpers import brief
from wrapped import check_run_finds_its_files


def test_a_wheel_from_a_git_url_works_outside_the_checkout_and_brings_the_command(folder, script):
    # Unoptimised, which takes half the time, and as on a machine with neither MPI nor CUDA.
    options = ["CMAKE_CXX_FLAGS_RELEASE=-O0", "RANKBAR_GPU=OFF"]
    url = f"git+file://{git_copy(folder / 'source')}"
    pip = [sys.executable, "-m", "pip"]
    run(*pip, "wheel", *(f"-Ccmake.define.{each}" for each in options), url, cwd=folder)
    [wheel] = folder.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    python, command = folder / "venv/bin/python", folder / "venv/bin/rankbar"
    run(*pip, "--python", python, "install", "--no-index", wheel, PYTHONPATH="")

    [package] = folder.glob("venv/lib/*/site-packages/rankbar")
    sources = {path.name for path in (ROOT / "python/rankbar").glob("*.*")}
    assert {"py.typed", "_core.pyi"} < sources < set(os.listdir(package))
    for binary in (command, *package.glob("*.so")):
        needed = {line.split(".so")[0].strip() for line in run("ldd", binary).splitlines()}
        assert not needed & {"libmpi", "libfmt", "libutf8proc", "libre2", "librankbar", "libcudart"}

    program = script(f"""
        assert rankbar.__file__.startswith("{package}")
        assert rankbar.__version__ == "{wheel.name.split("-")[1]}"
        list(rankbar.track(range(5), "work"))
        try:
            import rankbar.cuda
        except ImportError as error:
            save("no cuda", str(error))
    """)
    job = Job(folder, [python, program], PYTHONPATH="")
    assert brief(job.finish()) == {"work": (1, 5, 5, "done")}
    assert "built without CUDA" in job.read("no cuda")
    assert "5/5" in run(command, "status", folder / "status.json")
    check_run_finds_its_files(command, folder)
