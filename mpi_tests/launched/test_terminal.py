"""The live bar, in tmux."""

import os
import re
import signal

import pytest
from harness import (
    END,
    JOIN,
    MULTIPLE,
    PLAIN,
    bar,
    eventually,
    item,
    wait_for,
)
from window import COLUMNS, ROWS

WORKING = [JOIN, bar(total=100000, unit="docs"), ["until", "go", item(0.01)], *END]


@pytest.mark.every_mpi
@pytest.mark.parametrize("level", [MULTIPLE, PLAIN])
def test_mpirun_on_a_terminal_gets_one_live_bar_and_then_a_summary(window, level):
    window.run(4, WORKING, level)
    first = window.until(r"^work +\d+% [━╾─]+  (\d+)/400k docs .*docs/s  ETA")
    window.until(rf"^work .* (?!{first[1]}/)\d+/400k")
    assert len(window.bar_lines()) == 1 and "rankbar:" not in window.text()
    window.release()
    window.until(r"work: ended at 0%, .*\n.*job done.*\nprompt>")
    assert window.is_whole() and not window.bar_lines()


@pytest.mark.every_mpi
@pytest.mark.parametrize("line", ["{} >log 2>&1", "{} 2>log", "{} 2>&1 | cat >log"])
def test_redirected_output_gets_log_lines_and_the_terminal_nothing(window, line):
    window.run(2, WORKING, line=line)
    log = window.folder / "log"
    eventually(lambda: log.exists() and b"ETA" in log.read_bytes(), window.text)
    assert not window.bar_lines() and window.is_whole()
    assert not re.search(b"[\x1b\r]", log.read_bytes())


@pytest.mark.every_mpi
def test_a_job_in_the_background_does_not_draw(window):
    window.run(2, WORKING, line="{} </dev/null &")
    window.until(r"rankbar: work: .*ETA")
    assert not window.bar_lines() and window.is_whole()


@pytest.mark.every_mpi
def test_lines_that_ranks_print_all_survive_clean(window):
    def steps(rank):
        whole = [[["print", f"rank {rank} line {n}\n"], *item(0.01)] for n in range(100)]
        # Pieces of different ranks would mix with each other, bar or no bar.
        pieces = [["print", "a line "], ["sleep", 0.5], ["print", "in pieces\n"]] * 3
        printing = [step for line in whole for step in line]
        ending = [wait_for("pieces"), *(pieces if rank == 1 else []), wait_for("end"), *END]
        return [JOIN, bar(total=100000), wait_for("go"), *printing, *ending]

    window.run(4, steps)
    window.until("/400k")
    window.release()
    eventually(lambda: window.text().count(" line 99") == 4, window.text)
    window.release("pieces")
    eventually(lambda: window.text().count("in pieces") == 3, window.text)
    assert len(window.bar_lines()) == 1
    window.release("end")
    window.until("job done")
    lines = window.text().splitlines()
    expected = {f"rank {rank} line {n}" for rank in range(4) for n in range(100)}
    assert sorted(line for line in lines if line in expected) == sorted(expected)
    assert lines.count("a line in pieces") == 3 and not window.bar_lines()


@pytest.mark.every_mpi
def test_frames_fit_a_window_that_shrinks_and_do_not_scroll(window):
    name = "進" * 30
    window.run(2, [JOIN, bar(name, total=100000), ["until", "go", item(0.01, name)], *END])
    window.until(rf"^{name} .*/200k")
    window.resize(50, ROWS)
    first = window.until(r"^進+… +\d+%  (\d+)/200k.* ETA \S+\n\Z")
    history = window.fact("history_size")
    eventually(
        lambda: int(window.until(r"(\d+)/200k")[1]) > int(first[1]) + 200,
        window.text,
    )
    assert window.fact("history_size") == history and len(window.bar_lines()) == 1
    assert sum("進" in line for line in window.text().splitlines()) == 1


