"""Builds from source, as users do. Compiling the core takes minutes, so it is done only twice."""

import json
import os
import re
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import pytest
from consumers import (
    attempt,
    build_with_cmake,
    build_with_wrapper,
    cache_of,
    copy_projects,
    counted_by,
    git_copy,
    install,
    needed_by,
    run,
)
from harness import MPIEXEC, ROOT
from manual import documented

OTHER_FMT = Path(sysconfig.get_path("purelib")) / "cmeel.prefix"  # see scripts/requirements.txt
CORES = len(os.sched_getaffinity(0))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return git_copy(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="module")
def built(source, tmp_path_factory):
    """One build with no options, then the same objects linked in other ways."""
    out = tmp_path_factory.mktemp("built")

    def shell(line):
        # Not optimised, and for one kind of GPU: the rest would only take longer.
        quick = {"CMAKE_BUILD_TYPE": "None", "MAKEFLAGS": f"-j{CORES}", "CCACHE_BASEDIR": source}
        return run("sh", "-c", line, cwd=source, CUDAARCHS=80, **quick)

    def relink(name, options):
        said = shell(f"cmake -B build -DRANKBAR_EXAMPLES=OFF {options} && cmake --build build")
        return install(source / "build", out / name), said

    said = shell(documented("cmake -B build"))
    shell(documented("cpack"))
    (archive,) = (source / "build").glob("rankbar-*.tar.gz")
    (deb,) = (source / "build").glob("rankbar_*.deb")
    static, _ = relink("static", "-DBUILD_SHARED_LIBS=OFF")
    no_mpi, said_with_no_mpi = relink("no-mpi", "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON")
    return SimpleNamespace(**locals())


def test_no_options_build_all_that_the_machine_can(built):
    for part in ("rankbar::rankbar and the command", "rankbar::mpi", "rankbar::fortran"):
        assert f"built     {part}" in built.said
    for example in ("heat", "monte_carlo"):
        assert f"Built target {example}" in built.said
    assert "warning" not in built.said.lower()


@pytest.mark.parametrize(
    ("options", "variables", "reason"),
    [
        ([], {"FC": "false"}, "no Fortran compiler was found"),
        (["-DMPI_Fortran_COMPILER=mpifort.mpich"], {}, ".*mpifort.mpich is of another MPI than"),
        (["-DMPI_Fortran_COMPILER=false", "-DMPI_SKIP_GUESSING=ON"], {}, ".* can use no module"),
    ],
)
def test_fortran_is_left_out_with_the_reason(folder, options, variables, reason):
    said = run("cmake", ROOT, "-B", folder, "-DRANKBAR_GPU=OFF", *options, **variables)
    assert re.search(f"left out  rankbar::fortran: {reason}", said), said
    assert "built     rankbar::mpi" in said
    assert cache_of(folder)["CMAKE_BUILD_TYPE"] == "Release"


def test_with_no_mpi_there_are_the_core_and_the_command(folder, start, built):
    assert "left out  rankbar::mpi: no MPI 3 was found" in built.said_with_no_mpi
    assert "left out  rankbar::fortran: it needs rankbar::mpi" in built.said_with_no_mpi
    assert not [*built.no_mpi.rglob("*rankbar[-_]mpi*"), *built.no_mpi.rglob("*fortran*")]

    pipe = f"seq 7 | {built.no_mpi}/bin/rankbar pipe --name lines"
    assert start(["sh", "-c", pipe]).finish()["bars"][0]["count"] == 7
    line = f"cc {ROOT}/mpi_tests/api/c_api_test.c -o app $(pkg-config --cflags --libs rankbar)"
    assert start([build_with_wrapper(folder, built.no_mpi, line, str)]).wait() == 0

    found = f"-DCMAKE_PREFIX_PATH={built.no_mpi}"
    code, said = attempt("cmake", folder / "consumer", "-B", folder / "b", "-DLANGUAGE=C", found)
    assert code != 0 and "this installation was built without MPI" in said


def assert_static(start, program):
    counted_by(start, program)
    shared = {library for library in needed_by(program) if "rankbar" in library}
    assert shared <= {"librankbar_sampling.so.0.2"}  # which is never static


@pytest.mark.parametrize("language", ["CXX", "C", "Fortran"])
def test_find_package_links_statically(folder, start, built, language):
    assert_static(start, build_with_cmake(folder, built.static, language))


@pytest.mark.parametrize("part", ["mpicc app.c", "mpifort app.f90"])
def test_pkg_config_links_statically(folder, start, built, part):
    assert_static(start, build_with_wrapper(folder, built.static, documented(part)))


