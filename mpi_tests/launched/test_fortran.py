"""The Fortran module under mpirun: the example uses `mpi_f08`, and fortran_ranks.f90 `mpi`."""

import json
import math
import re

import pytest
from harness import MPI_BUILD, MPIEXEC, ROOT

pytestmark = pytest.mark.every_mpi


def test_the_monte_carlo_example_counts_uneven_shards_exactly(start):
    job = start([MPIEXEC, "-n", 3, MPI_BUILD / "examples/monte_carlo", 100_000])
    shown = job.finish()["bars"][0]
    hits, darts, pi = re.fullmatch(r"(\d+) hits of (\d+): pi is about (\S+)\n", job.out).groups()
    assert shown["count"] == shown["total"] == int(darts) == 600_000
    assert shown["counters"]["hits"]["count"] == int(hits)
    assert (shown["state"], shown["unit"], shown["ranks"]) == ("done", "darts", 3)
    assert math.isclose(float(pi), math.pi, abs_tol=0.02)


def test_the_monte_carlo_example_has_an_eta_while_it_runs(start):
    job = start([MPIEXEC, "-n", 2, MPI_BUILD / "examples/monte_carlo", 10**13])
    shown = job.until(lambda status: status["bars"][0]["eta"] and status["bars"][0]["ranks"] == 2)
    assert shown["bars"][0]["total"] == 3 * 10**13


def test_the_monte_carlo_example_names_a_bad_argument(start):
    job = start([MPIEXEC, "-n", 2, MPI_BUILD / "examples/monte_carlo", "many"])
    assert job.wait() == 2
    assert '"many" is not a count' in job.err


def test_every_call_reaches_the_job(start, folder):
    job = start([MPIEXEC, "-n", 2, MPI_BUILD / "mpi_tests/fortran_ranks"], RANKBAR_STATUS="")
    assert job.wait() == 0, job.describe()
    said = dict(line.split("=", 1) for line in job.out.splitlines())
    rows = 2 * (100 + 11 + 2**33)
    assert said["early"] == "1 rankbar_mpi_join: was called before MPI_Init"
    assert said["work"] == "1 rankbar_bar_open: work is 9, not a RANKBAR_WORK_ constant"
    assert said["rows"] == f"0 2 2 2 3 {rows} {2**41} F"
    estimated, streamed, time_left = said["stream"].split()
    assert (estimated, streamed) == ("T", "10000") and 4000 < float(time_left) <= 5000
    assert (said["none"], said["half"], said["disabled"]) == ("3 -1", "1 5", "0 3")
    assert said["stopped"] == "T"
    assert job.lines("rankbar_mpi_join: was given MPI_COMM_NULL")
    assert job.lines("a gauge's value is ignored; give a real or an integer")

    status = json.loads(said["json"])
    bars = {bar["name"]: bar for bar in status["bars"]}
    assert status["name"] == "from fortran"
    assert set(bars) == {"rows", "broken", "pool", "scf", "stream"}
    solver = [bars["scf"][key] for key in ("count", "residual", "target", "limit", "converged")]
    assert solver == [47, 0.5**21, 1e-6, 300, True]
    assert (bars["rows"]["unit"], bars["rows"]["label"]) == ("rows", "shard 7")
    assert bars["rows"]["counters"]["bytes"]["count"] == 2 * (11 + 2**34)
    assert bars["rows"]["gauges"] == {"single": 1.0, "double": 0.1}
    assert [bars["broken"][key] for key in ("state", "work", "total")] == ["failed", "lockstep", 7]
    assert [bars["pool"][key] for key in ("work", "total")] == ["queue", 2**35]
    assert job.read("own.json")["state"] == "failed"  # as "broken" did
    assert '"name":"from fortran"' in (folder / "history.jsonl").read_text()
    assert "rankbar_" in (folder / "metrics.prom").read_text()


def test_the_constants_are_those_of_the_c_header():
    def constants(path):
        found = re.findall(r"\b(rankbar_\w+) = (-?\d+)", (ROOT / path).read_text().lower())
        return dict(found)

    in_c = constants("include/rankbar/rankbar.h")
    assert in_c["rankbar_unknown"] == "-1"
    assert constants("lib/api/bindings/rankbar.f90") == in_c
