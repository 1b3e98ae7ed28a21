/* Where Slurm puts the cgroups of jobs, and what a file's path says about it. */
#ifndef IOP_PRODUCERS_CGROUP_LAYOUT_H
#define IOP_PRODUCERS_CGROUP_LAYOUT_H

#include "runtime/plugin/read_plan.h"

#define IOP_CGROUP_NO_V1 "cgroup v1 has no io.stat; counting by job needs cgroup v2"
#define IOP_CGROUP_NO_IO \
    "the io controller is off for Slurm's jobs; set EnableExtraControllers=io in cgroup.conf"

enum iop_cgroup_file {
    IOP_CGROUP_OTHER,  /* of a cgroup that is not Slurm's, or one that the path does not name */
    IOP_CGROUP_JOB,    /* which includes all below it */
    IOP_CGROUP_NO_JOB, /* of a step or task, or of Slurm's daemons */
    IOP_CGROUP_CONTROLLERS, /* those that the jobs' cgroups have */
    IOP_CGROUP_V1,
};

/* For a job's file, also gives the job's id or SLUID. */
enum iop_cgroup_file iop_cgroup_classify(const char *path, char job[IOP_JOB_ID_LIMIT + 1]);

/* Whether the text of cgroup.subtree_control names the io controller. */
bool iop_cgroup_has_io(char *controllers);

/* `scope` is a pattern for the folder that holds the jobs' cgroups. */
int iop_cgroup_locate(const char *root, const char *scope, struct iop_error *err);
void iop_cgroup_plan(struct iop_plan *plan, const char *scope);

#endif
