#include "runtime/host/replay_host.h"

#include "runtime/host/record_channel.h"

struct iop_replay_host {
    struct iop_pipeline *pipeline;
    const struct iop_error *failure;
    struct iop_output bridge;         /* zero until the pipeline is split */
    struct iop_channel *front, *rear; /* NULL while no threads run */
};

struct iop_replay_host *iop_replay_host_create(const struct iop_pipeline_plan *plan,
                                               const char *stream,
                                               const struct iop_error *failure) {
    struct iop_replay_host *host = iop_alloc(sizeof *host);
    host->pipeline = iop_pipeline_create(plan, stream);
    host->failure = failure;
    return host;
}

void iop_replay_host_destroy(struct iop_replay_host *host) {
    if (!host)
        return;
    iop_replay_host_stop_threads(host);
    iop_pipeline_destroy(host->pipeline);
    free(host);
}

static void cross_bridge(void *context, const struct iop_record *record) {
    const struct iop_output *bridge = context;
    bridge->take(bridge->context, record);
}

void iop_replay_host_start_threads(struct iop_replay_host *host) {
    if (!host->bridge.take)
        iop_pipeline_split(host->pipeline, (struct iop_output){ cross_bridge, &host->bridge });
    host->rear = iop_channel_start(iop_pipeline_rear(host->pipeline), host->failure);
    host->bridge = iop_channel_input(host->rear);
    host->front =
        iop_channel_start(iop_pipeline_input(host->pipeline), iop_channel_failure(host->rear));
}

void iop_replay_host_stop_threads(struct iop_replay_host *host) {
    if (!host->front)
        return;
    iop_channel_finish(host->front);
    iop_channel_finish(host->rear);
    host->front = host->rear = NULL;
}

struct iop_output iop_replay_host_input(struct iop_replay_host *host) {
    return host->front ? iop_channel_input(host->front) : iop_pipeline_input(host->pipeline);
}

const struct iop_error *iop_replay_host_failure(const struct iop_replay_host *host) {
    return host->front ? iop_channel_failure(host->front) : host->failure;
}

struct iop_pipeline *iop_replay_host_pipeline(struct iop_replay_host *host) {
    return host->pipeline;
}
