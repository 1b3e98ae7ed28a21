/* How far the reporters of a stream have come, and which of them are no longer waited for. */
#ifndef IOP_PROCESSORS_ATTRIBUTE_REPORTERS_H
#define IOP_PROCESSORS_ATTRIBUTE_REPORTERS_H

#include "runtime/plugin/plugin.h"
#include "runtime/util/heap.h"

struct iop_reporter {
    iop_time progress, interval;
    iop_time heard; /* on the waiting clock */
    bool queued, gone;
};

/* The reporters of one file system and side, or the job feeds. Starts out zeroed. */
struct iop_reporters {
    IOP_VECTOR(struct iop_reporter) all;
    struct iop_roster roster;
    struct iop_heap waited_for; /* by progress, which may have risen since */
};

/* What all reporters of a stream are measured against. */
struct iop_patience {
    iop_time max_wait, max_lag; /* settings */
    /* Runs only while someone is heard, so an outage that silences everyone silences no one. */
    iop_time clock;
    iop_time last_arrival;
    iop_time median; /* of the reporters' progress; one wrong clock cannot move it */
};

void iop_reporters_hear(struct iop_reporters *reporters, struct iop_patience *patience,
                        const struct iop_processor_host *host, const struct iop_progress *progress);

/* The least progress among those who are waited for, or IOP_FOREVER. */
iop_time iop_reporters_least(struct iop_reporters *reporters, const struct iop_patience *patience);

/* Whether a reporter has been heard lately, however far behind it is. */
bool iop_reporter_is_heard(const struct iop_reporter *reporter,
                           const struct iop_patience *patience);

void iop_reporters_persist(struct iop_reporters *reporters, struct iop_state *state);
void iop_reporters_free(struct iop_reporters *reporters);

#endif
