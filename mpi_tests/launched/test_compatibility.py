"""Programs, binaries and files of the first release work with this build."""

import json
import os
import re
import shutil

import pytest
from consumers import install, run, wrapper
from harness import BUILD, MPIEXEC, rankbar
from released import KEPT, unpack_release

# conda-forge's wrappers name its own compilers.
COMPILERS = {"OMPI_CC": "gcc", "OMPI_CXX": "g++", "OMPI_FC": "gfortran"}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(BUILD, tmp_path_factory.mktemp("installed") / "prefix")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return unpack_release(tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def released_flags(source):
    """Builds the release's libraries. The flags leave no path to them in a program."""
    build, lib = source / "build", source / "build/lib"
    quick = ["-GNinja", "-DCMAKE_BUILD_TYPE=None", "-DRANKBAR_GPU=OFF", "-DRANKBAR_EXAMPLES=OFF"]
    run(
        "cmake", source, "-B", build, *quick, f"-DMPI_CXX_COMPILER={wrapper('mpicxx')}", **COMPILERS
    )
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    run("cmake", "--build", build, jobs, "--target", "rankbar_fortran", CCACHE_BASEDIR=source)
    headers = [f"-I{source}/include", f"-I{lib}/modules"]
    libraries = ["-Wl,--as-needed", "-lrankbar_fortran", "-lrankbar_mpi", "-lrankbar"]
    return [*headers, f"-L{lib}", *libraries]


@pytest.fixture(params=["rebuilt", "as built then"])
def launch_program(request, folder, start, prefix, source):
    """Builds against this install or against the release. Either runs with this install."""
    (pc_folder,) = prefix.rglob("pkgconfig")
    loader = {} if request.param == "rebuilt" else {"LD_LIBRARY_PATH": pc_folder.parent}

    def launch(path, ranks, *arguments):
        compiler, package, *options = {
            ".c": ["mpicc", "rankbar-mpi", "-lm"],
            ".cpp": ["mpicxx", "rankbar-mpi", "-std=c++20"],
            ".f90": ["mpifort", "rankbar-fortran"],
        }[path.suffix]
        if request.param == "rebuilt":
            flags = run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=pc_folder)
            options += flags.split()
        else:
            options += request.getfixturevalue("released_flags")
        run(wrapper(compiler), path, "-o", "app", *options, cwd=folder, **COMPILERS)
        loaded = re.findall(r"librankbar\S* => (\S+)", run("ldd", folder / "app", **loader))
        assert loaded and all(library.startswith(str(prefix)) for library in loaded)
        return start([MPIEXEC, "-n", ranks, folder / "app", *arguments], **loader)

    return launch


def only_bar(job):
    status = job.finish()
    (shown,) = status["bars"]
    assert (status["state"], shown["state"], shown["total"]) == ("done", "done", shown["count"])
    return shown


def test_hello_counts_its_events(launch_program, source):
    assert only_bar(launch_program(source / "examples/hello.cpp", 2))["count"] == 600


def test_word_count_counts_lines_and_words(launch_program, source, folder):
    (folder / "texts").mkdir()
    for lines in (1, 10, 100):
        (folder / f"texts/{lines}").write_text("the the end\n" * lines)
    job = launch_program(source / "examples/word_count.cpp", 2, "texts")
    shown = only_bar(job)
    assert (shown["count"], shown["counters"]["words"]["count"]) == (111, 333)
    assert job.out == "111 lines, 333 words, 111 doubled, in 3 files\n"


def test_checkpoint_resumes_and_reads_the_time_left(launch_program, source, folder):
    (folder / "saved").write_text("15\n")
    job = launch_program(source / "examples/checkpoint.cpp", 2, "saved", 45, 10)
    assert only_bar(job)["count"] == 45 and job.out == "saved at step 45 of 45\n"


def test_heat_steps_in_lockstep(launch_program, source):
    shown = only_bar(launch_program(source / "examples/heat.c", 2, 500))
    assert (shown["count"], shown["work"]) == (500, "lockstep")
    assert shown["gauges"]["temperature"] == pytest.approx(0.637, abs=0.001)


def test_monte_carlo_counts_uneven_shards(launch_program, source):
    job = launch_program(source / "examples/monte_carlo.f90", 2, 10_000)
    shown = only_bar(job)
    assert shown["count"] == 30_000
    assert job.out.startswith(f"{shown['counters']['hits']['count']} hits of 30000:")


def test_a_cpp_program_reads_the_status_of_two_bars(launch_program):
    job = launch_program(KEPT / "status.cpp", 2)
    written = job.finish()
    *lines, as_json = job.out.splitlines()
    assert lines == [
        "released: 2 ranks, done",
        "read [] pass 1: 42/42 files, 2 finished, bytes 4200",
        "solve [second] pass 2: 9/9 steps, 2 finished, loss 1.5",
    ]
    keys = ("name", "label", "pass", "state", "work", "count", "total", "counters", "gauges")
    for ours, theirs in zip(json.loads(as_json)["bars"], written["bars"], strict=True):
        assert {key: ours[key] for key in keys} == {key: theirs[key] for key in keys}


def test_a_c_program_reads_its_progress(launch_program):
    job = launch_program(KEPT / "progress.c", 2)
    assert job.finish()["name"] == "released"
    assert job.out.splitlines() == [
        "work: code 0, state 2, 2 ranks, pass 3, 42/42",
        "other: code 3, state -1, -1 ranks, pass -1, -1/-1",
    ]


def like(new, old):
    """`new` without the keys that `old` lacks."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: like(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(like, new, old))
    return new


@pytest.mark.parametrize("name", ["done", "failed", "running", "array_task"])
def test_a_status_file_keeps_every_key_and_value(folder, name):
    path = shutil.copyfile(KEPT / f"{name}.json", folder / "status.json")  # so it is not stale
    written = json.loads(path.read_text())
    done = rankbar("status", path, "--json")
    assert (done.returncode, done.stderr) == (0, "")
    shown = like(json.loads(done.stdout), written)
    if written["state"] == "running":
        for key in ("age", "time_left"):  # the file's own age is taken into both
            written[key] = pytest.approx(written[key], abs=3)
    else:
        written["time_left"] = None  # as the release showed a job that has ended
    assert shown == written

    report = rankbar("status", path).stdout
    assert all(alert["text"] in report for alert in written["alerts"])
    assert all(f"{bar['count']}/" in report for bar in written["bars"])


def test_an_old_status_file_of_a_running_job_is_stale(folder):
    path = shutil.copyfile(KEPT / "running.json", folder / "status.json")
    os.utime(path, ns=(path.stat().st_mtime_ns - 3600 * 10**9,) * 2)
    shown = json.loads(rankbar("status", path, "--json").stdout)
    assert shown["state"] == "stale"
    assert shown["bars"][0]["count"] == json.loads(path.read_text())["bars"][0]["count"]
