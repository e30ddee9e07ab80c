#!/bin/bash
# One bar for a pipeline on each of four nodes:  sbatch pipe.sbatch
# Task N compresses part-N. A regular file on standard input gives the ETA by its size.
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
set -euo pipefail
# shellcheck disable=SC2016 # each task's own shell expands the variable
srun sh -c 'rankbar pipe --name compress <"part-$SLURM_PROCID" | gzip >"part-$SLURM_PROCID.gz"'

# Or count what all tasks write, in one place.
srun sh -c 'seq 1000' | rankbar pipe --name gather --total 4000 >numbers
