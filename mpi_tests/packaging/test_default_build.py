"""The README's build from source, and what is made of it."""

import os
import re
from types import SimpleNamespace

import pytest
from build_lines import WITH_PKG_CONFIG, WITH_THE_COMMAND, in_install_page
from builds import CORES, OTHER_FMT, assert_static
from consumers import (
    build_with_cmake,
    build_with_wrapper,
    copy_projects,
    counted_by,
    install,
    run,
)
from harness import MPIEXEC, ROOT


@pytest.fixture(scope="module")
def built(source, tmp_path_factory):
    """One build with no options, then the same objects as static libraries, with no MPI at hand."""
    out = tmp_path_factory.mktemp("built")

    def shell(line):
        # Not optimised, and for one kind of GPU: the rest would only take longer.
        quick = {"CMAKE_BUILD_TYPE": "None", "MAKEFLAGS": f"-j{CORES}", "CCACHE_BASEDIR": source}
        return run("sh", "-c", line, cwd=source, CUDAARCHS=80, **quick)

    said = shell(in_install_page("cmake -B build"))
    shell(in_install_page("cpack"))
    (archive,) = (source / "build").glob("rankbar-*.tar.gz")
    (deb,) = (source / "build").glob("rankbar_*.deb")
    options = "-DRANKBAR_EXAMPLES=OFF -DBUILD_SHARED_LIBS=OFF -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON"
    said_with_no_mpi = shell(f"cmake -B build {options} && cmake --build build")
    static = install(source / "build", out / "static")
    return SimpleNamespace(**locals())


def test_no_options_build_all_that_the_machine_can(built):
    for part in ("the libraries and the command", "native stacks", "the compiled Fortran module"):
        assert f"built     {part}" in built.said
    for example in ("heat", "monte_carlo"):
        assert f"Built target {example}" in built.said
    assert "warning" not in built.said.lower()


def test_a_build_needs_no_mpi_and_nor_does_a_program(folder, start, built):
    assert "left out  programs that use MPI: no MPI 3 was found" in built.said_with_no_mpi
    pipe = f"seq 7 | {built.static}/bin/rankbar pipe --name lines"
    assert start(["sh", "-c", pipe]).finish()["bars"][0]["count"] == 7
    line = f"cc {ROOT}/mpi_tests/api/c_api_test.c -o app $(pkg-config --cflags --libs rankbar)"
    assert start([build_with_wrapper(folder, built.static, line, str)]).wait() == 0


@pytest.mark.parametrize("language", ["CXX", "C", "Fortran"])
def test_find_package_links_statically(folder, start, built, language):
    assert_static(start, build_with_cmake(folder, built.static, language))


@pytest.mark.parametrize(
    "line", [WITH_PKG_CONFIG["C"], WITH_PKG_CONFIG["Fortran"], WITH_THE_COMMAND["C"]]
)
def test_a_plain_wrapper_links_statically(folder, start, built, line):
    assert_static(start, build_with_wrapper(folder, built.static, line))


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
    assert "libutf8proc" in depends and "libfmt" not in depends and "mpi" not in depends
    run("dpkg-deb", "--extract", built.deb, folder / "root")
    counted_by(start, build_with_wrapper(folder, folder / "root/usr", WITH_PKG_CONFIG["C"]))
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
