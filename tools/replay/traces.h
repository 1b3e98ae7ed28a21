/* The traced operations among a replay's input. They have no order in time, so they go to a
 * pipeline of their own as they are read, or to their own topic. */
#ifndef IOP_TOOLS_REPLAY_TRACES_H
#define IOP_TOOLS_REPLAY_TRACES_H

#include "runtime/plugin/pipeline.h"
#include "runtime/publish/trace_publisher.h"
#include "runtime/replay/result_buffer.h"
#include "tools/cli/command.h"

/* Set the first three, and leave the rest zero. */
struct iop_traced {
    const struct iop_invocation *call;
    const char *stream;
    bool publishes;
    struct iop_trace_publisher *publisher;
    struct iop_pipeline *pipeline;
    struct iop_result_buffer kept;
    bool has_ended; /* so that finishing again gives the same results again */
};

struct iop_output iop_traced_input(struct iop_traced *traced);

/* Publishes them, or gives their results. */
int iop_traced_finish(struct iop_traced *traced, const struct iop_output *results,
                      struct iop_error *err);
void iop_traced_free(struct iop_traced *traced);

struct iop_pipeline *iop_signature_pipeline(const struct iop_invocation *call, const char *stream,
                                            struct iop_output results);

#endif
