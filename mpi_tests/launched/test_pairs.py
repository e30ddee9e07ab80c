"""A sample of the pairs that scripts/pairs runs by the thousand."""

from concurrent.futures import ThreadPoolExecutor

import pairs


def test_a_program_runs_as_it_does_bare_whatever_its_outputs_and_signals(folder):
    homes = {"working": folder, "missing": "/proc/none"}
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda seed: pairs.difference(seed, pairs.COMMANDS, homes), range(40))
        assert not list(filter(None, found))
