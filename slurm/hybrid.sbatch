#!/bin/bash
# One MPI + OpenMP run, which checkpoints and requeues itself near its time limit:
#   sbatch --nodes 4 --ntasks-per-node 8 --cpus-per-task 8 slurm/hybrid.sbatch cobweb big.csv -o tree
# The arguments are those of hpccluster. Without any, the demo runs.
#SBATCH --job-name=hpccluster
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=2
#SBATCH --time=01:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

# SLURM runs a copy of this file, so ask it where the original is.
folder=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's|^ *Command=\(.*\)/[^/]*\.sbatch.*|\1|p')
source "${HPCCLUSTER_SITE:-$folder/site.sh}" || exit

CHECKPOINT_SECONDS=600
MAX_REQUEUES=20
STOPPED_AT_CHECKPOINT=75
requeues=${SLURM_RESTART_COUNT:-0}

if [[ ${1:-} == clope || ${1:-} == cobweb ]]; then
    writes='' resume=--resume
    for argument; do
        [[ $argument == -o* || $argument == --output* ]] && writes=yes
        [[ $argument == --force && $requeues == 0 ]] && resume=''
    done
    # The user's own options come later, and so prevail.
    [[ $writes ]] && set -- "$1" --checkpoint-every "$CHECKPOINT_SECONDS" $resume "${@:2}"
fi

# USR1 goes straight to the ranks; it must not end this shell if it comes here too.
trap : USR1
export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}
# Each rank is bound to cores of its own, as many as it has threads; srun does not inherit that
# count from sbatch. --wait ends the others when a rank dies, yet lets all exit with their status.
srun --cpus-per-task="$OMP_NUM_THREADS" --cpu-bind=cores --kill-on-bad-exit=0 --wait=15 \
    "$HPCCLUSTER_PYTHON" -m hpccluster "$@"
status=$?

if ((status == STOPPED_AT_CHECKPOINT && requeues < MAX_REQUEUES)); then
    echo "requeueing job $SLURM_JOB_ID" >&2
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
