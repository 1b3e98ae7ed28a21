/* How far the reporters of a stream have come, and which of them are no longer waited for: those
 * that are silent, and those that are slower than their peers and do not catch up. */
#ifndef IOP_PROCESSORS_ATTRIBUTE_REPORTERS_H
#define IOP_PROCESSORS_ATTRIBUTE_REPORTERS_H

#include "runtime/base/heap.h"
#include "runtime/plugin/contract.h"

struct iop_reporter {
    iop_time progress, interval;
    iop_time heard;   /* on the waiting clock */
    iop_time kept_up; /* the same, when it was last near its peers or gained on them */
    iop_time lag;     /* of its progress behind its arrival, when that last changed much */
    iop_time first;   /* the first progress of a feed, or 0 if that is not known */
    uint64_t cluster; /* a hash of the one whose jobs a feed tells; 0 if it has told none */
    bool queued, gone;
};

/* The medians of some reporters, which one odd reporter cannot move. */
struct iop_pace {
    iop_time progress, interval;
    uint64_t until_count; /* progress records until they are taken again */
};

/* The reporters of one file system and side, or the job feeds. Starts out zeroed. */
struct iop_reporters {
    IOP_VECTOR(struct iop_reporter) all;
    struct iop_name_index name_index;
    struct iop_heap waited_for; /* by progress, which may have risen since */
    struct iop_pace pace;       /* unused for job feeds, which must keep up with everybody */
};

/* What all reporters of a stream are measured against. */
struct iop_wait_limits {
    iop_time max_wait, max_lag; /* settings */
    /* Runs only while someone is heard, so an outage that silences everyone silences no one. */
    iop_time clock;
    iop_time last_arrival;
    struct iop_pace pace;
};

struct iop_reporter *iop_reporters_hear(struct iop_reporters *reporters,
                                        struct iop_wait_limits *wait_limits,
                                        const struct iop_processor_host *host,
                                        const struct iop_progress *progress);

/* Takes the medians anew, of the `count` sets of reporters. */
void iop_pace_measure(struct iop_pace *pace, const struct iop_reporters *const *sets, size_t count,
                      const struct iop_wait_limits *wait_limits);

/* Whether a reporter with this interval is too slow beside these to be waited for at all. */
bool iop_reporters_outpace(const struct iop_reporters *reporters,
                           const struct iop_wait_limits *wait_limits, iop_time interval);

/* The least progress among those who are waited for, or IOP_FOREVER. */
iop_time iop_reporters_least(struct iop_reporters *reporters,
                             const struct iop_wait_limits *wait_limits, iop_time watermark);

void iop_reporters_persist(struct iop_reporters *reporters, struct iop_state *state);
void iop_reporters_free(struct iop_reporters *reporters);

#endif
