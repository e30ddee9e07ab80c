"""Runs the benchmarks that scripts/bench has built, and prints each figure beside its peer."""

import argparse
import contextlib
import ctypes
import json
import os
import pty
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build/bench"
PROGRAMS = BUILD / "benchmarks"
POLLED, THREADED = 0, 3
TIMEOUT = 1800


@dataclass
class Row:
    figure: str
    measured: str
    beside: str
    target: str = ""
    met: bool | None = None


def run(*words: object, stderr: int = subprocess.DEVNULL, **variables: str) -> str:
    command = list(map(str, words))
    environment = os.environ | variables
    return subprocess.check_output(
        command, env=environment, stderr=stderr, text=True, timeout=TIMEOUT
    )


def lines_of(output: str) -> list[Any]:
    return [json.loads(line) for line in output.splitlines()]


def mpi_job(ranks: int, *arguments: object) -> list[str]:
    return list(map(str, ["mpiexec.openmpi", "-n", ranks, PROGRAMS / "mpi_jobs", *arguments]))


def counting() -> Iterator[Row]:
    options = ["repetitions=9", "enable_random_interleaving=true", "min_time=0.3", "format=json"]
    flags = (f"--benchmark_{each}" for each in options)
    # In any other locale, indicators loads it again and again.
    results = json.loads(run(PROGRAMS / "counting", *flags, LC_ALL="C"))
    # Google Benchmark adds up the threads' CPU time and their calls, which gives one call's time.
    ns = {
        result["run_name"]: result["cpu_time"]
        for result in results["benchmarks"]
        if result.get("aggregate_name") == "median"
    }
    tick = f"; indicators' `tick()` {ns['indicators_tick']:,.0f} ns"
    for figure, ours, threads, most in [
        ("`add()` from an executable", "bar_add/threads:1", 1, 0.4),
        ("`add()` from a loaded module", "bar_add_in_module", 1, 0.4),
        ("`add()`, two threads on one bar", "bar_add/threads:2", 2, 0.1),
    ]:
        peer = ns[f"atomic_fetch_add/threads:{threads}"]
        measured = f"{ns[ours]:.2f} ns, {ns[ours] / peer:.2f} of `fetch_add`"
        beside = f"`fetch_add` {peer:.1f} ns" + (tick if threads == 1 else "")
        yield Row(figure, measured, beside, f"{most}", ns[ours] / peer <= most)
    stop = ns["should_stop"]
    beside = f"`fetch_add` {ns['atomic_fetch_add/threads:1']:.1f} ns"
    yield Row("`should_stop()` on a lockstep bar", f"{stop:.1f} ns", beside, "10 ns", stop < 10)
    yield Row("Entering and leaving a phase", f"{ns['enter_and_leave_a_phase']:.0f} ns", "")


def python() -> Iterator[Row]:
    script = HERE / "python_calls.py"
    [ns] = lines_of(run(sys.executable, script, PYTHONPATH=str(BUILD / "python")))
    for ours, tqdm, rich in [
        ("track", "tqdm", "rich track"),
        ("add", "tqdm update", "rich advance"),
    ]:
        ratio = ns[ours] / ns[tqdm]
        beside = f"tqdm {ns[tqdm]:.0f} ns; rich {ns[rich]:,.0f} ns; bare {ns['bare loop']:.0f} ns"
        measured = f"{ns[ours]:.0f} ns, {ratio:.2f} of tqdm's"
        yield Row(f"Python `{ours}`, with its loop", measured, beside, "0.33", ratio <= 1 / 3)
    times = ns["jax callback"] / ns["jax add"]
    measured = f"{ns['jax add']:.0f} ns, {times:,.0f} times cheaper"
    beside = f"`jax.debug.callback` {ns['jax callback']:,.0f} ns"
    yield Row("`rankbar.jax.add` on 4 devices, with its loop", measured, beside, "50", times >= 50)
    ours, bare = ns["jax dispatch"] / 1e3, ns["bare dispatch"] / 1e3
    figure = "Calling a jitted function with `rankbar.jax.add`"
    yield Row(figure, f"{ours:.1f} µs", f"without it {bare:.1f} µs", "15 µs", ours < 15)


