"""A few made-up lines in the form of each known program's log."""

from dataclasses import dataclass, field


@dataclass
class Sample:
    start: str
    step: str  # for each {n} from 1 to 4
    end: str
    expected: dict  # of the bar, after those steps
    inputs: dict = field(default_factory=dict)

    def text(self, steps=4):
        return self.start + "".join(self.step.format(n=n) for n in range(1, steps + 1))


def of(total):
    return {"count": 4, "total": total}


def converging(**more):
    return {"count": 4, "total": None, "limit": 50, "residual": 0.4, "target": 0.01} | more


SAMPLES = {
    "amber": Sample(
        "   Amber 22 PMEMD                2022\n     nstlim  =    8, nscm    =   10, nrespa = 1\n",
        " NSTEP = {n}   TIME(PS) = 1.0  TEMP(K) = 300.0  PRESS = 0.0\n",
        "   5.  TIMINGS\n",
        of(8),
    ),
    "amr-wind": Sample(
        "  AMR-Wind version :: v3\n",
        "Step: {n} dt: 1 Time: 0 to {n}\nWallClockTime: {n} Pre: 0 Solve: 2 Post: 0 Total: 2\n",
        "Time spent in Evolve():  8\n",
        {"count": 4, "fraction": 0.25},
        {"case.inp": "time.stop_time = 16 # s\ntime.max_step = -1\n"},
    ),
    "castep": Sample(
        " | Welcome to CASTEP version 23.1 |\n max. number of steps    :    50\n"
        "      max ionic |force| tolerance   : 0.1000E-01   eV/A\n",
        " LBFGS: finished iteration     {n} with enthalpy= -1.0E+003 eV\n"
        " |  |F|max   |   {n}.000000E-001 |   1.000000E-002 |  eV/A | No  | <-- LBFGS\n",
        "Total time          =    9.0 s\n",
        converging(),
    ),
    "cesm": Sample(
        "(seq_timemgr_clockPrint)   Curr Time   =   00010101   00000\n",
        " tStamp_write: model date =   0001010{n}   43200 wall clock = 2024-01-01 10:0{n}:00 avg\n",
        "(seq_mct_drv): ======  SUCCESSFUL TERMINATION OF CPL7-cesm ======\n",
        {"fraction": 0.5, "label": "cesm at 0001-01-04 12:00:00"},
        {"drv_in": '&seq_timemgr_inparm\n  stop_n = 7\n  stop_option = "ndays"\n/\n'},
    ),
    "cmaq": Sample(
        "|  The Community Multiscale Air Quality (CMAQ) Model  |\n  CTM_RUNLEN  |  120000\n",
        " Processing Day/Time [YYYYDDD:HHMMSS]: 2020060:0{n}0000\n"
        " Processing completed...  3.0 seconds\n",
        " The elapsed time for this simulation was   12.0 seconds.\n",
        {"fraction": 0.25, "label": "cmaq at 2020-02-29 04:00:00"},
    ),
    "code_saturne": Sample(
        "   code_saturne (R)\n",
        " INSTANT    0.{n}00000000E+00   TIME STEP NUMBER       {n}\n",
        "      END OF CALCULATION\n",
        of(8),
        {"setup.log": "    nt_max: 8 (final time step)\n"},
    ),
    "cp2k": Sample(
        " **** PROGRAM STARTED AT  2024-01-01 10:00:00.000\n MD_PAR| Number of time steps   8\n",
        " MD| Step number   10{n}\n",
        " **** PROGRAM ENDED AT  2024-01-01 10:01:00.000\n",
        {"count": 104, "total": 108},
    ),
    "espresso": Sample(
        "  Program PWSCF v.7.2 starts on  1Jan2024 at 10: 0: 0\n"
        "  force convergence thresh. =  1.0E-02\n  nstep   =   50\n",
        "  Gradient error  =  {n}.0E-01 Ry/Bohr\n  number of bfgs steps  =  {n}\n",
        "   JOB DONE.\n",
        converging(),
    ),
    "fds": Sample(
        " Fire Dynamics Simulator\n   Simulation End Time (s)   16.0\n",
        "   Time Step   {n}   January  1, 2024  10:00:0{n}\n"
        "   Step Size:  0.1E+01 s, Total Time:   {n}.00 s\n",
        "STOP: FDS completed successfully (CHID: room)\n",
        {"count": 4, "fraction": 0.25},
    ),
    "fhi-aims": Sample(
        "  Invoking FHI-aims ...\n  max_relaxation_steps 50\n"
        "  Convergence accuracy for geometry relaxation: Maximum force <   0.1E-01 eV/A.\n",
        "  Maximum force component is  0.{n}E+00 eV/A.\n  Relaxation step number  {n}: Next.\n",
        "  Have a nice day.\n",
        converging(),
    ),
    "gadget": Sample(
        "This is Gadget, version 4.0.\n  TimeBegin   1\n  TimeMax   13\n",
        "Sync-Point {n}, Time: {n}, Systemstep: 1, Nsync-grv: 8\n",
        "Final time=13 reached. Simulation ends.\n",
        {"count": 4, "fraction": 0.25},
    ),
    "gromacs": Sample(
        "   integrator                     = md\n   nsteps                         = 8\n",
        "   Step    Time\n   {n}    0.00{n}\n",
        "Finished mdrun on rank 0\n",
        of(8),
    ),
    "lammps": Sample(
        "LAMMPS (2 Aug 2023)\nunits lj\nrun 7\nStep Temp CPU\n",
        "   {n}   1.5   {n}0\n",
        "Loop time of 40 on 1 procs\nTotal wall time: 0:00:40\n",
        of(8),
    ),
    "megatron": Sample(
        "",
        " iteration  {n}/  8 | consumed samples: 1 | elapsed time per iteration (ms): 900.0 |\n",
        "[after training is done] datetime: 2024-01-01 10:00:00\n",
        of(8),
    ),
    "mitgcm": Sample(
        "(PID.TID 0000.0001) // MITgcmUV version:  checkpoint68\n"
        "(PID.TID 0000.0001) nEndIter =   /* Run ending timestep number */\n"
        "(PID.TID 0000.0001)        8\n",
        "(PID.TID 0000.0001) %MON time_tsnumber   =   {n}\n",
        "PROGRAM MAIN: Execution ended Normally\n",
        of(8),
    ),
    "mmengine": Sample(
        "2024/01/01 10:00:00 - mmengine - INFO - Config:\ntrain_cfg = dict(max_epochs=5)\n",
        "2024/01/01 10:00:0{n} - mmengine - INFO - Epoch(train)  [2][ {n}/10]  loss: 0.5\n",
        "2024/01/01 10:01:00 - mmengine - INFO - Saving checkpoint at 5 epochs\n",
        {"count": 14, "total": 50},
    ),
    "namd": Sample(
        "Info: NAMD 3.0 for Linux\nTCL: Running for 7 steps\n",
        "ENERGY:  {n}  1 2 3 4 5 6 7 8 9 -10.5 11\n",
        "WallClock: 9.0  CPUTime: 9.0\n",
        of(8),
    ),
    "nek5000": Sample(
        "| Web: https://nek5000.mcs.anl.gov |\ngeneral:numsteps = [8]\n",
        "Step      {n}, t= {n}.0000000E-03, DT= 1.0000000E-03, C=  0.100 {n}.0000E+00 1.0E+00\n",
        "run successful: dying ...\n",
        of(8),
    ),
    "nektar++": Sample(
        "\t        EquationType: UnsteadyAdvection\n\t        No. of Steps: 8\n",
        "Steps: {n}    Time: 0.{n}    CPU Time: 0.5s\n",
        "Total Computation Time = 2s\n",
        of(8),
    ),
    "nemo": Sample(
        "   NEMO team\n   number of the last time step    nn_itend   =   8\n",
        "======>> time-step =  {n}  New day, DATE Y/M/D = 0001/01/0{n}\n",
        "AAAAAAAA\n",
        of(8),
    ),
    "nwchem": Sample(
        " Northwest Computational Chemistry Package (NWChem) 7.0\n"
        " maximum gradient threshold  (gmax) =   0.010000\n"
        " maximum number of steps  (nptopt) =   50\n",
        "@    {n}   -76.0 -1.0D-03  0.{n}0000  0.00100  0.00100  0.00100   {n}.0\n",
        " Total times  cpu:   4.0s   wall:   4.0s\n",
        converging(),
    ),
    "openfoam": Sample(
        "Build  : 11\nExec   : simpleFoam\n    field p\t tolerance 0.01\n",
        "Time = {n}\nGAMG:  Solving for p, Initial residual = 0.{n}, Final residual = 0.001\n"
        "GAMG:  Solving for p, Initial residual = 0.002, Final residual = 0.001\n",
        "End\n",
        converging(),
        {"system/controlDict": "endTime 50;\n"},
    ),
    "sparta": Sample(
        "SPARTA (4 Sep 2024)\nrun 7\nStep CPU Np\n",
        "  {n}  {n}.5  100\n",
        "  8  9.5  100\nLoop time of 9 on 1 procs\n",
        of(8),
    ),
    "su2": Sample(
        "| SU2 Project Website: https://su2code.github.io |\n"
        "Maximum number of solver subiterations: 50.\n",
        "|     {n}|   -1.250000|    0.100000|\n",
        "------ Exit Success (SU2_CFD) ------\n",
        {"count": 4, "limit": 50},
    ),
    "torchtitan": Sample(
        "[titan] 2025-01-01 10:00:00,000 - root - INFO - Trainer has total steps 8 (warmup 2).\n",
        "[titan] 2025-01-01 10:00:0{n},000 - root - INFO - \x1b[31mstep:  {n}  \x1b[32mloss: 8.1\n",
        "[titan] 2025-01-01 10:00:09,000 - root - INFO - Training completed\n",
        of(8),
    ),
    "tqdm": Sample(
        "",
        "\r {n}0%|#         | {n}/10 [00:0{n}<00:09,  1.00it/s]",
        "\r100%|##########| 10/10 [00:10<00:00,  1.00it/s]\n",
        of(10),
    ),
    "unified-model": Sample(
        "**** Start of UM RUN Job : 10:00:00 on 01/01/2024 ****\nlcal360 = T\n"
        "model_basis_time(1) = 1990\nmodel_basis_time(2) = 2\nrun_target_end(2) = 1\n",
        "Atm_Step: Timestep   {n}   Model time:   1990-02-0{n} 00:00:00\n",
        "**** End of UM RUN Job : 10:01:00 on 01/01/2024 ****\n",
        {"count": 4, "fraction": 0.1},
    ),
    "vasp": Sample(
        " vasp.6.4.1\n   EDIFFG = -.1E-01   stopping-criterion for IOM\n"
        "   NSW    =  50    number of steps for IOM\n",
        "------ Iteration   {n}(   1)  ------\n  FORCES: max atom, RMS   0.{n}00000  0.1\n"
        "     LOOP+:  cpu time  9.0: real time  9.0\n",
        " General timing and accounting informations for this job:\n",
        converging(),
    ),
    "wrf": Sample(
        "WRF V4.5 MODEL\n",
        "Timing for main: time 2020-01-01_0{n}:00:00 on domain   1:   2.0 elapsed seconds\n"
        "Timing for main: time 2020-01-01_0{n}:20:00 on domain   2:   0.5 elapsed seconds\n",
        "wrf: SUCCESS COMPLETE WRF\n",
        {"fraction": 0.25, "label": "wrf at 2020-01-01 04:00:00"},
        {"namelist.input": " run_hours = 16,\n start_year = 2020, 1999,\n"},
    ),
}
