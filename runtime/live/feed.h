/* What a live source of jobs passes on, as a job feed: only news, and how far that is complete.
 *
 * At each read the producer gives every run that is running, and those that have ended lately.
 * If the scheduler keeps books, from which more may yet be learnt, it also gives a progress: how
 * far they are complete, or that they are down and why. */
#ifndef IOP_RUNTIME_LIVE_FEED_H
#define IOP_RUNTIME_LIVE_FEED_H

#include "runtime/live/site.h"
#include "runtime/util/map.h"
#include "runtime/util/memory.h"

enum iop_books { IOP_NO_BOOKS, IOP_BOOKS_READ, IOP_BOOKS_DOWN };

/* Set `site` and `reporter`, and leave the rest zero. */
struct iop_feed {
    const struct iop_site *site;
    const struct iop_name *reporter;
    iop_time told;   /* every start and end up to here; 0 before the first good read */
    iop_time listed; /* the time of the last good read */
    bool has_gap;    /* runs may have come and gone between two reads, and the books are down */
    uint64_t reads;
    IOP_VECTOR(struct iop_open_run *) open;
    struct iop_map open_by_key;
    struct iop_map ends, earlier_ends; /* fingerprints, in this read and the one before */
    enum iop_books books;              /* in the read under way */
    iop_time books_until;
    struct iop_trouble trouble; /* with the books */
};

/* A job or a progress, from the read that began at `time`. */
void iop_feed_take(struct iop_feed *feed, const struct iop_record *record, iop_time time);

/* After a good read. Takes and returns the time up to which the books need not be read again. */
iop_time iop_feed_conclude(struct iop_feed *feed, iop_time time, iop_time last_read,
                           iop_time interval);

/* After each read and at the stop; the progress has the time that iop_feed_conclude last returned.
 * The caller commits. */
void iop_feed_report(struct iop_feed *feed, struct iop_progress progress);

void iop_feed_release(struct iop_feed *feed);

#endif
