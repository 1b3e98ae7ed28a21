/* One live source of this node: its baselines, and what it reports after each read. */
#ifndef IOP_RUNTIME_LIVE_SOURCE_H
#define IOP_RUNTIME_LIVE_SOURCE_H

#include "runtime/live/audience.h"
#include "runtime/plugin/config.h"
#include "runtime/series/series.h"

/* What all sources of an agent share. */
struct iop_site {
    const struct iop_config *config;
    struct iop_names *names;
    const struct iop_name *node;
    const char *rename; /* "old=new,..." */
    iop_time interval;
    struct iop_audience audience;
};

struct iop_source {
    const struct iop_site *site;
    const struct iop_producer *producer;
    const struct iop_name *reporter;
    struct iop_series_set *series;
    struct iop_lanes lanes;
    iop_time last_read; /* the time of the baselines, or 0 */
    struct iop_trouble trouble;
};

void iop_source_init(struct iop_source *source, const struct iop_site *site,
                     const struct iop_producer *producer);
void iop_source_release(struct iop_source *source);

/* Reports the samples that end at `time`, and progress. Takes the text's memory. */
void iop_source_take(struct iop_source *source, struct iop_buffer *text, iop_time time);

/* Reports that it is down, and why. The baselines stay where they are. */
void iop_source_fail(struct iop_source *source, const char *reason);

void iop_source_leave(struct iop_source *source);

/* The wall clock has jumped by so much. */
void iop_source_shift(struct iop_source *source, iop_time jump);

void iop_source_persist(struct iop_source *source, struct iop_state *state);

#endif
