"""Builds users' programs against an installed rankbar, outside the checkout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import MPI_BUILD, MPIEXEC, ROOT

# conda-forge's wrappers name its own.
SYSTEM_COMPILERS = {
    f"{family}_{language}": compiler
    for family in ("OMPI", "MPICH")
    for language, compiler in (("CC", "gcc"), ("CXX", "g++"), ("FC", "gfortran"))
}


def attempt(*words, cwd=None, timeout=800, **variables):
    """Returns the exit code and all output."""
    done = subprocess.run(
        list(map(str, words)),
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=timeout,
    )
    return done.returncode, done.stdout


def run(*words, **options):
    code, output = attempt(*words, **options)
    assert code == 0, output
    return output


def cache_of(build):
    """The entries that a user sees."""
    entries = re.findall(r"^(\w[^:\n]*):(\w+)=(.*)", (build / "CMakeCache.txt").read_text(), re.M)
    return {name: value for name, kind, value in entries if kind != "INTERNAL"}


def wrapper(name):
    """The mpicc or mpifort of the MPI under test."""
    mpicxx = Path(cache_of(MPI_BUILD)["MPI_CXX_COMPILER"])
    return mpicxx.with_name(mpicxx.name.replace("mpicxx", name))


def git_copy(copy):
    """A repository of the working tree's files."""
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name)
    run("git", "init", "-b", "main", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=a", "-c", "user.email=a@invalid", "commit", "-m", "All", cwd=copy)
    return copy


def install(build, prefix):
    """Installs elsewhere and moves the result."""
    first = prefix.with_name("first")
    run("cmake", "--install", build, "--prefix", first)
    return first.rename(prefix)


def copy_projects(folder):
    for project in ("consumer", "host"):
        if not (folder / project).exists():  # or else the test has its own edits there
            shutil.copytree(ROOT / "mpi_tests" / project, folder / project)
    return folder / "consumer"


def chosen_mpi(language, mpi=wrapper):
    """The option with which a user's project takes the MPI under test."""
    name = {"C": "mpicc", "CXX": "mpicxx", "Fortran": "mpifort"}[language]
    return f"-DMPI_{language}_COMPILER={mpi(name)}"


def build_with_cmake(folder, prefix, language, *options, mpi=wrapper):
    source = copy_projects(folder)
    found = [f"-DCMAKE_PREFIX_PATH={prefix}"] if prefix else []
    options = [f"-DLANGUAGE={language}", chosen_mpi(language, mpi), *found, *options]
    run("cmake", source, "-B", folder / "b", *options, **SYSTEM_COMPILERS)
    run("cmake", "--build", folder / "b")
    return folder / "b/app"


def variables_for(prefix):
    """With these, a build finds an installation."""
    (pc_folder,) = prefix.rglob("pkgconfig")
    return {"PKG_CONFIG_PATH": pc_folder, "PATH": f"{prefix}/bin:{os.environ['PATH']}"}


def build_with_wrapper(folder, prefix, line, mpi=wrapper):
    """Runs a command line that starts with mpicc or its like, and makes `app`."""
    source = copy_projects(folder)
    name, rest = line.split(" ", 1)
    run("sh", "-c", f"{mpi(name)} {rest}", cwd=source, **variables_for(prefix), **SYSTEM_COMPILERS)
    return source / "app"


def counted_by(start, program, mpiexec=MPIEXEC, **variables):
    """Each of the programs counts 21 items on each rank."""
    job = start([mpiexec, "-n", 2, program], **variables)
    shown = job.finish()["bars"][0]
    assert (shown["state"], shown["count"], shown["total"]) == ("done", 42, 42)
    assert job.lines("done, 100% 42/42")
    return shown


def needed_by(binary):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "-d", binary))
