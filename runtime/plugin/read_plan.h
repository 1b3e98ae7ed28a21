/* What one live read consists of. The host takes the steps in order, on a thread, and gives each
 * file's or program's text to the producer's parser as one part. */
#ifndef IOP_RUNTIME_PLUGIN_READ_PLAN_H
#define IOP_RUNTIME_PLUGIN_READ_PLAN_H

#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "schemas/records/input.h"

/* What it means when a step's files are not there. Any other error takes the source down. */
enum iop_absence {
    IOP_MUST_EXIST, /* and not be empty */
    IOP_MAY_BE_ABSENT,
    IOP_MAY_BE_HIDDEN, /* or be in a folder that the agent may not read */
};

struct iop_plan_step {
    int (*function)(struct iop_error *err); /* if it is set, nothing else is */
    char *pattern;                          /* of files; NULL for a program */
    enum iop_absence absence;
    char *label, *request;
    char **arguments, **environment;   /* each ends with NULL */
    bool (*ignores)(const char *name); /* may be NULL */
};

struct iop_plan {
    /* From the host. */
    const char *root;
    iop_time now, last_read; /* the latter of the last good read, also before a restart; or 0 */
    /* From the producer, where the agent's own do not fit. */
    iop_time interval, deadline;
    bool skips_unreadable; /* such a file takes the source down, but the others still count */
    /* If set, the most bytes that a step may give. They are parsed only once all are there, so the
     * deadline is for the whole read. */
    uint64_t size_limit;
    IOP_VECTOR(struct iop_plan_step) steps;
};

/* The files below the root that match a pattern such as "/proc/fs/lustre/llite/?*", by name. */
void iop_plan_files(struct iop_plan *plan, const char *pattern, enum iop_absence absence);

/* The first wildcard of the pattern that was just added is not to match these names. */
void iop_plan_ignore(struct iop_plan *plan, bool (*ignores)(const char *name));

/* arguments[0] is the program's path. `environment` has NAME=VALUE to add to the agent's, or NAME
 * to take out of it, and `request` is its standard input; both may be NULL. All is copied. */
void iop_plan_program(struct iop_plan *plan, const char *label, const char *const *arguments,
                      const char *const *environment, const char *request);

/* For counters that are in no file. The function gives no text, and keeps what it finds where the
 * producer's `finish` can take it. It may outlast the producer's instances, so it gets none. */
void iop_plan_function(struct iop_plan *plan, const char *label,
                       int (*function)(struct iop_error *err));

void iop_plan_free(struct iop_plan *plan);

/* For `locate`: fails unless the path below the root is there. */
int iop_locate_file(const char *root, const char *path, struct iop_error *err);

/* For `locate`: `given` if that is set, or else the program `name` in `folder` below the root, if
 * that is set, or in PATH. NULL if there is none. The caller frees it. */
char *iop_locate_program(const char *given, const char *name, const char *root, const char *folder);

#endif
