/* The tally holds what has been taken out of the kernel until a reading reports it, so that a
 * reading which is dropped for being late loses nothing. It also finds the job or user of each
 * cgroup.
 *
 * A process has one tally and one loaded program, whatever number of instances use them. A read's
 * thread can outlast its instance, and a reload of the settings makes the next instance first. */
#ifndef IOP_PRODUCERS_VFS_TALLY_H
#define IOP_PRODUCERS_VFS_TALLY_H

#include "producers/vfs/loader/program.h"
#include "runtime/base/memory.h"
#include "schemas/records/input.h"

enum iop_vfs_owner {
    IOP_VFS_JOB,
    IOP_VFS_USER,        /* outside any job */
    IOP_VFS_USER_OR_JOB, /* the node's jobs have no cgroups of their own */
};

struct iop_vfs_row {
    enum iop_vfs_owner owner;
    char name[IOP_JOB_ID_LIMIT + 1]; /* the job's id, or the user's login */
    uint64_t device;                 /* as iop_scan_device_number gives it */
    char fs_type[sizeof((struct iop_vfs_entry *)0)->fs_type];
    struct iop_vfs_counts counts;
};

/* Starts out zeroed. */
struct iop_vfs_tally {
    IOP_VECTOR(struct iop_vfs_row) rows;
    IOP_VECTOR(char *) jobs; /* the ids of those that have a cgroup now */
    uint64_t missed;         /* calls that could not be counted */
};

/* Loads the program, unless it is loaded. `scope` is a pattern for the folder of the jobs' cgroups.
 * Returns what is covered, or NULL on failure. After a success, call iop_vfs_tally_stop. */
const struct iop_vfs_coverage *iop_vfs_tally_start(const struct iop_vfs_plan *plan,
                                                   const char *scope, struct iop_error *err);
void iop_vfs_tally_stop(void);

/* On the read's thread: adds what the kernel has counted. */
int iop_vfs_tally_update(struct iop_error *err);

/* Leaves the tally empty. */
struct iop_vfs_tally iop_vfs_tally_take(void);
void iop_vfs_tally_free(struct iop_vfs_tally *tally);

#endif
