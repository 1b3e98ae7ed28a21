/* A pipeline is the processors of one stream, wired together: each sees the input, and what
 * those before it give. The same code runs under three hosts: a partition of the input
 * (runtime/processing), the local host (runtime/local) and the replay host (runtime/host). */
#ifndef IOP_RUNTIME_PLUGIN_PIPELINE_H
#define IOP_RUNTIME_PLUGIN_PIPELINE_H

#include "runtime/plugin/contract.h"

struct iop_pipeline_plan {
    const struct iop_processor *const *processors;
    const struct iop_config *config;
    struct iop_sink_needs needs; /* processors that add nothing to these do not run */
    struct iop_output results;
    int32_t partition;
};

struct iop_pipeline;

/* `stream` names a replay, and is NULL for live input. */
struct iop_pipeline *iop_pipeline_create(const struct iop_pipeline_plan *plan, const char *stream);
void iop_pipeline_destroy(struct iop_pipeline *pipeline);

const char *iop_pipeline_stream(const struct iop_pipeline *pipeline);

/* Takes samples, jobs, progress, and an end last of all. */
struct iop_output iop_pipeline_input(struct iop_pipeline *pipeline);

/* Splits it before the first processor that is `on_second_thread`, after any load of its state.
 * What the front passes on then goes to `bridge`, which must bring it to the rear in order. All
 * results come from there. */
void iop_pipeline_split(struct iop_pipeline *pipeline, struct iop_output bridge);
struct iop_output iop_pipeline_rear(struct iop_pipeline *pipeline);

/* Says where the records that follow stand in the log, and when they got there. */
void iop_pipeline_locate(struct iop_pipeline *pipeline, uint64_t position, iop_time arrival);

void iop_pipeline_prefetch(const struct iop_pipeline *pipeline, struct iop_upcoming *upcoming,
                           size_t count);

/* Saves the processors, or loads them into a new pipeline. */
void iop_pipeline_persist(struct iop_pipeline *pipeline, struct iop_state *state);

#endif
