"""Programs that were written for earlier releases compile unchanged, and run."""

import json
import re

import pytest
from consumers import run, wrapper
from harness import MPIEXEC
from released import KEPT, RELEASES, examples_of


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return examples_of(RELEASES[-1], tmp_path_factory)


@pytest.fixture
def launch_program(folder, start, prefix):
    (pc_folder,) = prefix.rglob("pkgconfig")

    def launch(path, ranks, *arguments):
        compiler, package, *options = {
            ".c": ["mpicc", "rankbar-mpi", "-lm"],
            ".cpp": ["mpicxx", "rankbar-mpi", "-std=c++20"],
            ".f90": ["mpifort", "rankbar-fortran"],
        }[path.suffix]
        flags = run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=pc_folder).split()
        run(wrapper(compiler), path, "-o", "app", *options, *flags, cwd=folder)
        loaded = re.findall(r"librankbar\S* => (\S+)", run("ldd", folder / "app"))
        assert loaded and all(library.startswith(str(prefix)) for library in loaded)
        return start([MPIEXEC, "-n", ranks, folder / "app", *arguments])

    return launch


def only_bar(job):
    status = job.finish()
    (shown,) = status["bars"]
    assert (status["state"], shown["state"], shown["total"]) == ("done", "done", shown["count"])
    return shown


def test_hello_counts_its_events(launch_program, examples):
    assert only_bar(launch_program(examples / "hello.cpp", 2))["count"] == 600


def test_word_count_counts_lines_and_words(launch_program, examples, folder):
    (folder / "texts").mkdir()
    for lines in (1, 10, 100):
        (folder / f"texts/{lines}").write_text("the the end\n" * lines)
    job = launch_program(examples / "word_count.cpp", 2, "texts")
    shown = only_bar(job)
    assert (shown["count"], shown["counters"]["words"]["count"]) == (111, 333)
    assert job.out == "111 lines, 333 words, 111 doubled, in 3 files\n"


@pytest.mark.parametrize("release, margin", [(RELEASES[0], [10]), (RELEASES[1], [])])
def test_checkpoint_resumes(launch_program, tmp_path_factory, folder, release, margin):
    examples = examples_of(release, tmp_path_factory)
    (folder / "saved").write_text("15\n")
    job = launch_program(examples / "checkpoint.cpp", 2, "saved", 45, *margin)
    assert only_bar(job)["count"] == 45 and job.out == "saved at step 45 of 45\n"


def test_heat_steps_in_lockstep(launch_program, examples):
    shown = only_bar(launch_program(examples / "heat.c", 2, 500))
    assert (shown["count"], shown["work"]) == (500, "lockstep")
    assert shown["gauges"]["temperature"] == pytest.approx(0.637, abs=0.001)


def test_monte_carlo_counts_uneven_shards(launch_program, examples):
    job = launch_program(examples / "monte_carlo.f90", 2, 10_000)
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
