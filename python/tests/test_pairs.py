"""A sample of the Python pairs that scripts/pairs runs by the hundred."""

import python_pairs


def test_a_script_runs_as_it_does_under_plain_python():
    assert not list(filter(None, map(python_pairs.difference, range(20))))
