"""Taking a stack changes nothing that the program could notice."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAMS, TIMEOUT, eventually

FORBID = PROGRAMS / "forbid"


@pytest.mark.parametrize("before", [[], [FORBID, "perf"]], ids=["perf", "ptrace"])
def test_many_stacks_leave_a_programs_calls_signals_and_results_unchanged(before):
    command = [*before, PROGRAMS / "many_stacks", "200"]
    seen = json.loads(subprocess.check_output(command, timeout=2 * TIMEOUT))
    assert (seen["disturbed"], seen["extra_signals"], len(set(seen["results"]))) == ({}, 0, 1)
    assert seen["in_step"] >= 190


def test_a_tracer_that_is_killed_leaves_no_thread_stopped(start):
    job = start([FORBID, "perf", PROGRAMS / "many_stacks", 10**6])
    status = Path(f"/proc/{job.process.pid}/status")
    killed = 0
    while killed < 5:
        assert job.process.poll() is None
        if tracer := int(re.search(r"TracerPid:\s*(\d+)", status.read_text())[1]):
            try:
                os.kill(tracer, signal.SIGKILL)
            except ProcessLookupError:
                continue
            killed += 1
            eventually(lambda: "(sleeping)" in status.read_text(), status.read_text)
