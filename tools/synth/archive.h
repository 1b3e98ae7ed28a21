/* Writes the files of a made-up archive, in the forms that real sources have, with the ground truth
 * beside them. */
#ifndef IOP_TOOLS_SYNTH_ARCHIVE_H
#define IOP_TOOLS_SYNTH_ARCHIVE_H

#include "runtime/base/error.h"
#include "schemas/formats/buffer.h"
#include "tools/synth/machine.h"
#include "tools/synth/workload.h"

#include <inttypes.h>
#include <stdio.h>

#define IOP_SYNTH_FS "scratch"
#define IOP_SYNTH_NODE "ion%04zu"
#define IOP_SYNTH_NODES "ion[%04zu-%04zu]"
#define IOP_SYNTH_ACCOUNT "p%02" PRId64
#define IOP_SYNTH_USER "u%03" PRId64

struct iop_synth_job {
    uint64_t id;
    int64_t user;
    iop_time start, end;
    size_t first_node, nodes;
    struct iop_synth_workload workload;
    struct iop_counters done;
    /* The seconds that the present fault has added to its calls, and to those of its first node. */
    double delay, lost;
    bool exact;     /* no sample with I/O in it was shared with another job */
    size_t holders; /* nodes that have yet to count all of it */
};

static inline int64_t iop_account_of(const struct iop_synth_job *job) {
    return job->user / 4;
}

enum { IOP_SYNTH_LOG, IOP_SYNTH_TABLE, IOP_SYNTH_LABELS, IOP_SYNTH_TRUTH, IOP_SYNTH_FILES };

/* Starts out zeroed. */
struct iop_synth_archive {
    char *path[IOP_SYNTH_FILES];
    FILE *file[IOP_SYNTH_FILES];
    struct iop_buffer line;
};

const char *iop_archive_log_name(const struct iop_synth *synth);

/* Close it whether or not this succeeds. */
int iop_archive_open(struct iop_synth_archive *archive, const struct iop_synth *synth,
                     struct iop_error *err);
int iop_archive_close(struct iop_synth_archive *archive, struct iop_error *err);

/* Without counters, a reset. */
void iop_archive_reading(struct iop_synth_archive *archive, size_t node, iop_time time,
                         const struct iop_counters *counters);

/* Its row in the job table, and its truth. */
void iop_archive_job(struct iop_synth_archive *archive, const struct iop_synth_job *job);

/* What the job lost to the fault between these times. */
void iop_archive_victim(struct iop_synth_archive *archive, const struct iop_synth_job *job,
                        iop_time from, iop_time to);

void iop_archive_totals(struct iop_synth_archive *archive, const struct iop_counters *all,
                        const struct iop_counters *outside_jobs);

#endif
