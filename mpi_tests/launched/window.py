import re
import shlex
import subprocess

from harness import MPIEXEC, MULTIPLE, environment, eventually, write_script

COLUMNS, ROWS = 120, 24


class Window:
    """A shell in a tmux server of its own."""

    def __init__(self, folder):
        self.folder = folder
        shell = "env PS1='prompt> ' bash --norc --noprofile"
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", COLUMNS, "-y", ROWS, shell)
        self.until("prompt>")

    def tmux(self, *words):
        command = ["tmux", "-u", "-S", self.folder / "tmux", *words]
        variables = environment(LC_ALL="C.UTF-8", TMPDIR=self.folder)
        return subprocess.check_output(
            list(map(str, command)), cwd=self.folder, env=variables, text=True, timeout=30
        )

    def fact(self, name):
        return int(self.tmux("display-message", "-p", f"#{{{name}}}"))

    def text(self, *options):
        return self.tmux("capture-pane", "-p", "-S", "-", *options)

    def visible_lines(self):
        return [line for line in self.tmux("capture-pane", "-p").splitlines() if line]

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def until(self, pattern):
        return eventually(lambda: re.search(pattern, self.text(), re.MULTILINE), self.text)

    def run(self, ranks, steps, level=MULTIPLE, line="{}"):
        script = write_script(self.folder, ranks, steps, level)
        self.run_command([MPIEXEC, "-n", ranks, *script], line)

    def run_command(self, command, line="{}"):
        (self.folder / "job").write_text("exec " + shlex.join(map(str, command)))
        self.tmux("send-keys", line.format("sh job"), "Enter")

    def release(self, name="go"):
        (self.folder / name).touch()

    def is_whole(self):
        region = (self.fact("scroll_region_upper"), self.fact("scroll_region_lower"))
        return region == (0, ROWS - 1) and self.fact("cursor_flag") and self.fact("wrap_flag")

    def bar_lines(self):
        return [line for line in self.text().splitlines() if re.search(r"/\d+k\b|━|─", line)]
