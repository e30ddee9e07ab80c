"""This build, installed and then moved, works from outside the checkout."""

import re
import shlex
import shutil

import pytest
from build_lines import BY_HAND, WITH_PKG_CONFIG, WITH_THE_COMMAND, in_install_page
from consumers import (
    SYSTEM_COMPILERS,
    attempt,
    build_with_cmake,
    build_with_wrapper,
    copy_projects,
    counted_by,
    needed_by,
    run,
    variables_for,
    wrapper,
)
from harness import MPIEXEC, RANKBAR, ROOT
from manual import documented
from wrapped import check_run_finds_its_files


def test_rankbar_run_comes_with_its_library_and_programs(folder, prefix):
    check_run_finds_its_files(prefix / "bin/rankbar", folder)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_find_package_serves_cpp17(folder, start, prefix, compiler):
    program = build_with_cmake(folder, prefix, "CXX", f"-DCMAKE_CXX_COMPILER={compiler}")
    assert counted_by(start, program)["counters"]["sizes"]["count"] == 882


@pytest.mark.every_mpi
@pytest.mark.parametrize("way", ["CMake", "pkg-config", "the command"])
def test_the_sampling_library_is_linked_before_mpi(folder, prefix, way):
    lines = {
        "pkg-config": WITH_PKG_CONFIG["C"],
        "the command": WITH_THE_COMMAND["Fortran"].replace("--libs", "--libs --sampling"),
    }
    if way == "CMake":
        program = build_with_cmake(folder, prefix, "C")
    else:
        program = build_with_wrapper(folder, prefix, lines[way])
    # The loader's order counts.
    loaded = re.findall(r"^\s*(libmpi\S*|librankbar_s\S*) => /", run("ldd", program), re.MULTILINE)
    assert loaded[0] == "librankbar_sampling.so.0.2" and len(loaded) > 1
    assert (prefix / "lib/rankbar/rankbar-unwind").exists()


@pytest.mark.every_mpi
@pytest.mark.parametrize("language", ["C", "Fortran"])
def test_find_package_serves_a_project_with_no_cpp(folder, start, prefix, language):
    program = build_with_cmake(folder, prefix, language)
    counted_by(start, program)
    library = {"C": "librankbar.so.0.2", "Fortran": "librankbar_fortran.so.0.2"}[language]
    assert library in needed_by(program)


def test_find_package_compiles_the_module_where_none_is_built(folder, start, prefix):
    without = shutil.copytree(prefix, folder / "without", symlinks=True)
    for path in [*without.rglob("*rankbar[-_]fortran*"), *without.rglob("*.mod")]:
        path.unlink()
    counted_by(start, build_with_cmake(folder, without, "Fortran"))


@pytest.mark.every_mpi
@pytest.mark.parametrize("language", WITH_PKG_CONFIG)
def test_pkg_config_serves_the_plain_wrappers(folder, start, prefix, language):
    counted_by(start, build_with_wrapper(folder, prefix, WITH_PKG_CONFIG[language]))


@pytest.mark.parametrize("language", WITH_THE_COMMAND)
def test_the_command_gives_the_flags_for_the_plain_wrappers(folder, start, prefix, language):
    counted_by(start, build_with_wrapper(folder, prefix, WITH_THE_COMMAND[language]))


def test_the_command_gives_the_folder_for_cmake(folder, start, prefix):
    found = "-Drankbar_DIR=" + run(prefix / "bin/rankbar", "--cmake-dir").rstrip("\n")
    counted_by(start, build_with_cmake(folder, None, "C", found))


@pytest.mark.parametrize(
    "words", ["", "--sampling", "--cmake-dir --libs", "--cflags status", "--cflags --sampling"]
)
def test_flags_for_building_that_make_no_sense_are_refused(prefix, words):
    code, said = attempt(prefix / "bin/rankbar", *words.split())
    assert code == 2 and "--help" in said and str(prefix) not in said


def test_a_command_without_the_headers_gives_no_flags():
    code, said = attempt(RANKBAR, "--cflags")
    assert code == 1 and "the headers are not in" in said and "-I" not in said


def test_a_link_line_may_name_librankbar_mpi(folder, start, prefix):
    counted_by(start, build_with_wrapper(folder, prefix, BY_HAND.format(prefix)))


@pytest.mark.every_mpi
def test_a_fortran_program_can_hand_over_its_mpi_through_c(folder, start, prefix):
    source = copy_projects(folder)
    for part in ("mpicc -c", "fortran_join.o"):
        name, rest = in_install_page(part).split(" ", 1)
        variables = variables_for(prefix) | SYSTEM_COMPILERS
        run("sh", "-c", f"{wrapper(name)} {rest}", cwd=source, **variables)
    assert re.search(" [Tt] rankbar_mpi_join_fortran", run("nm", source / "app"))
    counted_by(start, source / "app")


WITH_NO_MPI_LOADED = """\
program app
  use rankbar
  type(rankbar_job) :: job
  type(rankbar_bar) :: bar
  job = rankbar_mpi_join(0)
  bar = job%bar("work")
  call bar%add()
end program
"""


