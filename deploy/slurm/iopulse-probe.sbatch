#!/bin/sh
#SBATCH --job-name=iopulse-probe
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=8
#SBATCH --exclusive
#SBATCH --time=20
#SBATCH --no-requeue
#SBATCH --output=iopulse-probe.log
#SBATCH --open-mode=append
# Probes a file system across nodes, every day until the waiting job is cancelled:
#   sbatch iopulse-probe.sbatch /scratch/probes --brokers kafka1:9092
# Put the size, partition and account into a copy of this file: tomorrow's job gets only those
# options. With IOPULSE_PROBE_ONCE=1 there is no next job.
set -eu

if [ $# -eq 0 ]; then
    echo "usage: sbatch iopulse-probe.sbatch DIR [OPTION...]" >&2
    exit 2
fi

# First, so that a probe that fails or hangs is not the last one.
if [ -z "${IOPULSE_PROBE_ONCE:-}" ]; then
    sbatch --begin=now+1day "$0" "$@" || echo "tomorrow's probe was not submitted" >&2
fi

exec srun iopulse probe --format json "$@"