@pytest.mark.parametrize(
    "size",
    [(COLUMNS + 30, ROWS), (COLUMNS - 40, ROWS), (COLUMNS, ROWS + 6), (COLUMNS, ROWS - 4)],
    ids=["wider", "narrower", "taller", "shorter"],
)
def test_a_resize_while_ranks_print_leaves_no_bar_text_and_loses_no_line(window, size):
    # The first batch fills the window. The others are too short to scroll away what is left over.
    batches = [20, 8, 8, 8, 8]

    def printed(rank, batch):
        return [f"rank {rank} batch {batch} line {n}" for n in range(batches[batch])]

    def steps(rank):
        each = [JOIN, bar(total=100000)]
        for batch in range(len(batches)):
            each += [["until", f"batch{batch}", item(0.01)]]
            for line in printed(rank, batch):
                each += [["print", f"{line}\n"], *item(0.05)]
        return [*each, ["until", "go", item(0.01)], *END]

    def other_lines():
        clean = r"rank \d batch \d line \d+|\S+ rankbar: [^━─]*|prompt>"
        return [line for line in window.visible_lines() if not re.fullmatch(clean, line)]

    def until_only_the_live_bar_is_left():
        """It is live once it has been drawn with three counts."""
        seen = set()

        def settled():
            lines = other_lines()
            if len(lines) == 1 and (shown := re.match(r"work .* (\S+)/200k", lines[0])):
                seen.add(shown[1])
            return len(seen) >= 3

        eventually(settled, lambda: "\n".join(window.visible_lines()))

    window.run(2, steps)
    window.until("/200k")
    for batch in range(len(batches)):
        window.release(f"batch{batch}")
        if batch > 0:
            window.until(f"batch {batch} line 0")
            window.resize(*size)
        for rank in range(2):
            window.until(printed(rank, batch)[-1])
        until_only_the_live_bar_is_left()
        window.resize(COLUMNS, ROWS)
        until_only_the_live_bar_is_left()
    window.release()
    window.until(r"job done.*\nprompt>")
    assert other_lines() == [] and window.is_whole()
    expected = [line for n in range(len(batches)) for rank in range(2) for line in printed(rank, n)]
    assert sorted(re.findall(r"rank \d batch \d line \d+", window.text())) == sorted(expected)


def test_the_c_locale_gets_ascii_and_no_color_is_kept(window):
    window.run(2, WORKING, line="LC_ALL=C NO_COLOR=1 {}")
    window.until(r"^work +\d+% [#-]+ .*ETA")
    assert window.text().isascii() and "\x1b" not in window.text("-e")


def test_a_hostile_name_stays_text_on_the_terminal(window):
    named = bar(bytes=list(b'a\n\x1b[2J"{}\xff'), total=100000)
    window.run(2, [JOIN, named, ["until", "go", item(0.01)], *END])
    window.until("^" + re.escape(r'a\n\x1b[2J"{}\xff') + r" +\d+% ")
    assert "prompt> sh job" in window.text() and "\x1b[" in window.text("-e")


def test_only_one_of_two_jobs_draws_and_the_other_logs(window):
    window.run(4, lambda rank: [["join", f"half{rank % 2}", rank % 2], *WORKING[1:]])
    window.until(r"^\S+ rankbar\[half\d\]: work: \d+% \d+/200000 docs")
    window.until("/200k")
    assert len(window.bar_lines()) == 1


@pytest.mark.every_mpi
@pytest.mark.parametrize("how", ["ctrl-c", "kill rank 0", "kill launcher"])
def test_the_shell_gets_its_whole_window_back(window, how):
    window.run(4, WORKING)
    window.until("/400k")
    assert not window.is_whole()
    ranks = [int((window.folder / f"pid.{rank}").read_text()) for rank in range(4)]
    shell = window.fact("pane_pid")
    try:
        if how == "ctrl-c":
            window.tmux("send-keys", "C-c")
        elif how == "kill rank 0":
            os.kill(ranks[0], signal.SIGKILL)
        else:
            with open(f"/proc/{shell}/task/{shell}/children") as children:
                os.kill(int(children.read()), signal.SIGKILL)
        window.until(r"prompt>$")
        eventually(lambda: window.is_whole() and not window.bar_lines(), window.text)
    finally:
        window.release()  # ranks that outlive their launcher
