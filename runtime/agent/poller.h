/* A poller decides when one source is read, and starts a read job for it. It gives the job's
 * text to the source, and tells it when the deadline has passed. It has at most one read under
 * way, so a source that hangs costs one thread and delays no other. */
#ifndef IOP_RUNTIME_AGENT_POLLER_H
#define IOP_RUNTIME_AGENT_POLLER_H

#include "runtime/agent/source.h"

/* Set the first three, and leave the rest zero. */
struct iop_poller {
    struct iop_source *source;
    void (*settled)(void *context); /* it may no longer be awaited */
    void *context;
    bool awaited; /* by a hook or the stop */

    uv_timer_t timer; /* for the deadline, or a pause */
    struct iop_read_job *read_job;
    iop_time interval, deadline; /* of the latest plan */
    iop_time began;              /* on the steady clock */
    iop_time due;                /* ticks before this are passed over */
    /* Of the readings that hooks want next, or 0: one job's end, say, and the next one's start. */
    iop_time next[2];
    bool is_overdue;
    bool is_dropped; /* the rest of the read is of no use */
};

void iop_poller_start(struct iop_poller *poller, uv_loop_t *loop);
void iop_poller_close(struct iop_poller *poller);

/* A source that is still busy misses the tick, or a slow one would never catch up. */
void iop_poller_tick(struct iop_poller *poller, iop_time time);

/* For a hook or the stop, a source that is busy is read again afterwards. */
void iop_poller_insist(struct iop_poller *poller, iop_time time);

/* The wall clock has jumped by so much. */
void iop_poller_shift(struct iop_poller *poller, iop_time jump);

static inline uint64_t iop_whole_milliseconds(iop_time duration) {
    return (uint64_t)(IOP_MAX(duration, 0) + 999) / 1000;
}

#endif
