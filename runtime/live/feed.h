/* What a live source of jobs passes on, as a job feed. */
#ifndef IOP_RUNTIME_LIVE_FEED_H
#define IOP_RUNTIME_LIVE_FEED_H

#include "runtime/live/site.h"

/* Set `site` and `reporter`, and leave the rest zero. */
struct iop_feed {
    const struct iop_site *site;
    const struct iop_name *reporter;
    iop_time told;    /* every start and end up to here; 0 before the first good read */
    iop_time claimed; /* by the producer in the read under way, or 0 */
};

/* A job or a progress, from the read that began at `time`. */
void iop_feed_take(struct iop_feed *feed, const struct iop_record *record, iop_time time);

/* After each read and at the stop; the progress has the time of the last good read. The caller
 * commits. */
void iop_feed_report(struct iop_feed *feed, struct iop_progress progress);

void iop_feed_release(struct iop_feed *feed);

#endif
