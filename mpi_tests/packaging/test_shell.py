"""What a user of an installed rankbar gets from `module load`."""

import re
import shlex

import pytest
from consumers import run
from harness import RANKBAR


@pytest.fixture
def loaded(folder, prefix):
    def run_in_shell(script, modules=prefix / "share/modulefiles"):
        load = f"source /usr/share/lmod/lmod/init/bash; module use {modules}; module load rankbar"
        fresh = ["env", "-i", "PATH=/usr/bin:/bin", f"HOME={folder}", "LC_ALL=C.UTF-8"]
        return run(*fresh, "bash", "-c", f"{load} && {script}", cwd=folder)

    return run_in_shell


def options_by_command():
    def names_under(heading, *words):
        section = run(RANKBAR, *words, "--help").split(f"{heading}:\n")[1].split("\n\n")[0]
        return re.findall(r"^  ([\w,-]+)", section, re.M)

    commands = names_under("Subcommands")
    assert {"run", "status", "report"} < set(commands)
    return {each: ",".join(names_under("Options", each)).split(",") for each in commands}


def test_the_module_gives_the_command_and_the_libraries_and_takes_them_away(loaded, prefix):
    assert loaded("command -v rankbar") == f"{prefix}/bin/rankbar\n"
    assert "-lrankbar" in loaded("pkg-config --libs rankbar-mpi").split()
    assert loaded("echo $CMAKE_PREFIX_PATH") == f"{prefix}\n"
    assert str(prefix) not in loaded(
        "module unload rankbar && env | grep 'PATH\\|DIRS' | grep -v MODULE"
    )


def test_a_site_may_link_to_the_modulefile(folder, loaded, prefix):
    [modulefile] = prefix.glob("share/modulefiles/rankbar/*")
    (folder / "site/rankbar").mkdir(parents=True)
    (folder / "site/rankbar" / modulefile.name).symlink_to(modulefile)
    assert loaded("command -v rankbar", folder / "site") == f"{prefix}/bin/rankbar\n"


def test_the_man_page_has_every_command_and_option(loaded):
    page = loaded("MANWIDTH=200 /usr/bin/man --warnings rankbar")
    assert "warning" not in page and r"--match 'step (\d+)'" in page
    for command, options in options_by_command().items():
        section = re.split(r"\n   rankbar \w+\n", page.split(f"\n   rankbar {command}\n")[1])[0]
        assert set(options) - set(re.findall(r"-[\w-]+", section)) == {"-h", "--help"}


def test_bash_completes_commands_options_and_their_values(loaded, prefix):
    def completed(line):
        words = line.split(" ")
        script = f"""
            source /usr/share/bash-completion/bash_completion; __load_completion rankbar
            COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
            _rankbar rankbar {shlex.join([words[-1], words[-2]])}; echo "${{COMPREPLY[@]}}" """
        return set(loaded(f"{{ {script}; }}").split())

    known = options_by_command()
    assert completed("rankbar ") == set(known)
    assert completed("rankbar sta") == {"status", "stacks"}
    for command, options in known.items():
        assert completed(f"rankbar {command} -") == set(options)
    assert completed("rankbar run --work ") == {"shard", "queue", "lockstep"}
    assert completed("rankbar report --html ") == completed("rankbar run -- ls --") == set()
    assert "mkdir" in completed("rankbar run --total 5 -- mkd")
