#include "runtime/live/readout.h"

static void keep_nothing(void *context) {
    (void)context;
}

int iop_readout_open(struct iop_readout *readout, const struct iop_config *config,
                     struct iop_names *names, struct iop_output out, struct iop_error *err) {
    *readout = (struct iop_readout){ 0 };
    uv_loop_init(&readout->loop);
    uv_timer_init(&readout->loop, &readout->timer);
    if (iop_agent_settings_read(config, &readout->settings, err) != 0)
        return -1;
    return iop_site_init(&readout->site, config, &readout->settings, names,
                         (struct iop_audience){ out, .commit = keep_nothing }, err);
}

static void free_source(struct iop_source *source) {
    iop_source_release(source);
    free(source);
}

void iop_readout_close(struct iop_readout *readout) {
    IOP_EACH (poller, readout->pollers)
        iop_poller_close(*poller);
    uv_close((uv_handle_t *)&readout->timer, NULL);
    uv_run(&readout->loop, UV_RUN_DEFAULT);
    uv_loop_close(&readout->loop);
    IOP_EACH (poller, readout->pollers) {
        free_source((*poller)->source);
        free(*poller);
    }
    free(readout->pollers.item);
    iop_node_names_destroy(readout->site.nodes);
}

static bool is_waiting(const struct iop_readout *readout) {
    IOP_EACH (poller, readout->pollers)
        if ((*poller)->awaited)
            return true;
    return false;
}

static void stop_if_done(void *readout) {
    if (!is_waiting(readout))
        uv_stop(&((struct iop_readout *)readout)->loop);
}

int iop_readout_add(struct iop_readout *readout, const struct iop_producer *producer,
                    struct iop_error *err) {
    struct iop_source *source = iop_alloc(sizeof *source);
    iop_source_init(source, &readout->site, producer);
    source->is_found = producer->live.locate(source->planner, readout->site.root, err) == 0;
    if (!source->is_found) {
        free_source(source);
        return -1;
    }
    struct iop_poller *poller = *IOP_PUSH(readout->pollers) = iop_alloc(sizeof *poller);
    *poller = (struct iop_poller){ source, stop_if_done, .context = readout };
    iop_poller_start(poller, &readout->loop);
    return 0;
}

static void give_up(uv_timer_t *timer) {
    uv_stop(timer->loop);
}

void iop_readout_take(struct iop_readout *readout, iop_time time, iop_time patience) {
    IOP_EACH (poller, readout->pollers)
        iop_poller_insist(*poller, time);
    uv_update_time(&readout->loop);
    uv_timer_start(&readout->timer, give_up, iop_whole_milliseconds(patience), 0);
    if (is_waiting(readout))
        uv_run(&readout->loop, UV_RUN_DEFAULT);
    uv_timer_stop(&readout->timer);
}
