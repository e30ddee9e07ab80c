"""Debian's LAMMPS, GROMACS and OpenFOAM need no flags, and give the results of a bare run."""

import json
import re
import shutil
from pathlib import Path

import pytest
from consumers import run
from harness import eventually, history_in, rankbar
from wrapped import brief, wrapped

# Debian builds all three with Open MPI.
MPIRUN = ["mpiexec.openmpi", "--mca", "mpi_yield_when_idle", 1, "-n", 2]
MELT = Path("/usr/share/lammps/examples/melt/in.melt")
FOAM_EXAMPLES = Path("/usr/share/doc/openfoam-examples/examples")
FOAM = {"WM_PROJECT_DIR": "/usr/share/openfoam"}


def first_with_an_end(job):
    """Only for a job that cannot end by itself soon, since a fast machine would get there first."""
    [bar] = job.until(lambda status: status["bars"][0]["fraction"] and status["bars"][0]["eta"])[
        "bars"
    ]
    return bar


def total_while_held(job):
    """Of LAMMPS, which then goes on from its line `shell sh hold`."""
    status = job.until(lambda status: status["bars"][0]["count"] > 0)
    job.release()
    return status["bars"][0]["total"]


def first_count(status):
    return status["time_use"]["course"]["first_count"]


def melt(folder, commands):
    (folder / "hold").write_text("until [ -e go ]; do sleep 0.05; done")
    (folder / "in.melt").write_text(re.sub(r"(?m)^run.*", lambda _: commands, MELT.read_text()))


def test_lammps_follows_several_runs_custom_columns_and_a_restart(start, folder):
    melt(
        folder,
        """variable n index 5
        run ${n}  # run 99999
        shell sh hold
        thermo_style custom temp pe step
        run &
          1500 upto
        write_restart saved""",
    )
    lmp = ["lmp", "-in", "in.melt", "-var", "n", 400]

    def rows(text):
        return re.findall(r"(?m)^ +[-\d. e]+$", text)

    (folder / "go").touch()
    bare = run(*MPIRUN, *lmp, cwd=folder)
    (folder / "go").unlink()
    saved = (folder / "saved").read_bytes()
    job = start([*MPIRUN, *wrapped(*lmp)])
    assert total_while_held(job) == 1500
    assert brief(job.finish()) == ("done", 0, 1500, 1500) and job.status["bars"][0]["pass"] == 1
    assert rows(job.out) == rows(bare) != [] and (folder / "saved").read_bytes() == saved

    (folder / "in.more").write_text(
        "read_restart saved\nfix 1 all nve\nthermo_style multi\nthermo 50\nrun 200\n"
    )
    job = start([*MPIRUN, *wrapped("lmp", "-i", "in.more", "-log", "none")])
    assert brief(job.finish()) == ("done", 0, 1700, 1700)
    assert first_count(job.status) == 1500


def test_lammps_has_one_total_through_formulas_loops_and_resets_also_with_no_screen(start, folder):
    loop = "variable i loop 2\nlabel top\nrun $(25*20)\nshell sh hold\nreset_timestep 0\n"
    loop += "next i\njump SELF top"
    melt(folder, loop + "\nrun 200")
    renamed = shutil.copy(shutil.which("lmp"), folder / "simulate")
    job = start(wrapped(renamed, "-in", "in.melt", "-screen", "none"))
    assert total_while_held(job) == 1200
    assert brief(job.finish()) == ("done", 0, 1200, 1200) and job.status["program"] == "lammps"


def test_lammps_that_a_launcher_starts_elsewhere_has_the_input_of_that_folder(start, folder):
    (folder / "other").mkdir()
    melt(folder, "run 99999")
    melt(folder / "other", "run 800")
    job = start(wrapped(*MPIRUN, "-wdir", folder / "other", "lmp", "-in", "in.melt"))
    assert brief(job.finish()) == ("done", 0, 800, 800)


def test_lammps_with_two_atoms_on_one_spot_has_diverged(start, folder):
    atoms = "create_atoms 1 single 1 1 1\n" * 2
    melt(folder, f"{atoms}thermo_modify lost ignore\nrun 0")
    [alert] = start(wrapped("lmp", "-in", "in.melt")).finish()["alerts"]
    assert alert["kind"] == "diverged"


