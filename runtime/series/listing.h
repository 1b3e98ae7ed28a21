/* The series of one node and file system that are keyed by job id, and come and go. */
#ifndef IOP_RUNTIME_SERIES_LISTING_H
#define IOP_RUNTIME_SERIES_LISTING_H

#include "runtime/series/entries.h"
#include "runtime/series/series.h"

struct iop_listing {
    struct iop_entries entries;
    iop_time time;            /* of the last whole listing, or IOP_NO_TIME */
    iop_time latest;          /* of any entry or listing */
    struct iop_counters told; /* what entries have given that the total has not yet shown */
};

/* Takes an entry or the end of a listing. Sets the sample's t0, counters, sizes and reset. */
enum iop_step iop_listing_step(struct iop_listing *listing, const struct iop_reading *reading,
                               struct iop_entry_journal journal, struct iop_sample *sample);

/* Leaves of the total's increase what no entry has given. */
void iop_listing_deduct(struct iop_listing *listing, struct iop_sample *total);

/* As if there had been an empty listing at `time`, or with IOP_NO_TIME none at all. */
void iop_listing_clear(struct iop_listing *listing, iop_time time,
                       struct iop_entry_journal journal);

/* As iop_series_earliest. */
iop_time iop_listing_earliest(const struct iop_listing *listing, iop_time from, iop_time to);

void iop_listing_shift(struct iop_listing *listing, iop_time jump);

#endif
