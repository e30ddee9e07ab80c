"""`rankbar status`, `watch` and `report` on the logs of jobs that know nothing of rankbar."""

import json
import os
import random
import signal
import subprocess
import sys
import time

import pytest
from harness import RANKBAR, environment, eventually, rankbar
from sample_logs import SAMPLES

HEADER = "LAMMPS (2 Aug 2023)\nunits lj\nrun 1000\nStep Temp CPU\n"


def rows(first, last, every=10):
    """Each step takes two seconds."""
    return "".join(f"  {step}  1.5  {2 * step}\n" for step in range(first, last + 1, every))


def write(path, text, age=0):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    os.utime(path, (time.time() - age,) * 2)
    return path


def read(path, *options):
    done = rankbar("status", "--json", path, *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def bar_of(path, *options):
    [bar] = read(path, *options)["bars"]
    return bar


def test_every_known_program_has_a_sample_and_is_listed():
    listed = [line.split()[0] for line in rankbar("programs").stdout.splitlines()[1:]]
    assert sorted(listed) == sorted(SAMPLES)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_known_program_is_recognised_by_what_it_prints(folder, name):
    sample = SAMPLES[name]
    for path, text in sample.inputs.items():
        write(folder / path, text)
    status = read(write(folder / "output", "modules loaded\n" + sample.text()))
    [bar] = status["bars"]
    assert (status["program"], status["state"], bar["guessed"]) == (name, "running", None)
    assert {key: bar[key] for key in sample.expected} == pytest.approx(sample.expected)
    padded = bar_of(write(folder / "padded", sample.text().replace("\n", "  \n")))
    assert (padded["count"], padded["total"]) == (bar["count"], bar["total"])
    (folder / "padded").unlink()
    write(folder / "output", sample.text() + sample.end)
    assert read(folder)["state"] in ("done", "stopped")


def test_the_logs_own_clock_gives_the_eta_and_nothing_is_written_beside_it(folder):
    log = write(folder / "log.lammps", HEADER + rows(0, 400))
    before = folder.stat().st_mtime_ns
    status = read(log)
    [bar] = status["bars"]
    assert (status["read_from"], bar["count"], bar["total"]) == (str(log), 400, 1000)
    assert bar["eta"] == pytest.approx(1200, rel=0.03) and bar["eta_low"] < 1200 < bar["eta_high"]
    assert "ETA of" in rankbar("report", folder).stdout
    assert folder.stat().st_mtime_ns == before


def labelled(text, label):
    return "".join(label + line for line in text.splitlines(keepends=True))


WHOLE = HEADER + rows(0, 400)
AS_SAVED = {
    "cut in a number": WHOLE + "  41",
    "cut in a row": WHOLE + "  410  1.",
    "crlf": WHOLE.replace("\n", "\r\n"),
    "byte order mark": "\ufeff" + WHOLE,
    "srun --label": labelled(WHOLE, " 0: "),
    "mpirun --tag-output": labelled(WHOLE, "[1,0]<stdout>:"),
    "coloured": WHOLE.replace("  1.5", "  \x1b[32m1.5\x1b[0m"),
    "restarted": HEADER + rows(0, 900) + "slurmstepd: *** JOB 1 CANCELLED AT 0 ***\n" + WHOLE,
    "a rank that lags": labelled(WHOLE, "0: ") + labelled(rows(0, 100), "1: "),
    "not utf-8": WHOLE.encode() + b"r\xe9sultat\n",
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_log_as_it_is_really_saved_gives_the_same_answer(folder, form):
    status = read(write(folder / "log", AS_SAVED[form]))
    [bar] = status["bars"]
    assert (status["state"], bar["count"], bar["total"]) == ("running", 400, 1000)
    assert bar["eta"] == pytest.approx(1200, rel=0.03)


@pytest.mark.parametrize(
    ("text", "state", "words"),
    [
        (rows(410, 1000) + "Total wall time: 0:33:20\n", "done", "100% 1000/1000"),
        ("Total wall time: 0:13:20\n", "stopped", "stopped at 40%"),
        ("ERROR: Lost atoms\x07\n", "failed", r"ERROR: Lost atoms\x07"),
        ("*** JOB 7 ON n1 CANCELLED AT 1 DUE TO TIME LIMIT ***\n", "failed", "its time limit"),
        ("", "stale", "the log just stops"),
    ],
)
def test_a_finished_log_says_how_it_ended(folder, text, state, words):
    log = write(folder / "log", WHOLE + text, age=86400)
    assert read(log)["state"] == state and words in rankbar("status", log).stdout
    assert rankbar("watch", log).returncode == (state != "done")


def test_a_long_silence_is_quiet_and_never_a_stall_nor_an_alert_from_a_guess(folder):
    assert read(write(folder / "log", WHOLE, age=100))["alerts"] == []
    status = read(write(folder / "log", WHOLE, age=2400))
    [alert] = status["alerts"]
    assert alert["kind"] == "quiet" and "no output for 40m" in alert["text"]
    assert status["bars"][0]["eta"] is None

    for last, age in [(9, 2500), (19, 2490), (29, 2480)]:
        text = "".join(f"sweep {n}: loss nan\n" for n in range(last))
        status = read(write(folder / "other", text, age))
        assert status["bars"][0]["guessed"] and status["alerts"] == []


def test_a_nan_is_a_divergence_unless_the_program_gets_over_it(folder):
    log = write(folder / "log", WHOLE + rows(410, 500).replace("1.5", "-nan"))
    [alert] = read(log)["alerts"]
    assert alert["kind"] == "diverged" and "step 410" in alert["text"]
    assert rankbar("status", "--check", log).returncode == 6
    assert read(write(log, log.read_text() + rows(510, 600)))["alerts"] == []


def test_an_unknown_log_gets_a_guess_whose_options_give_the_same_count(folder):
    noise = random.Random(1)
    lines = (f"pass {5 * n} energy {noise.random():.4f} on 64 ranks\n" for n in range(1, 41))
    log = write(folder / "x.log", "nsteps = 800\n" + "".join(lines))
    bar = bar_of(log)
    assert (bar["count"], bar["total"]) == (200, 800) and bar["guessed"]
    assert f"--match '{bar['guessed']}' --total 800" in rankbar("status", log).stdout
    pinned = bar_of(log, "--match", bar["guessed"], "--total", 800)
    assert (pinned["count"], pinned["guessed"]) == (200, None)
    assert "no line of" in rankbar("status", log, "--match", r"step (\d+)").stderr


def test_a_log_without_a_clock_gets_its_eta_from_earlier_looks(folder):
    def look(last, age):
        log = write(folder / "log", "".join(f"step {n}\n" for n in range(last + 1)), age)
        return bar_of(log, "--match", r"step (\d+)", "--total", 1000)

    assert look(100, 200)["eta"] is None
    look(200, 100)
    assert look(300, 0)["eta"] == pytest.approx(700, rel=0.1)
    assert look(20, 0)["eta"] is None  # it has been written anew


def test_start_up_is_not_taken_for_the_time_of_steps_too_quick_for_the_logs_clock(folder, start):
    lines = "".join(f"{n}%|  | {n}/100 [00:00<?, ?it/s]\n" for n in range(7))
    job = start(
        [sys.executable, "-uc", f"import time; time.sleep(3); print({lines!r}); time.sleep(600)"]
    )
    eventually(lambda: job.out, job.describe)
    bar = bar_of(folder / "out")
    assert (bar["count"], bar["rate"], bar["eta"]) == (6, None, None)


def test_a_later_look_reads_only_what_is_new_and_a_large_log_is_counted_exactly(folder):
    steps = "".join(f"Time = {n}e-3\nsome solver's words\n" for n in range(1, 300_001))
    write(folder / "system/controlDict", "endTime 600;")
    log = write(folder / "log", "Build  : 11\n" + steps)

    def bytes_read():
        script = f'"$0" status {log} >/dev/null; grep rchar /proc/$$/io'
        out = subprocess.check_output(["sh", "-c", script, RANKBAR], env=environment())
        return int(out.split()[1])

    assert bytes_read() > len(steps)
    with log.open("a") as file:
        file.write("Time = 300.001\n")
    assert bytes_read() < len(steps) / 10
    assert bar_of(log)["count"] == 300_001


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\x7fELF" + bytes(500), "is binary"),
        (b"\x1f\x8b\x08" + bytes(50), "is compressed"),
        (WHOLE.encode("utf-16"), "UTF-16"),
        (b"Dear reader,\nnothing rises here.\n", "give --match"),
    ],
)
def test_a_file_that_is_no_log_gets_a_message_that_names_the_cause(folder, content, cause):
    for command in ("status", "watch", "report"):
        done = rankbar(command, write(folder / "file", content))
        assert done.returncode == 1 and cause in done.stderr


