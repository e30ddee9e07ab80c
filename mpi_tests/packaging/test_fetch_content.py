"""rankbar inside a user's CMake project."""

import json
import re

from builds import CORES, OTHER_FMT, assert_static
from consumers import (
    cache_of,
    copy_projects,
    counted_by,
    install,
    run,
)


def test_fetch_content_with_clang_changes_nothing_in_the_host(source, folder, start):
    copy_projects(folder)
    build = folder / "b"

    def configure(*options):
        fast = "-DCMAKE_CXX_FLAGS=-ffast-math"  # as Intel's compilers have by default
        run("cmake", folder / "host", "-B", build, fast, *options, CC="clang", CXX="clang++")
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
    with_nan = start([build / "not_a_number"]).finish()
    assert [alert["kind"] for alert in with_nan["alerts"]] == ["diverged"]
    assert with_nan["bars"][0]["fraction"] == 0.5
    installed = install(build, folder / "installed")
    assert [path.name for path in installed.rglob("*") if path.is_file()] == ["app"]
