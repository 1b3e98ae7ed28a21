/* An outbox holds what a sink delivers one item at a time, such as mails, and pauses for longer and
 * longer while that fails. */
#ifndef IOP_RUNTIME_NOTIFY_OUTBOX_H
#define IOP_RUNTIME_NOTIFY_OUTBOX_H

#include "runtime/base/memory.h"
#include "runtime/plugin/contract.h"

enum iop_delivery {
    IOP_DELIVERY_DONE,       /* or given up */
    IOP_DELIVERY_FAILED,     /* the item stays the next */
    IOP_DELIVERY_STEP_ASIDE, /* it failed, and goes to the end */
};

/* Starts out zeroed, but for the functions. */
struct iop_outbox {
    /* Fills *err unless it is done. */
    enum iop_delivery (*deliver)(void *sink, void *item, struct iop_error *err);
    void (*free_item)(void *item);
    IOP_VECTOR(void *) waiting;
    iop_time last_try, pause;
    struct iop_error trouble;
};

/* Delivers for a moment, and returns what the sink's `commit` does. */
int iop_outbox_commit(struct iop_outbox *outbox, void *sink, const struct iop_sink_host *host,
                      struct iop_error *err);

void iop_outbox_free(struct iop_outbox *outbox);

#endif