def test_a_static_rankbar_keeps_its_fmt_apart_from_the_hosts(folder, start, built):
    (archive,) = built.static.rglob("librankbar.a")
    namespaces = set(re.findall(r"\bfmt::(\w+)", run("nm", "--demangle", archive)))
    assert namespaces == {"in_rankbar"}

    copy_projects(folder)
    found = f"-DCMAKE_PREFIX_PATH={built.static};{OTHER_FMT}"
    run("cmake", folder / "host", "-B", folder / "b", found)
    run("cmake", "--build", folder / "b", "--target", "app")
    assert counted_by(start, folder / "b/app")["unit"] == "fmt12"


def test_the_archive_works_where_it_is_unpacked(folder, start, built):
    run("tar", "-xf", built.archive, "-C", folder)
    (prefix,) = folder.glob("rankbar-*")
    counted_by(start, build_with_cmake(folder, prefix, "C"))


def test_the_debian_package_names_what_it_needs(folder, start, built):
    depends = run("dpkg-deb", "--field", built.deb, "Depends")
    assert "libopenmpi" in depends and "libutf8proc" in depends and "libfmt" not in depends
    run("dpkg-deb", "--extract", built.deb, folder / "root")
    counted_by(start, build_with_wrapper(folder, folder / "root/usr", documented("mpicc app.c")))
    pipe = f"seq 7 | {folder}/root/usr/bin/rankbar pipe --name lines"
    assert start([MPIEXEC, "-n", 1, "sh", "-c", pipe]).finish()["bars"][0]["count"] == 7


@pytest.mark.parametrize("kind", ["shared", "static"])
def test_the_gpu_libraries_link_against_the_real_ones_from_outside(folder, start, built, kind):
    if "built     rankbar::nccl" not in built.said:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs nvcc and NCCL")
    run("tar", "-xf", built.archive, "-C", folder)
    prefix = built.static if kind == "static" else next(folder.glob("rankbar-*"))
    run("cmake", ROOT / "mpi_tests/gpu/consumer", "-B", folder / "b", f"-Drankbar_ROOT={prefix}")
    run("cmake", "--build", folder / "b")
    job = start([folder / "b/app"], CUDA_VISIBLE_DEVICES="")
    assert job.finish()["bars"][0]["count"] == 42 and "null communicator" in job.out
    assert len(job.lines("counting on the host instead")) == 1


def test_a_machine_with_no_cuda_builds_without_it(folder):
    quick = ["-DRANKBAR_MPI=OFF", "-DRANKBAR_EXAMPLES=OFF"]
    said = run("cmake", ROOT, "-B", folder, *quick, CUDACXX="false")
    assert "left out  rankbar::cuda and rankbar::nccl: no nvcc" in said


def test_fetch_content_with_clang_changes_nothing_in_the_host(source, folder, start):
    copy_projects(folder)
    build = folder / "b"

    def configure(*options):
        run("cmake", folder / "host", "-B", build, *options, CC="clang", CXX="clang++")
        commands = json.loads((build / "compile_commands.json").read_text())
        (command,) = [each["command"] for each in commands if each["file"].endswith("host/app.cpp")]
        return cache_of(build), {word for word in command.split() if word.startswith("-")}

    url = f"-DRANKBAR_URL=file://{source}"
    cache, flags = configure(f"-DCMAKE_PREFIX_PATH={OTHER_FMT}", url, "-DWITHOUT_RANKBAR=ON")
    new_cache, new_flags = configure("-DWITHOUT_RANKBAR=")
    changed = {name for name, _ in new_cache.items() - cache.items()}
    # What CMake's own modules found is the machine's, and the host should get the same.
    found = "rankbar|^MPI|^GIT_EXECUTABLE|^PKG_CONFIG_"
    assert {name for name in changed if not re.search(found, name, re.I)} == set()
    assert "SKIP_MPICXX" not in new_cache["MPI_CXX_COMPILE_DEFINITIONS"]
    added = {flag for flag in new_flags - flags if not re.match("-I|-isystem|-pthread", flag)}
    assert added == {"-DFMT_SHARED"}  # the host's own fmt

    said = run("cmake", "--build", build, "--parallel", CORES, CCACHE_BASEDIR=folder)
    assert "rankbar_command" not in said and "warning" not in said.lower()
    assert_static(start, build / "fortran_app")
    assert counted_by(start, build / "app")["unit"] == "fmt12"
    installed = install(build, folder / "installed")
    assert [path.name for path in installed.rglob("*") if path.is_file()] == ["app"]
