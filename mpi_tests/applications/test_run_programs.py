"""Debian's LAMMPS, GROMACS and OpenFOAM need no flags, and give the results of a bare run."""

import re
import shutil
from pathlib import Path

import pytest
from consumers import run
from manual import documented
from wrapped import brief, wrapped

# Debian builds all three with Open MPI.
MPIRUN = ["mpiexec.openmpi", "--mca", "mpi_yield_when_idle", 1, "-n", 2]
MELT = Path("/usr/share/lammps/examples/melt/in.melt")
DAM_BREAK = Path(
    "/usr/share/doc/openfoam-examples/examples/multiphase/interFoam/laminar/damBreak/damBreak"
)
FOAM = {"WM_PROJECT_DIR": "/usr/share/openfoam"}


def first_with_an_end(job):
    [bar] = job.until(lambda status: status["bars"][0]["fraction"] and status["bars"][0]["eta"])[
        "bars"
    ]
    return bar


def melt(folder, commands):
    (folder / "in.melt").write_text(re.sub(r"(?m)^run.*", lambda _: commands, MELT.read_text()))


def test_lammps_follows_several_runs_custom_columns_and_a_restart(start, folder):
    melt(
        folder,
        """variable n index 5
        run ${n}  # run 99999
        thermo_style custom temp pe step
        run &
          1500 upto
        write_restart saved""",
    )
    lmp = ["lmp", "-in", "in.melt", "-var", "n", 400]

    def rows(text):
        return re.findall(r"(?m)^ +[-\d. e]+$", text)

    bare = run(*MPIRUN, *lmp, cwd=folder)
    saved = (folder / "saved").read_bytes()
    job = start([*MPIRUN, *wrapped(*lmp)])
    assert first_with_an_end(job)["total"] == 1500
    assert brief(job.finish()) == ("done", 0, 1500, 1500) and job.status["bars"][0]["pass"] == 1
    assert rows(job.out) == rows(bare) != [] and (folder / "saved").read_bytes() == saved

    (folder / "in.more").write_text(
        "read_restart saved\nfix 1 all nve\nthermo_style multi\nthermo 50\nrun 200\n"
    )
    job = start([*MPIRUN, *wrapped("lmp", "-i", "in.more", "-log", "none")])
    assert brief(job.finish()) == ("done", 0, 1700, 1700)
    [bar] = job.status["bars"]
    assert bar["rate"] * bar["elapsed"] == pytest.approx(200)


def test_lammps_with_a_computed_length_has_a_count_and_a_rate_and_says_so(start, folder):
    melt(folder, "run $(25*40)")
    job = start(wrapped("lmp", "-in", "in.melt"))
    [bar] = job.until(lambda status: status["bars"][0]["rate"])["bars"]
    assert (bar["total"], bar["eta"], bar["fraction"]) == (None, None, None)
    assert job.finish()["bars"][0]["count"] == 1000 and len(job.lines("is not known")) == 1


def test_lammps_that_stops_at_an_error_has_failed(start, folder):
    melt(folder, "run 100\nno_such_command\nrun 100")
    job = start([*MPIRUN, *wrapped("lmp", "-in", "in.melt")])
    assert job.wait() == 1 and brief(job.status) == ("failed", 1, 100, 200)


def test_the_readmes_first_command_works(start, folder):
    melt(folder, "run 100")
    line = documented("rankbar run -- lmp").replace("mpirun -n 64", " ".join(map(str, MPIRUN)))
    job = start(["sh", "-c", line.replace("rankbar", str(wrapped()[0]))])
    assert brief(job.finish()) == ("done", 0, 100, 100)


def test_gromacs_is_followed_through_its_log_also_after_a_restart(start, folder):
    def gmx(line):
        return run("gmx", "-quiet", *line.split(), cwd=folder)

    gmx("solvate -cs spc216 -box 2.2 -o water.gro")
    waters = (folder / "water.gro").read_text().count("OW")
    includes = '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spc.itp"\n'
    (folder / "topol.top").write_text(f"{includes}[ system ]\nwater\n[ molecules ]\nSOL {waters}\n")
    settings = "nsteps=2000 dt=0.001 nstlog=50 rcoulomb=0.9 rvdw=0.9 coulombtype=reaction-field"
    (folder / "grompp.mdp").write_text(settings.replace(" ", "\n") + "\n")
    gmx("grompp -c water.gro -maxwarn 3")
    mdrun = ["gmx_mpi", "mdrun", "-ntomp", 1, "-reprod", "-dlb", "no"]

    run(*MPIRUN, *mdrun, cwd=folder)
    bare = (folder / "confout.gro").read_bytes()
    job = start([*MPIRUN, *wrapped(*mdrun)])  # beside the bare run's md.log
    bar = first_with_an_end(job)
    assert bar["total"] == 2000 and bar["count"] < 2000
    assert brief(job.finish()) == ("done", 0, 2000, 2000)
    assert (folder / "confout.gro").read_bytes() == bare

    for last, options in [(4000, []), (6000, ["-noappend", "-v"])]:
        gmx(f"convert-tpr -nsteps {last} -o longer.tpr")
        job = start([*MPIRUN, *wrapped(*mdrun, "-s", "longer.tpr", "-cpi", "state.cpt", *options)])
        assert brief(job.finish()) == ("done", 0, last, last)
        [bar] = job.status["bars"]
        assert bar["rate"] * bar["elapsed"] == pytest.approx(2000)

    gmx("convert-tpr -nsteps 10000000 -o longer.tpr")
    job = start([*MPIRUN, *wrapped(*mdrun, "-s", "longer.tpr", "-maxh", 0.0005)])
    assert brief(job.finish())[:2] == ("stopped", 0)


def test_openfoam_shows_its_simulated_time_also_after_a_restart(start, folder):
    case = shutil.copytree(DAM_BREAK, folder / "case")
    run("gunzip", "-r", case)
    control = case / "system/controlDict"

    def set_entry(name, value):
        control.write_text(re.sub(rf"(?m)^{name} .*", f"{name} {value};", control.read_text()))

    set_entry("endTime", 0.2)
    control.write_text(control.read_text() + "\nunused\n{\nendTime 99;\n}\n/*\nendTime 98;\n*/\n")
    (case / "system/decomposeParDict").write_text(
        "FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }\n"
        "numberOfSubdomains 2; method simple; coeffs { n (2 1 1); }\n"
    )
    for tool in ("blockMesh", "setFields", "decomposePar"):
        run(tool, cwd=case, **FOAM)
    bare = shutil.copytree(case, folder / "bare")
    printed = run(*MPIRUN, "interFoam", "-parallel", cwd=bare, **FOAM)
    command = [*MPIRUN, *wrapped("interFoam", "-parallel", "-case", "case")]

    job = start(command, **FOAM)
    steps = len(re.findall(r"(?m)^Time = ", printed))
    assert brief(job.finish()) == ("done", 0, steps, steps)
    assert (job.status["bars"][0]["fraction"], job.status["bars"][0]["gauges"]) == (
        1,
        {"time": 0.2},
    )
    for field in ("processor0/0.2/U", "processor1/0.2/alpha.water"):
        assert (case / field).read_bytes() == (bare / field).read_bytes()

    set_entry("startFrom", "latestTime")
    set_entry("endTime", 0.8)
    job = start(command, **FOAM)
    bar = first_with_an_end(job)
    assert bar["gauges"]["time"] > 0.2 and bar["fraction"] == pytest.approx(
        bar["gauges"]["time"] / 0.8, abs=0.02
    )
    assert job.finish()["bars"][0]["fraction"] == 1
