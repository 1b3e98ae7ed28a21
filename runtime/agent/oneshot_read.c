#include "runtime/agent/oneshot_read.h"

int iop_oneshot_read_open(struct iop_oneshot_read *oneshot, const struct iop_config *config,
                          struct iop_names *names, struct iop_output out, struct iop_error *err) {
    *oneshot = (struct iop_oneshot_read){ 0 };
    uv_loop_init(&oneshot->loop);
    uv_timer_init(&oneshot->loop, &oneshot->timer);
    if (iop_agent_settings_read(config, &oneshot->settings, err) != 0)
        return -1;
    return iop_agent_context_init(&oneshot->agent, config, &oneshot->settings, names,
                                  iop_unstored_output(out), err);
}

static void free_source(struct iop_source *source) {
    iop_source_release(source);
    free(source);
}

void iop_oneshot_read_close(struct iop_oneshot_read *oneshot) {
    IOP_EACH (poller, oneshot->pollers)
        iop_poller_close(*poller);
    uv_close((uv_handle_t *)&oneshot->timer, NULL);
    uv_run(&oneshot->loop, UV_RUN_DEFAULT);
    uv_loop_close(&oneshot->loop);
    IOP_EACH (poller, oneshot->pollers) {
        free_source((*poller)->source);
        free(*poller);
    }
    free(oneshot->pollers.item);
    iop_node_names_destroy(oneshot->agent.nodes);
}

static bool is_waiting(const struct iop_oneshot_read *oneshot) {
    IOP_EACH (poller, oneshot->pollers)
        if ((*poller)->awaited)
            return true;
    return false;
}

static void stop_if_done(void *oneshot) {
    if (!is_waiting(oneshot))
        uv_stop(&((struct iop_oneshot_read *)oneshot)->loop);
}

int iop_oneshot_read_add(struct iop_oneshot_read *oneshot, const struct iop_producer *producer,
                         struct iop_error *err) {
    struct iop_source *source = iop_alloc(sizeof *source);
    iop_source_init(source, &oneshot->agent, producer);
    source->is_found = producer->live.locate(source->planner, oneshot->agent.root, err) == 0;
    if (!source->is_found) {
        free_source(source);
        return -1;
    }
    struct iop_poller *poller = *IOP_PUSH(oneshot->pollers) = iop_alloc(sizeof *poller);
    *poller = (struct iop_poller){ source, stop_if_done, .context = oneshot };
    iop_poller_start(poller, &oneshot->loop);
    return 0;
}

static void give_up(uv_timer_t *timer) {
    uv_stop(timer->loop);
}

void iop_oneshot_read_take(struct iop_oneshot_read *oneshot, iop_time time, iop_time patience) {
    IOP_EACH (poller, oneshot->pollers)
        iop_poller_insist(*poller, time);
    uv_update_time(&oneshot->loop);
    uv_timer_start(&oneshot->timer, give_up, iop_whole_milliseconds(patience), 0);
    if (is_waiting(oneshot))
        uv_run(&oneshot->loop, UV_RUN_DEFAULT);
    uv_timer_stop(&oneshot->timer);
}
