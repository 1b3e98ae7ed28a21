#include "tools/replay/traces.h"

struct iop_pipeline *iop_signature_pipeline(const struct iop_invocation *call, const char *stream,
                                            struct iop_output results) {
    return iop_pipeline_create(
        &(struct iop_pipeline_plan){ .processors = call->program->plugins.processors,
                                     .config = call->config,
                                     .needs = { IOP_SIGNATURE_TYPES, true },
                                     .results = results },
        stream);
}

static void take(void *context, const struct iop_record *record) {
    struct iop_traced *traced = context;
    if (traced->publishes) {
        if (!traced->publisher)
            traced->publisher = iop_trace_publisher_create(traced->stream);
        iop_trace_publisher_add(traced->publisher, record);
        return;
    }
    if (!traced->pipeline) {
        traced->kept.detail = true;
        traced->pipeline = iop_signature_pipeline(traced->call, traced->stream,
                                                  iop_result_buffer_input(&traced->kept));
    }
    struct iop_output input = iop_pipeline_input(traced->pipeline);
    input.take(input.context, record);
}

struct iop_output iop_traced_input(struct iop_traced *traced) {
    return (struct iop_output){ take, traced };
}

int iop_traced_finish(struct iop_traced *traced, const struct iop_output *results,
                      struct iop_error *err) {
    if (traced->publisher)
        return iop_trace_publisher_send(traced->publisher, traced->call->config, err);
    if (!traced->pipeline)
        return 0;
    struct iop_output input = iop_pipeline_input(traced->pipeline);
    if (!traced->has_ended)
        iop_emit(&input, IOP_END, NULL);
    traced->has_ended = true;
    if (*traced->kept.failure.text)
        return iop_fail(err, "%s", traced->kept.failure.text);
    return iop_result_buffer_read(&traced->kept, results, err);
}

void iop_traced_free(struct iop_traced *traced) {
    iop_trace_publisher_destroy(traced->publisher);
    iop_pipeline_destroy(traced->pipeline);
    iop_result_buffer_free(&traced->kept);
}