def test_lammps_that_stops_at_an_error_has_failed(start, folder):
    melt(folder, "run 100\nno_such_command\nrun 100")
    job = start([*MPIRUN, *wrapped("lmp", "-in", "in.melt")])
    assert job.wait() == 1 and brief(job.status) == ("failed", 1, 100, 200)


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
    assert brief(job.finish()) == ("done", 0, 2000, 2000)
    assert (folder / "confout.gro").read_bytes() == bare

    for last, options in [(4000, []), (6000, ["-noappend", "-v"])]:
        gmx(f"convert-tpr -nsteps {last} -o longer.tpr")
        job = start([*MPIRUN, *wrapped(*mdrun, "-s", "longer.tpr", "-cpi", "state.cpt", *options)])
        assert brief(job.finish()) == ("done", 0, last, last)
        assert first_count(job.status) == last - 2000

    gmx("convert-tpr -nsteps 10000000 -o longer.tpr")
    job = start([*MPIRUN, *wrapped(*mdrun, "-s", "longer.tpr", "-maxh", 0.0005)])
    assert brief(job.finish())[:2] == ("stopped", 0)

    job = start([*MPIRUN, *wrapped(*mdrun, "-s", "longer.tpr")], RANKBAR_JOB="j")
    bar = first_with_an_end(job)  # and not that of the earlier run's md.log
    assert bar["total"] == 10000000 and 0 < bar["count"] < 10000000
    assert rankbar("stop", "j").returncode == 0
    job.wait()
    state, _, saved, _ = brief(job.status)
    assert state == "stopped", job.describe()
    job = start(wrapped("gmx", "mdrun", "-nt", 1, "-s", "longer.tpr", "-cpi", "-nsteps", 2000))
    assert brief(job.finish())[2] == saved + 2000

    (folder / "em.mdp").write_text(
        "integrator=steep\nemtol=400\nnsteps=900\nrcoulomb=0.9\nrvdw=0.9\n"
    )
    for case in ("a", "b"):
        (folder / case).mkdir()
        gmx(f"grompp -f em.mdp -c water.gro -o {case}/topol.tpr")
    [bar] = start(
        [*MPIRUN, *wrapped("gmx_mpi", "mdrun", "-ntomp", 1, "-multidir", "a", "b")]
    ).finish()["bars"]
    assert (bar["converged"], bar["limit"], bar["target"]) == (True, 900, 400) and bar[
        "residual"
    ] < 400


def test_openfoam_shows_its_simulated_time_also_after_a_restart(start, folder):
    case = copy_case("multiphase/interFoam/laminar/damBreak/damBreak", folder)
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
    set_entry("endTime", 0.3)
    assert start(command, **FOAM).finish()["bars"][0]["fraction"] == 1

    set_entry("endTime", 800)
    bar = first_with_an_end(start(command, **FOAM))
    assert bar["gauges"]["time"] > 0.3
    assert bar["fraction"] == pytest.approx(bar["gauges"]["time"] / 800, rel=0.05)


def copy_case(example, folder, **entries):
    case = shutil.copytree(FOAM_EXAMPLES / example, folder / "case")
    run("gunzip", "-r", case)
    control = case / "system/controlDict"
    for name, value in entries.items():
        control.write_text(re.sub(rf"(?m)^{name} .*", f"{name} {value};", control.read_text()))
    return case


def test_openfoam_in_a_script_is_found_stopped_and_goes_on_from_what_it_saved(start, folder):
    case = copy_case(
        "incompressible/pisoFoam/RAS/cavity",
        folder,
        endTime=9999,
        startFrom="latestTime",
        writeInterval=10**7,
    )
    control = (case / "system/controlDict").read_bytes()
    script = "cd case; blockMesh > log.mesh; pisoFoam > log.solver"
    for command, target in [(wrapped("sh", "-c", script), "j"), (["sh", "-c", script], case)]:
        saved = max(float(path.name) for path in case.glob("[0-9]*"))
        (case / "log.solver").write_text("")
        job = start(command, RANKBAR_JOB="j", **FOAM)
        eventually(lambda: (case / "log.solver").read_text().count("\nTime = ") > 500, job.describe)
        if target == "j":
            job.until(lambda status: status["program"] == "openfoam")
        assert rankbar("stop", target).returncode == 0 and job.wait() == 0
        status = json.loads(rankbar("status", "--json", target).stdout)
        assert (
            status["state"] == "stopped" and (case / "system/controlDict").read_bytes() == control
        )
        first = re.search(r"\nTime = (\S+)", (case / "log.solver").read_text())[1]
        assert float(first) == pytest.approx(saved + 0.005)
    assert saved > 0 and [step["name"] for step in status["steps"]] == ["blockMesh", "pisoFoam"]


def test_simplefoam_far_from_its_end_time_is_forecast_to_converge_and_does(start, folder):
    case = copy_case("incompressible/simpleFoam/pitzDaily", folder, endTime=100000)
    run("blockMesh", cwd=case, **FOAM)
    history = folder / "history.jsonl"
    command = wrapped("simpleFoam", "-case", "case")
    job = start(command, RANKBAR_TIME_LIMIT="5m", RANKBAR_HISTORY=history, **FOAM)
    [bar] = job.finish()["bars"]
    steps = int(re.search(r"solution converged in (\d+) iterations", job.out)[1])
    assert (bar["count"], bar["limit"], bar["converged"]) == (steps, 100000, True)
    assert job.lines(f"converged after {steps} steps") and not job.lines("time_limit")
    running = [each for status in history_in(history) for each in status["bars"] if each["eta"]]
    assert running and all(each["eta_high"] < each["at_most"] / 10 for each in running)
