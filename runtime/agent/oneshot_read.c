#include "runtime/agent/oneshot_read.h"

int iop_oneshot_read_open(struct iop_oneshot_read *oneshot_read, const struct iop_config *config,
                          struct iop_names *names, struct iop_output out, struct iop_error *err) {
    *oneshot_read = (struct iop_oneshot_read){ 0 };
    uv_loop_init(&oneshot_read->loop);
    uv_timer_init(&oneshot_read->loop, &oneshot_read->timer);
    if (iop_agent_settings_read(config, &oneshot_read->settings, err) != 0)
        return -1;
    return iop_agent_context_init(&oneshot_read->agent_context, config, &oneshot_read->settings,
                                  names, iop_unstored_output(out), err);
}

static void free_source(struct iop_source *source) {
    iop_source_release(source);
    free(source);
}

void iop_oneshot_read_close(struct iop_oneshot_read *oneshot_read) {
    IOP_EACH (poller, oneshot_read->pollers)
        iop_poller_close(*poller);
    uv_close((uv_handle_t *)&oneshot_read->timer, NULL);
    uv_run(&oneshot_read->loop, UV_RUN_DEFAULT);
    uv_loop_close(&oneshot_read->loop);
    IOP_EACH (poller, oneshot_read->pollers) {
        free_source((*poller)->source);
        free(*poller);
    }
    free(oneshot_read->pollers.item);
    iop_node_names_destroy(oneshot_read->agent_context.nodes);
}

static bool is_waiting(const struct iop_oneshot_read *oneshot_read) {
    IOP_EACH (poller, oneshot_read->pollers)
        if ((*poller)->awaited)
            return true;
    return false;
}

static void stop_if_done(void *oneshot_read) {
    if (!is_waiting(oneshot_read))
        uv_stop(&((struct iop_oneshot_read *)oneshot_read)->loop);
}

int iop_oneshot_read_add(struct iop_oneshot_read *oneshot_read, const struct iop_producer *producer,
                         struct iop_error *err) {
    struct iop_source *source = iop_alloc(sizeof *source);
    iop_source_init(source, &oneshot_read->agent_context, producer);
    source->is_found =
        producer->live.locate(source->planner, oneshot_read->agent_context.root, err) == 0;
    if (!source->is_found) {
        free_source(source);
        return -1;
    }
    struct iop_poller *poller = *IOP_PUSH(oneshot_read->pollers) = iop_alloc(sizeof *poller);
    *poller = (struct iop_poller){ source, stop_if_done, .context = oneshot_read };
    iop_poller_start(poller, &oneshot_read->loop);
    return 0;
}

static void give_up(uv_timer_t *timer) {
    uv_stop(timer->loop);
}

void iop_oneshot_read_take(struct iop_oneshot_read *oneshot_read, iop_time time,
                           iop_time patience) {
    IOP_EACH (poller, oneshot_read->pollers)
        iop_poller_insist(*poller, time);
    uv_update_time(&oneshot_read->loop);
    uv_timer_start(&oneshot_read->timer, give_up, iop_whole_milliseconds(patience), 0);
    if (is_waiting(oneshot_read))
        uv_run(&oneshot_read->loop, UV_RUN_DEFAULT);
    uv_timer_stop(&oneshot_read->timer);
}
