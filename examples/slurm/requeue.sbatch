#!/bin/bash
# A job that requeues itself until its work is done:  sbatch requeue.sbatch [STEPS]
# After `rankbar stop JOB` it is requeued too, so end it with scancel.
#SBATCH --ntasks=2
#SBATCH --time=00:01:00
#SBATCH --requeue
#SBATCH --open-mode=append
srun --mpi=pmix checkpoint solve.state "${1:-3600}" || exit

rankbar status --check "$SLURM_JOB_ID"
code=$?
if [ "$code" = 4 ]; then # stopped, with work left
  scontrol requeue "$SLURM_JOB_ID"
  exit
fi
exit "$code"
