#include "tools/replay/traces.h"

struct iop_replay_host *iop_signature_host(const struct iop_processor *const *processors,
                                           const struct iop_config *config, const char *stream,
                                           struct iop_output results) {
    struct iop_pipeline_plan plan = {
        processors, config, { IOP_SIGNATURE_TYPES, true }, .results = results
    };
    return iop_replay_host_create(&plan, stream, NULL);
}

static void take(void *context, const struct iop_record *record) {
    struct iop_traced *traced = context;
    if (traced->publishes) {
        if (!traced->publisher)
            traced->publisher = iop_trace_publisher_create(traced->stream);
        iop_trace_publisher_add(traced->publisher, record);
        return;
    }
    if (!traced->host) {
        traced->kept.detail = true;
        traced->host = iop_signature_host(traced->plan->processors, traced->plan->config,
                                          traced->stream, iop_result_buffer_input(&traced->kept));
    }
    struct iop_output input = iop_replay_host_input(traced->host);
    input.take(input.context, record);
}

struct iop_output iop_traced_input(struct iop_traced *traced) {
    return (struct iop_output){ take, traced };
}

int iop_traced_finish(struct iop_traced *traced, const struct iop_output *results,
                      struct iop_error *err) {
    if (traced->publisher)
        return iop_trace_publisher_send(traced->publisher, traced->plan->config, err);
    if (!traced->host)
        return 0;
    struct iop_output input = iop_replay_host_input(traced->host);
    if (!traced->has_ended)
        iop_emit(&input, IOP_END, NULL);
    traced->has_ended = true;
    if (*traced->kept.failure.text)
        return iop_fail(err, "%s", traced->kept.failure.text);
    return iop_result_buffer_read(&traced->kept, results, err);
}

void iop_traced_free(struct iop_traced *traced) {
    iop_trace_publisher_destroy(traced->publisher);
    iop_replay_host_destroy(traced->host);
    iop_result_buffer_free(&traced->kept);
}
