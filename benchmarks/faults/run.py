"""Runs real jobs, most with a seeded fault on one rank, and checks which ranks rankbar names."""

import argparse
import contextlib
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
MPI_PROGRAMS = ["C++", "C++ unsampled", "Fortran", "LAMMPS", "Quantum ESPRESSO"]
TRAINERS = ["DDP", "FSDP2", "HSDP", "tensor parallel", "pipeline"]
FAULTS = ["spin", "read", "stopped", "collective", "slow"]
# What must be in the stack of the rank that hangs.
FUNCTIONS = {"spin": "never_converge", "read": "load_mesh", "collective": "[Bb]arrier"}
KINDS = {"stopped": "silent", "slow": "slow"}
SECONDS_FOR_A_FAULT, SECONDS_FOR_A_HEALTHY_JOB = 90, 40

Alert = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    seed: int
    program: str
    fault: str  # or "none"

    def draw(self) -> dict[str, float]:
        rng = random.Random(self.seed)
        ranks = rng.randint(2, 4) if self.program in TRAINERS else rng.randint(3, 6)
        ranks = 4 if self.program == "HSDP" else ranks
        step = rng.uniform(0.005, 0.02)
        hangs = self.fault not in ("slow", "none")
        return {
            "JOB_SEED": self.seed,
            "JOB_RANKS": ranks,
            "JOB_CULPRIT": rng.randrange(ranks),
            "JOB_FAULT_STEP": int(rng.uniform(0.3, 0.8) / step),
            "JOB_SLOWDOWN": rng.uniform(1.5, 3) if self.fault == "slow" else 1,
            "JOB_STEP": step,
            "JOB_NOISE": rng.uniform(0.05, 0.3),
            "JOB_CHECKPOINT_EVERY": int(rng.uniform(2, 5) / step),
            "JOB_CHECKPOINT": rng.uniform(0.5, 4),
            "RANKBAR_STALL_AFTER": 4 if hangs else 10,
        }

    def can_be_pinned(self) -> bool:
        """Where all ranks wait, only a majority in one group shows which is in the wrong call."""
        if self.fault != "collective" or self.program in MPI_PROGRAMS:
            return True
        return self.program == "DDP" and self.draw()["JOB_RANKS"] > 2


