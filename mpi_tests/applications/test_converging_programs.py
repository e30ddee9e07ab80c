"""Debian's Quantum ESPRESSO and CP2K, which end by converging, or when they are asked to."""

import json

import pytest
from harness import eventually, rankbar
from wrapped import wrapped

SERIAL = {"OMP_NUM_THREADS": 1, "ESPRESSO_PSEUDO": "/usr/share/espresso/pseudo"}
SILICON = """&control
 calculation='{}', prefix='si', outdir='./saved', forc_conv_thr=1e-4, restart_mode='{}'
/
&system
 ibrav=2, celldm(1)=10.2, nat=2, ntyp=1, ecutwfc=20
/
&electrons
 conv_thr=1e-9
/
&ions
/
ATOMIC_SPECIES
 Si 28.086 Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
 Si 0.03 0.01 0.0
 Si 0.25 0.25 0.25
K_POINTS automatic
 3 3 3 1 1 1
"""


def section(name, *lines):
    return "\n".join([f"&{name}", *lines, "&END\n"])


def water(steps):
    kinds = [
        section(f"KIND {atom}", "BASIS_SET SZV-GTH", f"POTENTIAL GTH-PADE-q{charge}")
        for atom, charge in [("H", 1), ("O", 6)]
    ]
    dft = section(
        "DFT",
        "BASIS_SET_FILE_NAME GTH_BASIS_SETS\nPOTENTIAL_FILE_NAME GTH_POTENTIALS",
        section("MGRID", "CUTOFF 150"),
        section("XC", section("XC_FUNCTIONAL PADE")),
    )
    atoms = section("COORD", "O 0 0 0\nH 0 0.9 0.6\nH 0 -0.7 0.7")
    return (
        section("GLOBAL", "PROJECT water\nRUN_TYPE GEO_OPT")
        + section("MOTION", section("GEO_OPT", f"MAX_ITER {steps}\nMAX_FORCE 1e-9"))
        + section("FORCE_EVAL", dft, section("SUBSYS", section("CELL", "ABC 5 5 5"), atoms, *kinds))
    )


def test_espresso_shows_its_iterations_and_goes_on_from_a_stop(start, folder):
    def run(*settings):
        (folder / "si.in").write_text(SILICON.format(*settings))
        return start(wrapped("pw.x", "-in", "si.in"), RANKBAR_JOB="j", **SERIAL)

    job = run("scf", "from_scratch")
    [bar] = job.finish()["bars"]
    assert (bar["converged"], bar["target"]) == (True, 1e-9)
    assert bar["count"] == job.out.count("iteration #") and job.lines("converged after")

    job = run("md", "from_scratch")
    job.until(lambda now: now["state"] == "running" and now["bars"][0]["inner"])
    assert rankbar("stop", "j").returncode == 0
    job.wait()
    assert job.status["state"] == "stopped" and not (folder / "si.EXIT").exists(), job.describe()
    saved = job.status["bars"][0]["count"]
    job = run("md", "restart")
    eventually(lambda: "Entering Dynamics" in job.out, job.describe)
    assert job.out.split("Entering Dynamics")[1].split()[3] == str(saved + 1)
    job.stop()

    [bar] = run("relax", "from_scratch").finish()["bars"]
    assert (bar["converged"], bar["limit"], bar["total"]) == (True, 50, None)
    assert bar["residual"] < bar["target"] == pytest.approx(1e-4)


def test_espresso_counts_the_steps_of_dynamics_with_a_variable_cell(start, folder):
    text = SILICON.format("vc-md", "from_scratch").replace("&control", "&control nstep=3")
    (folder / "si.in").write_text(text.replace("ATOMIC_SPECIES", "&cell\n/\nATOMIC_SPECIES"))
    job = start(wrapped("pw.x", "-in", "si.in"), **SERIAL)
    job.wait()
    [bar] = job.status["bars"]
    assert (bar["state"], bar["count"], bar["total"], bar["converged"]) == ("done", 3, 3, None)


def test_cp2k_reaches_its_limit_or_is_stopped_from_outside(start, folder):
    command = ["cp2k.psmp", "-i", "water.inp", "-o", "water.out"]
    (folder / "water.inp").write_text(water(5))
    job = start(wrapped(*command), **SERIAL)
    [bar] = job.finish()["bars"]
    assert (bar["count"], bar["limit"], bar["converged"]) == (5, 5, False)
    assert job.lines("reached its limit without converging")

    (folder / "water.inp").write_text(water(9000))
    job = start(command, **SERIAL)  # it appends to its log

    def bar_now():
        return json.loads(rankbar("status", "--json", folder / "water.out").stdout)["bars"][0]

    eventually(lambda: bar_now()["limit"] == 9000 and bar_now()["state"] == "running", bar_now)
    eventually(lambda: bar_now()["count"] > 1, bar_now)
    assert rankbar("stop", folder / "water.out").returncode == 0 and job.wait() == 0
    assert bar_now()["state"] == "stopped" and not (folder / "EXIT").exists()
    assert (folder / "water-1.restart").exists()
