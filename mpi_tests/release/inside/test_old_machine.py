"""The release as a user without root meets it. test_other_machines.py starts these."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from consumers import attempt, run
from harness import PROGRAMS, RANKBAR, eventually, rankbar
from outside_python import check_frames_of
from wrapped import HOLD, STEPS, descendants, name_of, shell, wrapped

PYTHONS = sorted(path.name.removeprefix("python") for path in Path("/opt").glob("python*"))


def test_the_machine_is_as_bare_as_it_should_be():
    assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.28" and os.getuid() != 0
    assert [name for name in ("cc", "gcc", "c++", "cmake", "ld") if shutil.which(name)] == []


@pytest.mark.parametrize("version", PYTHONS)
def test_pip_installs_the_command_and_from_python_3_10_the_package(folder, start, version):
    python, home = f"/opt/python{version}/bin/python", {"HOME": folder, "PYTHONPATH": ""}
    [pip] = Path("/dist").glob("pip-21.*.whl" if version == "3.6" else "pip-25.*.whl")
    options = ["--user", "--no-index", "--no-compile", "--find-links", "/dist"]
    run(python, pip / "pip", "install", *options, "rankbar", **home)
    command = folder / ".local/bin/rankbar"
    maps = run(command, "run", "--", python, "-c", "print(open('/proc/self/maps').read())")
    assert f"{folder}/.local/lib/rankbar/librankbar_sampling.so" in maps
    assert f"{folder}/.local/share/rankbar/programs/lammps.json" in run(command, "programs")
    assert run(command, "--cflags") == f"-I{folder}/.local/include\n"

    program = [python, "-c", "import rankbar; list(rankbar.tqdm(range(5)))"]
    if int(version.split(".")[1]) < 10:
        code, said = attempt(*program, **home)
        assert code == 1 and "needs CPython 3.10" in said
    else:
        [bar] = start(program, **home).finish()["bars"]
        assert (bar["state"], bar["count"], bar["total"]) == ("done", 5, 5)


def test_the_c_api_passes_its_own_tests(start):
    job = start([PROGRAMS / "c_api_test"])
    assert job.wait() == 0, job.describe()


def test_cpp_counts_and_shares_its_heap_and_its_exceptions_with_the_library(start):
    job = start([PROGRAMS / "unwinding"])
    bars = {bar["name"]: (bar["state"], bar["count"]) for bar in job.finish()["bars"]}
    assert bars == {"counted by two threads": ("done", 200_000), "cut short": ("failed", 0)}
    said = ["refused, with 0 in flight", "the program's own", "counted by two threads"]
    assert job.out.splitlines() == said


def test_run_follows_a_program_and_status_asks_about_it(start, folder):
    variables = {"RANKBAR_JOB": "j", "RANKBAR_DIR": folder / "runs"}
    script = f"echo step 1; echo step 7; {HOLD.format('go')}; echo step 9; exit 3"
    job = start(shell(script, *STEPS, "--total", 10), **variables)
    eventually(lambda: "7/10" in rankbar("status", "j", **variables).stdout, job.describe)
    job.release()
    assert (job.wait(), job.out) == (3, "step 1\nstep 7\nstep 9\n")
    status = json.loads(rankbar("status", "j", "--json", **variables).stdout)
    assert (status["state"], status["exit_code"], status["bars"][0]["count"]) == ("failed", 3, 9)


def test_status_reads_a_log(folder):
    (folder / "log").write_text("step 1\nstep 4\n")
    assert "4/8" in run(RANKBAR, "status", folder / "log", *STEPS, "--total", 8)


def started(start, name):
    """Returns the program's process."""
    job = start(wrapped(PROGRAMS / name, options=STEPS))
    job.until_count(1)
    [process] = [pid for pid in descendants(job.process.pid) if name_of(pid) == name]
    return process


def test_a_process_that_runs_has_a_whole_stack_wherever_it_is(start):
    process = started(start, "calling")
    for _ in range(100):
        stack = rankbar("stacks", "--pid", process).stdout
        assert re.search(r"spin \(calling.c:\d+\) < main \(calling.c:\d+\)$", stack), stack


def test_a_process_that_waits_for_a_lock_has_a_whole_stack(start):
    process = started(start, "parked")
    source = Path(__file__).parents[1].joinpath("parked.c").read_text().splitlines()
    [line] = [i for i, text in enumerate(source, 1) if text.endswith("// WAIT")]
    # On ARM64, the line of the call that has blocked is in a register that Linux does not show.
    place = " (parked.c:13)" if os.uname().machine == "x86_64" else ""
    expected = f"syscall < wait_for_lock{place} < main (parked.c:{line})"

    def stack():
        return rankbar("stacks", "--pid", process).stdout

    eventually(lambda: expected in stack(), stack)


@pytest.mark.parametrize("version", sorted(set(PYTHONS) - {"3.6", "3.9"}))
def test_a_python_process_has_pythons_frames(folder, start, version):
    check_frames_of(f"/opt/python{version}/bin/python", folder, start)
