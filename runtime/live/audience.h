/* Whoever takes what live sources say: Kafka, a pipeline in this process, or standard output. */
#ifndef IOP_RUNTIME_LIVE_AUDIENCE_H
#define IOP_RUNTIME_LIVE_AUDIENCE_H

#include "runtime/plugin/lane.h"
#include "schemas/record.h"

/* How many commits were made, and how many of them would survive a kill. */
struct iop_commits {
    uint64_t made, stored;
};

struct iop_audience {
    struct iop_output out; /* its context is that of the callbacks too */
    /* Whether a reading may be taken now. NULL means always. */
    bool (*has_room)(void *context);
    /* The records that follow are this reporter's on this lane, whose `fs` is NULL for jobs.
     * May be NULL. */
    void (*begin)(void *context, const struct iop_name *reporter, const struct iop_lane *lane);
    /* The records so far and the present baselines belong together. */
    void (*commit)(void *context);
    /* In a long read, when a commit would be right: makes one if much has piled up. Returns false
     * while that is still in memory, and the read should pause. May be NULL. */
    bool (*keep_up)(void *context);
    /* NULL if nothing is stored. */
    struct iop_commits (*count_commits)(void *context);
};

static inline void iop_audience_tell(const struct iop_audience *audience,
                                     const struct iop_name *reporter, const struct iop_lane *lane,
                                     enum iop_record_type type, const void *body) {
    if (audience->begin)
        audience->begin(audience->out.context, reporter, lane);
    iop_emit(&audience->out, type, body);
}

static inline bool iop_audience_has_room(const struct iop_audience *audience) {
    return !audience->has_room || audience->has_room(audience->out.context);
}

#endif
