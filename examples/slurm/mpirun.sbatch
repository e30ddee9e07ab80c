#!/bin/bash
# An MPI program under mpirun:  sbatch mpirun.sbatch FOLDER...
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=2
mpirun word_count "$@"