def trainer() -> Iterator[Row]:
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    script = ["--nproc-per-node", 2, "-m", "rankbar", HERE / "watched_trainer.py", 65, 60]
    path = str(BUILD / "python")
    output = run(sys.executable, *torchrun, *script, PYTHONPATH=path, GLOO_SOCKET_IFNAME="lo")
    ranks = re.findall(r"{.*?}", output)
    worst = max(map(json.loads, ranks), key=lambda rank: sum(rank.values()))
    hook, sampling = 100 * worst["hook"], 100 * worst["sampling"]
    measured = f"{hook + sampling:.3f}%: {hook:.3f}% counting, {sampling:.3f}% sampling"
    yield Row("Time taken from DDP's steps of 0.1 s", measured, "", "0.1%", hook + sampling < 0.1)


def solver() -> Iterator[Row]:
    for mode, level in [("threaded", THREADED), ("polled", POLLED)]:
        ranks = lines_of(run(*mpi_job(2, "solver", level, 90)))
        worst = max(ranks, key=lambda rank: rank["in_add"] + rank["threads"])
        in_add, threads = 100 * worst["in_add"], 100 * worst["threads"]
        measured = f"{in_add + threads:.2f}%: {in_add:.2f}% in `add`, {threads:.2f}% on our threads"
        beside = f"its thread had no core for {100 * worst['without_core']:.2f}%"
        figure = f"Time taken from a solver's rank, {mode}"
        yield Row(figure, measured, beside, "0.3%", in_add + threads < 0.3)


@contextlib.contextmanager
def terminal() -> Iterator[int]:
    """A terminal that someone reads, on which the live bar is drawn."""
    ours, theirs = pty.openpty()

    def read() -> None:
        with contextlib.suppress(OSError):
            while os.read(ours, 65536):
                pass

    threading.Thread(target=read, daemon=True).start()
    yield theirs
    os.close(theirs)


def footprint() -> Iterator[Row]:
    job = mpi_job(2, "footprint", THREADED, 200)
    with terminal() as screen:
        live = lines_of(run(*job, stderr=screen))
    logged = lines_of(run(*job))
    for epochs, rank, who in [
        (logged, 1, "other ranks"),
        (logged, 0, "rank 0 with a log"),
        (live, 0, "rank 0 with a live bar"),
    ]:
        own = [epoch for epoch in epochs if epoch["rank"] == rank]
        early, last = own[1], own[-1]
        cpu = 100 * last["cpu"]
        # Each line has the mean since the start, and an epoch takes 10 s.
        later = 100 * (200 * last["cpu"] - 40 * own[3]["cpu"]) / 160
        beside = f"{100 * early['cpu']:.2f}% in the first 20 s, {later:.3f}% from 40 s on"
        most = 0.1 if rank else 0.2
        figure = f"Our threads' CPU over 200 s, {who}"
        yield Row(figure, f"{cpu:.2f}%", beside, f"{most}%", cpu <= most)
        flat = last["resident"] - early["resident"] < 0.1
        measured = f"{last['resident']:.2f} MiB, of which {last['own']:.2f} private"
        beside = f"{early['resident']:.2f} MiB after 20 s"
        met = flat and last["resident"] < 2
        yield Row(f"Added memory after 200 s, {who}", measured, beside, "2 MiB, flat", met)


def other_ranks() -> Iterator[Row]:
    # At MPI_THREAD_SERIALIZED this program never polls, so every round is late.
    modes = {"threaded": THREADED, "polled": POLLED, "with late rounds": 2, "without MPI": -1}
    with ThreadPoolExecutor(len(modes)) as pool:
        outputs = pool.map(lambda mode: run(*mpi_job(3, "footprint", mode, 200)), modes.values())
    for mode, output in zip(modes, outputs, strict=True):
        epochs = lines_of(output)
        cpu = [
            100 * each["cpu"]
            for rank in (1, 2)
            for each in epochs
            if (each["rank"], each["epoch"]) == (rank, 19)
        ]
        figure = f"Our threads' CPU over 200 s, rank 2 {mode}"
        yield Row(figure, f"{cpu[1]:.3f}%", f"rank 1: {cpu[0]:.3f}%", "0.1%", max(cpu) <= 0.1)