def test_a_folder_lists_its_steps_and_text_from_a_log_stays_text(folder):
    foam = "Build  : 11\nExec   : {}\n{}"
    write(folder / "system/controlDict", "endTime 4;", 60)
    write(folder / "log.mesh", foam.format("<b>mesh\x9b", "End\n"), 50)
    write(folder / "log.ico", foam.format("icoFoam", "Time = 1\nTime = 2\nFOAM FATAL ERROR <i>\n"))
    steps = [(step["name"], step["state"]) for step in read(folder)["steps"]]
    assert steps == [("<b>mesh\x9b", "done"), ("icoFoam", "failed")]
    printed = rankbar("report", folder, "--html", folder / "page.html").stdout
    page = (folder / "page.html").read_text()
    assert "2 icoFoam" in printed and "\x9b" not in printed
    assert "&#60;b&#62;mesh" in page and "<b>mesh" not in page and "ERROR <i>" not in page


SOLVER = """
import os, time
print(" vasp.6.4.1\\n   NSW    =  9000    number of steps for IOM", flush=True)
for step in range(1, 9001):
    print(f"{step} F= -1.0 E0= -1.0  d E =0.1", flush=True)
    time.sleep(0.02)
    if os.path.exists("STOPCAR") and os.path.exists("go"):
        print(" soft stop encountered!  aborting job")
        break
"""


