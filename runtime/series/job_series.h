/* Turns the readings of series that are keyed by job id, such as Lustre's job_stats, into samples.
 * These come and go, so each listing of a node and file system is compared with the last. */
#ifndef IOP_RUNTIME_SERIES_JOB_SERIES_H
#define IOP_RUNTIME_SERIES_JOB_SERIES_H

#include "runtime/series/baseline_table.h"
#include "runtime/series/series.h"
#include "runtime/series/target_balance.h"

struct iop_listing {
    struct iop_baseline_table entries;
    iop_time time;   /* of the last whole listing, or IOP_NO_TIME */
    iop_time latest; /* of any entry or listing */
    struct iop_balance balance;
    bool has_total;    /* the last listing came with one */
    bool awaits_entry; /* the last listing lacked one that cannot have expired */
};

/* Takes an entry or the end of a listing. The sample comes with its names, its job and t1. Adds to
 * `due` what it finds of other entries. */
enum iop_step iop_listing_step(struct iop_listing *listing, const struct iop_reading *reading,
                               struct iop_entry_journal journal, struct iop_sample *sample,
                               struct iop_deferred_list *due);

/* The target has gone, with what was done on it since the last listing. Tells that to the jobs that
 * were busy in the `span` before it. `gone` has the names, the interval and t1. */
void iop_listing_abandon(struct iop_listing *listing, const struct iop_sample *gone, iop_time span,
                         struct iop_deferred_list *due);

/* As if there had been an empty listing at `time`, or with IOP_NO_TIME none at all. */
void iop_listing_clear(struct iop_listing *listing, iop_time time,
                       struct iop_entry_journal journal);

/* As iop_series_earliest. */
iop_time iop_listing_earliest(const struct iop_listing *listing, iop_time from, iop_time to);

void iop_listing_shift(struct iop_listing *listing, iop_time jump);

/* Saves and loads what a listing has beyond its times and sums: its entries, and the samples that
 * wait for a total. An agent keeps entries in a journal instead, and can do without the rest. A
 * replay that goes on from another must have it all, to give exactly the same samples. */

void iop_listing_persist_rest(struct iop_listing *listing, struct iop_state *state);

/* A loaded sample's `job` belongs to the caller. */
void iop_sample_persist(struct iop_sample *sample, struct iop_state *state);

#endif
