#include "runtime/notify/outbox.h"

#include "runtime/base/calendar.h"

#define FIRST_PAUSE (IOP_SECOND / 4)
#define LONGEST_PAUSE (15 * IOP_SECOND)
/* No delivery begins after so long, so that the host can see whether it should stop. */
#define LONGEST_COMMIT (IOP_SECOND / 2)

static void deliver_next(struct iop_outbox *outbox, void *sink) {
    void **items = outbox->waiting.item, *item = items[0];
    *outbox->trouble.text = '\0';
    enum iop_delivery outcome = outbox->deliver(sink, item, &outbox->trouble);
    outbox->last_try = iop_steady_clock();
    outbox->pause = IOP_MIN(IOP_MAX(2 * outbox->pause, FIRST_PAUSE), LONGEST_PAUSE);
    if (outcome == IOP_DELIVERY_FAILED)
        return;
    memmove((void *)items, (void *)(items + 1), --outbox->waiting.count * sizeof *items);
    if (outcome == IOP_DELIVERY_STEP_ASIDE) {
        *IOP_PUSH(outbox->waiting) = item;
        outbox->pause = IOP_MIN(outbox->pause, LONGEST_PAUSE / (iop_time)outbox->waiting.count);
        return;
    }
    outbox->free_item(item);
    outbox->pause = 0;
    *outbox->trouble.text = '\0';
}

int iop_outbox_commit(struct iop_outbox *outbox, void *sink, const struct iop_sink_host *host,
                      struct iop_error *err) {
    iop_time began = iop_steady_clock();
    iop_time pause = host->is_ending ? IOP_MIN(outbox->pause, IOP_SECOND) : outbox->pause;
    bool goes_on = began - outbox->last_try >= pause;
    while (goes_on && outbox->waiting.count > 0) {
        deliver_next(outbox, sink);
        goes_on = outbox->pause == 0 && outbox->last_try - began < LONGEST_COMMIT;
    }
    if (outbox->waiting.count == 0)
        return 0;
    *err = outbox->trouble;
    return IOP_SINK_LATER;
}

void iop_outbox_free(struct iop_outbox *outbox) {
    IOP_EACH (item, outbox->waiting)
        outbox->free_item(*item);
    free((void *)outbox->waiting.item);
}
