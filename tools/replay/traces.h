/* The traced operations among a replay's input have no order in time. So they go to processors
 * of their own as they are read, or else to their own topic. */
#ifndef IOP_TOOLS_REPLAY_TRACES_H
#define IOP_TOOLS_REPLAY_TRACES_H

#include "runtime/host/replay_host.h"
#include "runtime/publish/trace_publisher.h"
#include "runtime/replay/result_buffer.h"

/* Set the first three, and leave the rest zero. */
struct iop_traced {
    const struct iop_pipeline_plan *plan; /* the replay's, for its processors and settings */
    const char *stream;
    bool publishes;
    struct iop_trace_publisher *publisher;
    struct iop_replay_host *host;
    struct iop_result_buffer kept;
    bool has_ended; /* so that finishing again gives the same results again */
};

struct iop_output iop_traced_input(struct iop_traced *traced);

/* Publishes them, or gives their results. */
int iop_traced_finish(struct iop_traced *traced, const struct iop_output *results,
                      struct iop_error *err);
void iop_traced_free(struct iop_traced *traced);

/* Runs only the processors that make signatures. */
struct iop_replay_host *iop_signature_host(const struct iop_processor *const *processors,
                                           const struct iop_config *config, const char *stream,
                                           struct iop_output results);

#endif