def age() -> Iterator[Row]:
    for ranks in (2, 16, 128):
        frames = []
        with subprocess.Popen(
            mpi_job(ranks, "clock", THREADED, 80),
            env=os.environ | {"RANKBAR_DISPLAY": "live"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as job:
            assert job.stderr and job.stdout
            while text := os.read(job.stderr.fileno(), 65536):
                if counts := re.findall(rb" (\d+)/4000 ", text):
                    frames.append((time.monotonic(), int(counts[-1])))
            clock = json.loads(job.stdout.read())
        # From when a count came true until its frame was drawn, and until the next one was.
        spans = [
            (drawn - true, replaced - true)
            for (drawn, count), (replaced, _) in zip(frames, frames[1:], strict=False)
            if (true := clock["start"] + count * clock["tick"]) > clock["start"] + 1
            and count < 4000
        ]
        mean = sum((b * b - a * a) / 2 for a, b in spans) / sum(b - a for a, b in spans)
        worst = max(end for _, end in spans)
        measured = f"{mean:.2f} s on average, {worst:.2f} s at most"
        yield Row(f"Age of the count on screen, {ranks} ranks", measured, "", "0.5 s", worst < 0.5)


def scale() -> Iterator[Row]:
    few, many = (json.loads(run(PROGRAMS / "many_ranks", ranks)) for ranks in (1000, 100_000))
    texts = [
        f"Record of {each['record']} bytes, {each['wrong_counts']} wrong counts, "
        f"{each['findings']} alerts, ETA error {each['error']:.1f}%"
        for each in (many, few)
    ]
    met = many["wrong_counts"] + many["findings"] == 0 and many["error"] <= few["error"] + 2
    yield Row("100,000 ranks in one process", texts[0], f"1,000: {texts[1]}", "2 points worse", met)


def link() -> Iterator[Row]:
    rig = HERE.parent / "scripts/rigs/hosts"
    seen = json.loads(run(rig, PROGRAMS / "link_scale", 10_000, 30))
    assert seen["is_exact"] and seen["is_named_alone"] and not seen["false_alerts"], seen
    beside = f"{seen['memory']:.0f} MiB; closed in {seen['closed_after']:.1f} s"
    for figure, value, unit, most in [
        ("Age of the oldest count", seen["age"], " s", 4),
        ("Time until a frozen rank is named", seen["named_after"], " s", 10),
        ("Rank 0's CPU", 100 * seen["cpu"], "%", 3),
    ]:
        name = f"{figure}, 10,000 ranks without MPI"
        yield Row(name, f"{value:.1f}{unit}", beside, f"{most}{unit}", value <= most)


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def private_mib(pid: int) -> float:
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return sum(map(int, re.findall(r"Private_Dirty: +(\d+)", text))) / 1024


def children_of(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


def wrapper() -> Iterator[Row]:
    rankbar = BUILD / "bin/rankbar"
    seen = json.loads(run(rankbar, "run", "--", PROGRAMS / "mpi_call"))
    added = seen["called"] - seen["direct"]
    assert seen["wrapped"]
    beside = f"the call alone {seen['direct']:.1f} ns"
    yield Row("Added to an MPI call", f"{added:.1f} ns", beside, "5 ns", added < 5)

    with tempfile.TemporaryDirectory() as folder:
        melt = Path("/usr/share/lammps/examples/melt/in.melt").read_text()
        Path(folder, "in.melt").write_text(re.sub(r"(?m)^run.*", "run 10000000", melt))
        command = ["mpiexec.openmpi", "-n", "2", str(rankbar), "run", "--", "lmp", "-in", "in.melt"]
        quiet = subprocess.DEVNULL
        environment = os.environ | {"RANKBAR_DIR": folder}
        job = subprocess.Popen(command, cwd=folder, env=environment, stdout=quiet, stderr=quiet)
        # Two runs of LAMMPS differ by more than 1%, so this compares processes of one run.
        for seconds in (10, 50):
            time.sleep(seconds)
            parents = children_of(job.pid)
            programs = [children_of(parent)[0] for parent in parents]
            own = [[parent, *children_of(parent)[1:]] for parent in parents]
            ours = sum(map(cpu_seconds, sum(own, [])))
            share = 100 * ours / sum(map(cpu_seconds, programs))
            figure = f"rankbar's CPU time beside LAMMPS's, first {10 if seconds == 10 else 60} s"
            yield Row(figure, f"{share:.2f}%", "", "1%", share < 1)
        for rank, processes in enumerate(own):
            memory = sum(map(private_mib, processes))
            yield Row(
                f"Private memory on rank {rank}", f"{memory:.2f} MiB", "", "3 MiB", memory < 3
            )
        job.terminate()
        job.wait()


def cpu_of(script: str, folder: str) -> float:
    """The least of three runs, with all of its processes."""
    # A relay outlives its parent by a moment, and then falls to this process.
    ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER
    seconds = []
    for _ in range(3):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(["bash", "-c", script], cwd=folder, check=True, stderr=subprocess.DEVNULL)
        with contextlib.suppress(ChildProcessError):
            while os.wait():
                pass
        seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(seconds)


def chatty() -> Iterator[Row]:
    wrapper = f"{BUILD}/bin/rankbar run"
    match = rf"{wrapper} --match 'step (\d+)' --"
    with tempfile.TemporaryDirectory() as folder:
        for name in ("chatty", "lmp", "icoFoam"):
            shutil.copy(PROGRAMS / "chatty", Path(folder, name))
        for what, before, program in [
            ("short lines", match, "./chatty short 100"),
            ("short lines, 5 MB", match, "./chatty short 5"),
            ("a line that is overwritten", match, "./chatty overwriting 100"),
            ("a solver's log", match, "./chatty solver 100"),
            ("OpenFOAM's log", f"{wrapper} --", "./icoFoam solver 100"),
            ("LAMMPS's table", f"{wrapper} --", "./lmp table 100"),
        ]:
            for where, to in [("a file", "> out"), ("a pipe", "| cat > /dev/null")]:
                tee = "| tee out > /dev/null" if where == "a file" else f"| tee out {to}"
                ours, peer = (
                    cpu_of(f"{before} {program} {to}", folder),
                    cpu_of(f"{program} {tee}", folder),
                )
                measured, beside = (
                    f"{ours / peer:.2f} of the peer's CPU time",
                    f"tee {peer:.2f} s",
                )
                yield Row(
                    f"`run` on {what}, to {where}", measured, beside, "1.5", ours <= 1.5 * peer
                )


def tqdm() -> Iterator[Row]:
    script = HERE / "tqdm_calls.py"
    ways: list[list[str | Path]] = [[script], ["-m", "rankbar", script], [script, "own"]]
    runs = [
        [lines_of(run(sys.executable, *way, PYTHONPATH=str(BUILD / "python")))[0] for way in ways]
        for _ in range(3)
    ]
    for call in runs[0][0]:
        bare, hooked, own = (min(each[way][call] for each in runs) for way in range(3))
        measured = (
            f"{hooked / bare:.2f} of tqdm's with `-m rankbar`, {own / bare:.2f} with `rankbar.tqdm`"
        )
        yield Row(call, measured, f"tqdm {bare:,.0f} ns", "1", max(hooked, own) <= bare)


GROUPS: dict[str, Callable[[], Iterator[Row]]] = {
    group.__name__: group
    for group in (
        counting,
        python,
        trainer,
        solver,
        footprint,
        other_ranks,
        age,
        scale,
        link,
        wrapper,
        chatty,
        tqdm,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("groups", nargs="*", choices=list(GROUPS), metavar=" | ".join(GROUPS))
    names = parser.parse_args().groups or GROUPS
    print("| Figure | Measured | Beside | Target | Met |\n| --- | --- | --- | --- | --- |")
    for name in names:
        for row in GROUPS[name]():
            met = {True: "yes", False: "no", None: ""}[row.met]
            cells = [row.figure, row.measured, row.beside, row.target, met]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
