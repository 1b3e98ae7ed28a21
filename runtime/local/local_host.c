#include "runtime/local/local_host.h"

#include "runtime/agent/collector.h"
#include "runtime/base/calendar.h"
#include "runtime/plugin/pipeline.h"
#include "runtime/system/thread.h"

struct iop_local_host {
    const struct iop_plugins *plugins;
    const struct iop_config *config;
    struct iop_output observer;
    IOP_VECTOR(struct iop_pipeline *) pipelines;
    pthread_mutex_t lock;
    struct iop_names *names;
    struct iop_collector *collector; /* NULL unless it collects */
    pthread_t thread;
};

struct iop_local_host *iop_local_host_create(const struct iop_plugins *plugins,
                                             const struct iop_config *config,
                                             struct iop_output observer) {
    struct iop_local_host *host = iop_alloc(sizeof *host);
    *host = (struct iop_local_host){ plugins, config, observer, .names = iop_names_create() };
    pthread_mutex_init(&host->lock, NULL);
    return host;
}

void iop_local_host_destroy(struct iop_local_host *host) {
    if (!host)
        return;
    if (host->collector)
        pthread_join(host->thread, NULL);
    iop_collector_destroy(host->collector);
    IOP_EACH (pipeline, host->pipelines)
        iop_pipeline_destroy(*pipeline);
    free(host->pipelines.item);
    iop_names_destroy(host->names);
    pthread_mutex_destroy(&host->lock);
    free(host);
}

void iop_local_host_add_pipeline(struct iop_local_host *host, uint64_t types,
                                 struct iop_output results) {
    struct iop_pipeline_plan plan = { host->plugins->processors, host->config, .needs.types = types,
                                      .results = results };
    *IOP_PUSH(host->pipelines) = iop_pipeline_create(&plan, NULL);
}

static void take(void *context, const struct iop_record *record) {
    struct iop_local_host *host = context;
    iop_local_host_lock(host);
    host->observer.take(host->observer.context, record);
    IOP_EACH (pipeline, host->pipelines) {
        struct iop_output input = iop_pipeline_input(*pipeline);
        iop_pipeline_locate(*pipeline, 0, iop_wall_clock());
        input.take(input.context, record);
    }
    iop_local_host_unlock(host);
}

struct iop_output iop_local_host_input(struct iop_local_host *host) {
    return (struct iop_output){ take, host };
}

static void *collect(void *collector) {
    iop_collector_run(collector);
    return NULL;
}

int iop_local_host_collect(struct iop_local_host *host, struct iop_error *err) {
    host->collector = iop_collector_create(host->config, host->plugins->producers, host->names,
                                           iop_unstored_output(iop_local_host_input(host)), err);
    if (!host->collector)
        return -1;
    host->thread = iop_thread_start(collect, host->collector);
    return 0;
}

void iop_local_host_lock(struct iop_local_host *host) {
    pthread_mutex_lock(&host->lock);
}

void iop_local_host_unlock(struct iop_local_host *host) {
    pthread_mutex_unlock(&host->lock);
}
