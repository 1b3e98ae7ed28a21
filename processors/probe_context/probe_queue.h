/* The probes that wait for their samples, and those whose I/O later ones must still know of. */
#ifndef IOP_PROCESSORS_PROBE_CONTEXT_PROBE_QUEUE_H
#define IOP_PROCESSORS_PROBE_CONTEXT_PROBE_QUEUE_H

#include "runtime/plugin/contract.h"

struct iop_queued_probe {
    struct iop_probe *probe;
    iop_time arrival;
    bool is_done;
};

/* Starts out zeroed. In the order in which they came. */
struct iop_probe_queue {
    struct iop_queued_probe *item;
    size_t count, capacity;
    size_t waiting;
};

/* One that is told again replaces itself. */
void iop_probe_queue_add(struct iop_probe_queue *queue, const struct iop_probe *probe,
                         iop_time arrival);

/* Drops those that are done and ended before `horizon`, or have no end. */
void iop_probe_queue_settle(struct iop_probe_queue *queue, iop_time horizon);

void iop_probe_queue_persist(struct iop_probe_queue *queue, struct iop_state *state);
void iop_probe_queue_free(struct iop_probe_queue *queue);

#endif
