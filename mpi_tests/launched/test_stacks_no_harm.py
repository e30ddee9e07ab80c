"""Taking a stack changes nothing that the program could notice."""

import json
import subprocess

import pytest
from harness import PROGRAMS, TIMEOUT

FORBID = PROGRAMS / "forbid"


@pytest.mark.parametrize("before", [[], [FORBID, "perf"]], ids=["perf", "no perf"])
def test_many_stacks_leave_a_programs_calls_signals_and_results_unchanged(before):
    command = [*before, PROGRAMS / "many_stacks", "20" if before else "200"]
    seen = json.loads(subprocess.check_output(command, timeout=2 * TIMEOUT))
    assert (seen["disturbed"], seen["extra_signals"], len(set(seen["results"]))) == ({}, 0, 1)
    assert seen["in_step"] >= (19 if before else 190)


def test_a_thread_that_waits_for_a_core_is_given_the_time_to_block():
    command = [FORBID, "perf", PROGRAMS / "crowded_stack"]
    note, *functions = subprocess.check_output(command, text=True, timeout=TIMEOUT).splitlines()
    assert (note, functions[-1:]) == ("", ["main"])
