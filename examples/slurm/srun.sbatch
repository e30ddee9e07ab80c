#!/bin/bash
# An MPI program under srun:  sbatch srun.sbatch FOLDER...
# Open MPI needs --mpi=pmix. MPICH needs --mpi=pmi2, and under pmix runs as many jobs of one rank.
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=2
srun --mpi=pmix word_count "$@"
