/* Saves and loads what a listing has beyond its times and sums: its entries, and the samples that
 * wait for a total. An agent keeps entries in a journal instead, and can do without the rest. A
 * replay that goes on from another must have it all, to give exactly the same samples. */
#ifndef IOP_RUNTIME_SERIES_JOB_SERIES_STATE_H
#define IOP_RUNTIME_SERIES_JOB_SERIES_STATE_H

#include "runtime/series/job_series.h"

void iop_listing_persist_rest(struct iop_listing *listing, struct iop_state *state);

/* A loaded sample's `job` belongs to the caller. */
void iop_sample_persist(struct iop_sample *sample, struct iop_state *state);

#endif
