#!/bin/bash
# A job array:  sbatch array.sbatch LINES_IN_EACH_PART
# Task N sorts part-N.gz. `rankbar watch JOBID` shows the whole array. A task whose input ends short
# of its total shows as failed; `scontrol requeue JOBID_N` retries it, and it then counts afresh.
#SBATCH --array=0-7%2
set -euo pipefail
part=part-$SLURM_ARRAY_TASK_ID
gunzip <"$part.gz" | rankbar pipe --name sort --total "$1" | sort >"$part.sorted"
