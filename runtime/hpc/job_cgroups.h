/* How Slurm names the cgroups of its jobs. */
#ifndef IOP_RUNTIME_HPC_JOB_CGROUPS_H
#define IOP_RUNTIME_HPC_JOB_CGROUPS_H

#include <stddef.h>

/* A pattern for the folder that holds them under cgroup v2. */
#define IOP_SLURM_SCOPE "/sys/fs/cgroup/*.slice/*slurmstepd.scope"
/* A pattern for their names. */
#define IOP_JOB_CGROUPS "{job_*,s[0-9A-Z]*}"

/* The length of the number in a name such as uid_7, or 0. */
size_t iop_number_after(const char *prefix, const char *name, size_t length);

/* The length of the job's id or SLUID, which ends the name; or 0 if it is no job's cgroup. */
size_t iop_job_id_in_cgroup(const char *name, size_t length);

#endif
