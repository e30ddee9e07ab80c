"""Usage: picture.py FOLDER COMMAND. Prints an SVG of what a terminal shows while COMMAND runs."""

import subprocess
import sys
import time
from html import escape
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

COLUMNS, ROWS = 104, 10
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 19, 12
FRAME_SECONDS = 0.5
SPEED = 2
LONGEST_RUN = 300


def record(folder: Path, command: str) -> list[list[str]]:
    """The screen's lines in each frame, with their colours as escape sequences."""

    def tmux(*words: object) -> str:
        own_server = ["tmux", "-u", "-f", "/dev/null", "-S", folder / "tmux"]
        return subprocess.check_output([*map(str, own_server), *map(str, words)], text=True)

    shell = f"{command}; echo $? >ended; sleep {LONGEST_RUN}"
    tmux("new-session", "-d", "-x", COLUMNS, "-y", ROWS, "-c", folder, shell)
    frames: list[list[str]] = []
    try:
        while not (folder / "ended").exists():
            if len(frames) * FRAME_SECONDS > LONGEST_RUN:
                sys.exit("picture.py: the command has not ended")
            time.sleep(FRAME_SECONDS)
            frames.append([f"$ {command}", *tmux("capture-pane", "-p", "-e").splitlines()])
    finally:
        tmux("kill-server")
    if (folder / "ended").read_text().strip() != "0":
        sys.exit("picture.py: the command has failed:\n" + "\n".join(frames[-1]))
    return frames


def line_in_svg(line: str) -> str:
    """Each run of one colour gets its own place and width, so that any font fits."""
    column, runs = 0, []
    for text, style, _ in Text.from_ansi(line).render(Console()):
        if text.strip():
            fill = style.color.get_truecolor(MONOKAI).hex if style and style.color else "#ddd"
            opacity = ' opacity=".6"' if style and style.dim else ""
            runs.append(
                f'<text x="{column * CELL_WIDTH:.1f}" textLength="{len(text) * CELL_WIDTH:.1f}" '
                f'fill="{fill}"{opacity}>{escape(text)}</text>'
            )
        column += len(text)
    return "".join(runs)


def svg_of(frames: list[list[str]]) -> str:
    """The frames lie one below the other, and the animation moves them past the window."""
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, (ROWS + 1) * CELL_HEIGHT + 2 * MARGIN
    ids = {line: n for n, line in enumerate(dict.fromkeys(sum(frames, []))) if line.strip()}
    lines = "\n".join(f'<g id="l{n}">{line_in_svg(line)}</g>' for line, n in ids.items())
    uses = "\n".join(
        "".join(
            f'<use href="#l{ids[line]}" y="{n * height + MARGIN + (row + 1) * CELL_HEIGHT - 5}"/>'
            for row, line in enumerate(frame)
            if line in ids
        )
        for n, frame in enumerate(frames)
    )
    seconds = len(frames) * FRAME_SECONDS / SPEED
    return f"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="{-MARGIN} 0 {width:.0f} {height}">
<style>
text {{ font: 14px "DejaVu Sans Mono", Menlo, Consolas, monospace; white-space: pre }}
#frames {{ animation: play {seconds}s steps({len(frames)}) infinite }}
@keyframes play {{ to {{ transform: translateY({-len(frames) * height}px) }} }}
</style>
<rect x="{-MARGIN}" width="100%" height="100%" rx="6" fill="#1b1d21"/>
<defs>
{lines}
</defs>
<g id="frames">
{uses}
</g>
</svg>"""


if __name__ == "__main__":
    recorded = record(Path(sys.argv[1]), sys.argv[2])
    print(svg_of(recorded + recorded[-1:] * 8))
