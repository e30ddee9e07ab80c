#!/bin/bash
# Three minutes of work with a limit of one:  sbatch time_limit.sbatch
# The log soon says how far the job will get and what --time it needs. The program saves its work
# before the limit, and the next job goes on from there.
#SBATCH --ntasks=2
#SBATCH --time=00:01:00
srun --mpi=pmix checkpoint solve.state 3600
