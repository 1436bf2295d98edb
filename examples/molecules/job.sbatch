#!/bin/bash
# Trains full.ini on the data set ./molecules. At the time limit it saves; submit it again to go on.
#SBATCH --job-name=molecules
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@180
set -euo pipefail

launch=(srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK")
best=$("${launch[@]}" dpt-train -o runs/molecules-full full.ini "$@")
"${launch[@]}" dpt-eval "$best" molecules/valid