def test_a_fortran_program_whose_mpi_is_not_found_is_told_what_to_do_and_goes_on(folder, prefix):
    (folder / "app.f90").write_text(WITH_NO_MPI_LOADED)
    line = WITH_THE_COMMAND["Fortran"].replace("mpifort", "gfortran")
    assert "fortran_join.c" in run(
        "sh", "-c", f"{line} && ./app", cwd=folder, **variables_for(prefix)
    )


@pytest.mark.every_mpi
def test_the_readmes_example_is_built_and_run_as_it_says(folder, start, prefix):
    (folder / "examples").symlink_to(ROOT / "examples")
    line = documented("hello.cpp").replace("mpicxx", str(wrapper("mpicxx")))
    command = ["sh", "-c", line.replace("mpirun", MPIEXEC)]
    shown = start(command, **variables_for(prefix), **SYSTEM_COMPILERS).finish()["bars"][0]
    assert (shown["state"], shown["count"], shown["total"]) == ("done", 600, 600)


def test_nothing_installed_points_back_or_to_an_mpi(prefix):
    """Except to a CUDA that scripts/test has put in the checkout's build folder."""
    texts = [path.read_text() for kind in ("*.cmake", "*.pc") for path in prefix.rglob(kind)]
    texts += [run("readelf", "-d", path) for path in prefix.rglob("*.so")]
    paths = set(re.findall(re.escape(str(ROOT)) + r"[\w/.-]*", "".join(texts)))
    assert {path for path in paths if "/build/cuda/" not in path} == set()
    assert not re.search(r"path: \[(.*:)?[:\]]", "".join(texts))  # which means the current folder
    assert not re.search("libmpi|openmpi|mpich", "".join(texts))


def exported_by(library):
    listed = run("nm", "--dynamic", "--defined-only", "--demangle", "-j", library).splitlines()
    return {re.sub(r"^(typeinfo|vtable)( name)? for |[\[(].*", "", name) for name in listed}


def test_the_shared_library_has_a_soname_and_exports_only_its_api(prefix):
    (library,) = prefix.rglob("librankbar.so")
    assert "soname: [librankbar.so.0.2]" in run("readelf", "-d", library)
    assert not [needed for needed in needed_by(library) if "fmt" in needed]

    text = "".join(path.read_text() for path in (prefix / "include").rglob("*.h"))
    declared = set(re.findall(r"^RANKBAR_API .*?(\w+)\(", text, re.M))
    # In detail:: are what inline code calls, and what the libraries for GPUs do.
    in_cpp = r"(Bar|Job|Phase)::[^:]+|Error|to_json|detail::[\w:]+"
    exported = exported_by(library)
    assert {each for each in exported if not re.fullmatch(f"rankbar::({in_cpp})", each)} == declared

    marked = "".join(
        line
        for top in ("include", "lib")
        for path in (ROOT / top).rglob("*.hpp")
        for line in path.read_text().splitlines()
        if "RANKBAR_API" in line
    )
    internal = {each.split("::")[-1] for each in exported if "detail::" in each}
    assert {each for each in internal if not re.search(rf"\b{each}\b", marked)} == set()


WITHOUT_MPI = """\
#include <rankbar/rankbar.hpp>
int main() { return rankbar::Job::from_environment().status().bars.empty() ? 0 : 1; }
"""


@pytest.mark.parametrize("flag", ["-D_GLIBCXX_USE_CXX11_ABI=0", "-D_GLIBCXX_DEBUG"])
@pytest.mark.parametrize("with_mpi", [True, False])
def test_a_program_with_other_standard_containers_fails_to_link(folder, prefix, flag, with_mpi):
    source = (ROOT / "examples/hello.cpp").read_text() if with_mpi else WITHOUT_MPI
    (folder / "app.cpp").write_text(source)
    (pc_folder,) = prefix.rglob("pkgconfig")

    def build(words, flags):
        line = f"{shlex.quote(str(wrapper('mpicxx')))} {words} $(pkg-config {flags} rankbar-mpi)"
        return attempt("sh", "-c", line, cwd=folder, PKG_CONFIG_PATH=pc_folder, OMPI_CXX="g++")

    code, said = build(f"{flag} -c app.cpp", "--cflags")
    assert code == 0, said
    code, said = build("app.o", "--libs")
    assert code != 0 and flag.removeprefix("-D_").removesuffix("=0") in said


def test_a_program_that_was_built_for_the_last_release_fails_at_load(folder, prefix):
    (library,) = prefix.rglob("librankbar.so")
    (folder / "old.c").write_text("void rankbar_bar_add(void) {}")
    (folder / "app.c").write_text(
        "#include <stdio.h>\nvoid rankbar_bar_add(void);\n"
        'int main(void) { puts("began"); rankbar_bar_add(); }'
    )
    run("cc", "-shared", "old.c", "-Wl,-soname,librankbar.so.0", "-o", "old.so", cwd=folder)
    run("cc", "app.c", "old.so", "-o", "app", cwd=folder)
    code, said = attempt(folder / "app", LD_LIBRARY_PATH=library.parent)
    assert code == 127 and "librankbar.so.0: cannot open" in said and "began" not in said
