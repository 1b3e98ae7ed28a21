#include "runtime/host/replay_host.h"

#include "runtime/host/record_channel.h"

struct iop_replay_host {
    struct iop_pipeline *pipeline;
    const struct iop_error *failure;
    struct iop_channel *channel; /* NULL while no thread runs */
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
    iop_replay_host_stop_thread(host);
    iop_pipeline_destroy(host->pipeline);
    free(host);
}

void iop_replay_host_start_thread(struct iop_replay_host *host) {
    host->channel = iop_channel_start(iop_pipeline_input(host->pipeline), host->failure);
}

void iop_replay_host_stop_thread(struct iop_replay_host *host) {
    if (host->channel)
        iop_channel_finish(host->channel);
    host->channel = NULL;
}

struct iop_output iop_replay_host_input(struct iop_replay_host *host) {
    return host->channel ? iop_channel_input(host->channel) : iop_pipeline_input(host->pipeline);
}

const struct iop_error *iop_replay_host_failure(const struct iop_replay_host *host) {
    return host->channel ? iop_channel_failure(host->channel) : host->failure;
}

struct iop_pipeline *iop_replay_host_pipeline(struct iop_replay_host *host) {
    return host->pipeline;
}