def test_a_program_on_this_host_is_stopped_its_own_way_and_nothing_is_left(folder, start):
    job = start([sys.executable, "-c", SOLVER])
    eventually(lambda: "\n5 F=" in job.out, job.describe)

    def ask():
        asking = subprocess.Popen([RANKBAR, "stop", folder / "out"], env=environment())
        eventually((folder / "STOPCAR").exists, job.describe)
        return asking

    withdrawn = ask()
    withdrawn.terminate()
    assert withdrawn.wait(60) == 1 and not (folder / "STOPCAR").exists()
    asking = ask()
    job.release()
    assert asking.wait(60) == 0 and job.wait() == 0 and not (folder / "STOPCAR").exists()
    assert read(folder / "out")["state"] == "stopped"


def test_a_log_whose_writer_is_gone_has_stopped_at_once(folder, start):
    job = start([sys.executable, "-c", SOLVER])
    eventually(lambda: "\n5 F=" in job.out, job.describe)
    assert read(folder / "out")["state"] == "running"
    job.process.send_signal(signal.SIGSTOP)
    read(folder / "out")
    job.stop()
    assert read(folder / "out")["cause"] == "the log just stops"


def test_run_recognises_a_renamed_program_and_a_log_of_its_own(folder, start):
    for script in ('"$0" -c "$1"', '"$0" -c "$1" > own.log'):
        command = [RANKBAR, "run", "--", "sh", "-c", script, sys.executable, SOLVER]
        job = start(command, RANKBAR_JOB="j", RANKBAR_DIR=folder / "state")
        status = job.until(lambda now: now["state"] == "running" and now["bars"][0]["count"] > 3)
        assert (status["program"], status["bars"][0]["limit"]) == ("vasp", 9000)
        job.release()
        assert rankbar("stop", "j", RANKBAR_DIR=folder / "state").returncode == 0
        assert job.finish()["state"] == "stopped" and not (folder / "STOPCAR").exists()


def slowing(last):
    """A step takes one second up to step 500, and five from there."""
    seconds = {step: step + 4 * max(0, step - 500) for step in range(0, last + 1, 10)}
    return HEADER + "".join(f"  {step}  1.5  {took}\n" for step, took in seconds.items())


@pytest.mark.parametrize("sibling", ["a/run-1.log", "b/run-1.log"])
def test_a_finished_sibling_shows_the_slow_steps_that_are_to_come(folder, sibling):
    log = write(folder / "b/run-2.log", slowing(300))
    assert bar_of(log)["eta"] == pytest.approx(700, rel=0.03)
    write(folder / sibling, slowing(1000) + "Total wall time: 0:50:00\n", age=999)
    status = read(log)
    assert status["sibling"] == str(folder / sibling)
    assert status["bars"][0]["eta"] == pytest.approx(2700, rel=0.1)


def test_a_sibling_never_lowers_the_upper_end_and_one_of_another_length_is_none(folder):
    log = write(folder / "b/log", HEADER + rows(0, 300))
    alone = bar_of(log)
    fast_end = "".join(f"  {step}  1.5  {step / 10 + 760}\n" for step in range(410, 1001, 10))
    finished = WHOLE + fast_end + "Total wall time: 0:14:20\n"
    write(folder / "a/log", finished, age=999)
    bar = bar_of(log)
    assert bar["eta"] < alone["eta"] / 2 and bar["eta_high"] > alone["eta_high"] - 30
    write(folder / "a/log", finished.replace("run 1000", "run 990"), age=999)
    assert read(log)["sibling"] is None


def test_a_position_far_past_the_total_is_no_end(folder):
    assert read(write(folder / "log", WHOLE), "--total", "100")["state"] == "running"
