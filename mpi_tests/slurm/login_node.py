"""What a user of the cluster of scripts/rigs/slurm can do."""

import json
import os
import subprocess
import time

from harness import BUILD, RANKBAR, ROOT, environment, eventually

assert "RIG" in os.environ, "run this under scripts/rigs/slurm, never on a real cluster"


class Login:
    """A user's shell on the login node. Nothing is set for rankbar."""

    def __init__(self, folder):
        self.folder = folder
        path = f"{BUILD}/bin:{BUILD}/examples:{folder}:{os.environ['PATH']}"
        self.variables = environment(SLURM_CONF=os.environ["SLURM_CONF"], HOME=folder, PATH=path)
        (folder / "mpirun").symlink_to(os.environ["TEST_MPIEXEC"])

    def run(self, *words):
        return subprocess.run(
            list(map(str, words)),
            cwd=self.folder,
            env=self.variables,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def submit(self, script, *arguments):
        done = self.run("sbatch", "--parsable", ROOT / "examples/slurm" / script, *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def wrap(self, script, *options):
        done = self.run("sbatch", "--parsable", *options, "--wrap", script)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def logs(self):
        return "".join(path.read_text() for path in sorted(self.folder.glob("slurm-*.out")))

    def wait(self, job):
        eventually(lambda: not self.run("squeue", "-h", "-j", job).stdout, self.logs)
        assert "JobState=FAILED" not in self.run("scontrol", "show", "job", job).stdout, self.logs()
        return self.until(job, lambda status: True)

    def until(self, job, condition):
        def check():
            answer = self.run(RANKBAR, "status", job, "--json").stdout
            status = json.loads(answer) if answer else None
            return status if status and status["bars"] and condition(status) else None

        return eventually(check, lambda: self.run(RANKBAR, "status", job).stdout + self.logs())

    def requeue(self, job):
        assert self.run("scontrol", "requeue", job).returncode == 0
        time.sleep(2)  # nodes refuse a job that starts in the second in which it last ended
        start = ("scontrol", "update", f"job={job}", "StartTime=now")
        eventually(lambda: self.run(*start).returncode == 0, self.logs)
