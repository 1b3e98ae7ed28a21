/* A job feed turns the scheduler's answers into job events. It passes on only what is new, and
 * reports the time up to which its list of jobs is complete.
 *
 * At each read the producer gives every run that is running, and those that have ended lately.
 * If the scheduler keeps accounting records, from which more may yet be learnt, the producer
 * also gives a progress: how far they are complete, or that they are down and why. */
#ifndef IOP_RUNTIME_AGENT_JOB_FEED_H
#define IOP_RUNTIME_AGENT_JOB_FEED_H

#include "runtime/agent/settings.h"
#include "runtime/base/map.h"
#include "runtime/base/memory.h"

enum iop_accounting { IOP_NO_ACCOUNTING, IOP_ACCOUNTING_READ, IOP_ACCOUNTING_DOWN };

/* Set `agent` and `reporter`, and leave the rest zero. */
struct iop_feed {
    const struct iop_agent_context *agent;
    const struct iop_name *reporter;
    iop_time told;   /* every start and end up to here; 0 before the first good read */
    iop_time listed; /* the time of the last good read */
    bool has_gap; /* runs may have come and gone between two reads, and the accounting records are
                     down */
    uint64_t reads;
    IOP_VECTOR(struct iop_open_run *) open;
    struct iop_map open_by_key;
    struct iop_map ends, earlier_ends; /* fingerprints, in this read and the one before */
    enum iop_accounting accounting;    /* in the read under way */
    iop_time accounting_until;
    struct iop_repeated_error trouble; /* with the accounting records */
};

/* A job or a progress, from the read that began at `time`. */
void iop_feed_take(struct iop_feed *feed, const struct iop_record *record, iop_time time);

/* After a good read. Takes and returns the time up to which the accounting records need not be read
 * again. */
iop_time iop_feed_conclude(struct iop_feed *feed, iop_time time, iop_time last_read,
                           iop_time interval);

/* After each read and at the stop; the progress has the time that iop_feed_conclude last returned.
 * The caller commits. */
void iop_feed_report(struct iop_feed *feed, struct iop_progress progress);

void iop_feed_release(struct iop_feed *feed);

#endif
