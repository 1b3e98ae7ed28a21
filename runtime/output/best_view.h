/* A job can have several profiles of one file system: the client's, the servers', its cgroup's,
 * Darshan's and a trace's. They are views of the same I/O, so they are never added, and one of them
 * stands for the job. This chooses that one, and tells which figures must be marked as estimates.
 * The lists of profiles make the same choice in SQL, in runtime/database/query.c. */
#ifndef IOP_RUNTIME_OUTPUT_BEST_VIEW_H
#define IOP_RUNTIME_OUTPUT_BEST_VIEW_H

#include "runtime/base/units.h"
#include "schemas/records/results.h"

/* The nearest to the program first. */
enum iop_view_kind {
    IOP_VIEW_POSIX,
    IOP_VIEW_DARSHAN,
    IOP_VIEW_MPIIO, /* after POSIX, since it has only a part of the program's I/O */
    IOP_VIEW_CGROUP,
    IOP_VIEW_CLIENT,
    IOP_VIEW_SERVER,
};

/* What a profile without `exact`, from release 0.1, must have been observed for to count as that.
 */
#define IOP_FULLY_OBSERVED 0.9995

struct iop_view {
    const char *fs;
    enum iop_view_kind kind;
    bool is_exact, is_shared;
    bool lacks_figure; /* it does not count what is asked for */
    double bytes;      /* read and written */
    double seconds;
    double metadata, wait; /* operations and seconds; 0 if they are not known */
    /* Set by the choice. */
    const struct iop_view *best; /* itself, or that of the same I/O; NULL if it is left out */
    const char *place;           /* its `fs`, or for a trace the name that counters have for it */
};

enum iop_view_kind iop_view_kind_of(const char *cluster, const char *fs, const char *side);

/* Whether it was taken inside the program, as a trace and a Darshan log are. */
static inline bool iop_view_is_trace(enum iop_view_kind kind) {
    return kind <= IOP_VIEW_MPIIO;
}

struct iop_view iop_view_of(const struct iop_profile *profile);

/* Of all views of one run. An exact one goes before an estimate, a job's own estimate before a
 * share of a node, and then the nearest to the program. Beside counters, a trace is left out if its
 * mount point names none of their file systems, or if it evidently has only a part of the job,
 * or more than this run. */
void iop_choose_views(struct iop_view *views, size_t count);

bool iop_profile_is_exact(const struct iop_profile *profile);

/* One direction can be exact where the other is not. */
bool iop_bytes_are_estimate(const struct iop_profile *profile, enum iop_direction direction);

/* Whether some requests were taken to have the mean size of their sample. */
bool iop_sizes_are_estimate(const struct iop_profile *profile);

/* With "~" before it if it is an estimate, and is known. */
struct iop_label iop_marked_label(struct iop_label label, bool is_estimate);

struct iop_label iop_bytes_label(const struct iop_profile *profile, enum iop_direction direction);

/* How near a view's `wait` is to what the job's threads spent, the best first. A view that is the
 * best for bytes need not be so here: servers see only a part of each call. */
enum iop_wait_certainty { IOP_WAIT_OWN, IOP_WAIT_AT_LEAST, IOP_WAIT_SHARED, IOP_WAIT_UNKNOWN };

enum iop_wait_certainty iop_wait_certainty_of(const struct iop_profile *profile);

/* The whole wait, with ">=" before a lower bound and "~" before an estimate. */
struct iop_label iop_wait_label(const struct iop_profile *profile);

#endif