def command_of(plan: Plan, ranks: int, options: argparse.Namespace) -> list[object]:
    built = options.build / "benchmarks/faults"
    mpirun = [options.mpiexec, "--mca", "mpi_yield_when_idle", 1, "--bind-to", "none", "-n", ranks]
    wrapped = [*mpirun, options.build / "bin/rankbar", "run"]
    if plan.program.startswith("C++"):
        solver = "solver_cpp" if plan.program == "C++" else "solver_unsampled"
        return [*mpirun, built / solver, *["multiple"] * (plan.seed // 50 % 2)]
    if plan.program == "Fortran":
        return [*wrapped, "--match", r"^step (\d+)", "--", built / "solver_fortran"]
    if plan.program == "LAMMPS":
        preload = ["-x", f"LD_PRELOAD={built}/libfault_in_lammps.so"]
        lammps = ["lmp", "-in", HERE / "in.melt", "-log", "none"]
        return [*mpirun, *preload, *wrapped[len(mpirun) :], "--", *lammps]
    if plan.program == "Quantum ESPRESSO":
        preload = ["-x", f"LD_PRELOAD={built}/libfault_in_espresso.so"]
        espresso = ["pw.x", "-in", HERE / "in.silicon"]
        return [*mpirun, *preload, *wrapped[len(mpirun) :], "--", *espresso]
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    rng = random.Random(-plan.seed)
    launcher = [*torchrun, "--nproc-per-node", ranks] if rng.random() < 0.2 else []
    bar = rng.choice(["none", "first rank", "last rank", "every rank"])
    return [sys.executable, *launcher, "-m", "rankbar", HERE / "train.py", plan.program, bar]


def kill_tree(pid: int) -> None:
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += listing.read_text().split()
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    for child in children:
        kill_tree(int(child))


def statuses_in(folder: Path) -> list[dict[str, Any]]:
    history = folder / "history"
    lines = history.read_text().split("\n")[:-1] if history.exists() else []
    return [json.loads(line) for line in lines]


def alerts_in(folder: Path) -> list[Alert]:
    """Each form that any alert has had. Only the log can say that rank 0 is silent."""
    alerts = [alert for status in statuses_in(folder) for alert in status["alerts"]]
    said = re.findall(r"silent: (rank 0 .*in its place)", (folder / "err").read_text())
    return alerts + [{"kind": "silent", "ranks": [0], "text": text} for text in said]


def run_job(plan: Plan, options: argparse.Namespace, folder: Path) -> list[Alert]:
    drawn = plan.draw()
    variables = {name: value for name, value in os.environ.items() if "RANKBAR_" not in name}
    variables |= {name: str(value) for name, value in drawn.items()}
    variables |= {
        "JOB_FAULT": plan.fault,
        "RANKBAR_HISTORY": str(folder / "history"),
        "XDG_STATE_HOME": str(folder),
        "TMPDIR": str(folder),
        "PYTHONPATH": str(options.build / "python"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": "lo",
        "OMPI_MCA_btl_vader_backing_directory": str(folder),
    }
    command = list(map(str, command_of(plan, int(drawn["JOB_RANKS"]), options)))
    with open(folder / "err", "w") as err:
        job = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=err,
            env=variables,
            cwd=folder,
        )
    try:
        has_begun, deadline = False, time.monotonic() + 300
        while time.monotonic() < deadline and job.poll() is None:
            time.sleep(0.5)
            if not has_begun and any(b["count"] for s in statuses_in(folder) for b in s["bars"]):
                has_begun = True
                healthy = plan.fault == "none"
                limit = SECONDS_FOR_A_HEALTHY_JOB if healthy else SECONDS_FOR_A_FAULT
                deadline = time.monotonic() + limit
            if alerts_in(folder):
                deadline = min(deadline, time.monotonic() + 2)
        # A rank 0 that is stopped early may never have written a count.
        if not (has_begun or alerts_in(folder)) or job.poll() is not None:
            raise RuntimeError(f"{plan} did not run:\n{(folder / 'err').read_text()}")
        return alerts_in(folder)
    finally:
        kill_tree(job.pid)
        job.wait()


def shows_the_stack(alert: Alert, rank: int, function: str) -> bool:
    return any(
        group["rank_ranges"] == [[rank, rank]] and re.search(function, frame["function"])
        for group in alert["stacks"]
        for frame in group["frames"]
    )


def judge(plan: Plan, options: argparse.Namespace) -> Counter[str]:
    with tempfile.TemporaryDirectory(prefix="rb", ignore_cleanup_errors=True) as name:
        alerts = run_job(plan, options, Path(name))
        log = (Path(name) / "err").read_text()
    culprit = int(plan.draw()["JOB_CULPRIT"])
    kind = KINDS.get(plan.fault, "stalled")
    right = [alert for alert in alerts if (alert["kind"], alert["ranks"]) == (kind, [culprit])]
    if plan.fault == "none":
        checks = {"healthy jobs without an alert": not alerts}
    else:
        found = {"slow ranks named" if kind == "slow" else "hangs named": bool(right)}
        if not plan.can_be_pinned():
            found = {"mismatched collectives noticed": any(a["kind"] == kind for a in alerts)}
        checks = found | {
            "faults with no innocent rank named": all(
                set(alert["ranks"]) <= {culprit} for alert in alerts
            ),
        }
    if plan.can_be_pinned() and (function := FUNCTIONS.get(plan.fault)):
        shown = any(shows_the_stack(alert, culprit, function) for alert in right)
        checks["hangs shown in the rank's stack"] = shown
    if options.verbose or not all(checks.values()):
        print(f"{plan}: {checks}\n{plan.draw()}\n{log[-3000:]}", flush=True)
    return Counter(checks.keys()) + Counter(f"good {key}" for key, good in checks.items() if good)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build/test")
    parser.add_argument("--mpiexec", default="mpiexec.openmpi", help="Open MPI's")
    parser.add_argument("--faults", type=int, default=300)
    parser.add_argument("--healthy", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--parallel", type=int, default=1)
    parser.add_argument("--programs", nargs="+", default=MPI_PROGRAMS + TRAINERS)
    parser.add_argument("--kinds", nargs="+", choices=FAULTS, default=FAULTS, help="of faults")
    parser.add_argument("--verbose", action="store_true", help="print every job's log")
    options = parser.parse_args()
    options.build = options.build.resolve()
    programs, kinds = options.programs, options.kinds
    seeds = range(options.first_seed, options.first_seed + options.faults + options.healthy)
    plans = [
        Plan(
            seed,
            programs[seed % len(programs)],
            kinds[seed // len(programs) % len(kinds)] if i < options.faults else "none",
        )
        for i, seed in enumerate(seeds)
    ]
    # Without sampling or phases, nothing shows that a rank in lockstep is slow.
    plans = [plan for plan in plans if (plan.program, plan.fault) != ("C++ unsampled", "slow")]
    random.Random(0).shuffle(plans)
    with ThreadPoolExecutor(options.parallel) as pool:
        totals = sum(pool.map(lambda plan: judge(plan, options), plans), Counter[str]())
    targets = {
        "hangs named": 0.99,
        "hangs shown in the rank's stack": 0.99,
        "mismatched collectives noticed": 0.99,
        "slow ranks named": 0.95,
        "faults with no innocent rank named": 1,
        "healthy jobs without an alert": 1,
    }
    for check in targets:
        print(f"{check}: {totals[f'good {check}']} of {totals[check]}")
    return int(any(totals[f"good {key}"] < least * totals[key] for key, least in targets.items()))


if __name__ == "__main__":
    sys.exit(main())
