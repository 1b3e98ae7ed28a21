#include "runtime/agent/poller.h"

#include "runtime/base/calendar.h"

/* A source that backs off is read for at most a quarter of the time, but often enough that Lustre's
 * entries, which last ten minutes, do not expire unseen. */
enum { BACKOFF_FACTOR = 4 };
#define LONGEST_BACKOFF (5 * IOP_MINUTE)

enum { PAUSE_MILLISECONDS = 1 };

static const struct iop_collector_output *collector_output_of(const struct iop_poller *poller) {
    return &poller->source->agent->output;
}

static void report_overdue(const struct iop_poller *poller) {
    struct iop_error reason;
    char *path = iop_read_job_whereabouts(poller->read_job);
    iop_error_set(&reason, "%s: no answer within %s", path,
                  iop_duration_label(iop_seconds(poller->deadline)).text);
    free(path);
    if (iop_collector_output_has_room(collector_output_of(poller)))
        iop_source_fail(poller->source, reason.text);
}

/* Nobody knows when a late answer was true, so it is dropped. */
static void deadline_passed(uv_timer_t *timer) {
    struct iop_poller *poller = timer->data;
    poller->is_overdue = poller->is_dropped = true;
    poller->awaited = false;
    poller->next[0] = poller->next[1] = 0;
    report_overdue(poller);
    iop_read_job_interrupt(poller->read_job);
    poller->settled(poller->context);
}

static void await_chunk(struct iop_poller *poller) {
    uv_update_time(poller->timer.loop);
    uv_timer_start(&poller->timer, deadline_passed, iop_whole_milliseconds(poller->deadline), 0);
}

static void resume_when_ready(uv_timer_t *timer) {
    struct iop_poller *poller = timer->data;
    const struct iop_collector_output *output = collector_output_of(poller);
    if (output->keep_up && iop_collector_output_has_room(output) &&
        !output->keep_up(output->out.context)) {
        uv_timer_start(timer, resume_when_ready, PAUSE_MILLISECONDS, 0);
        return;
    }
    iop_read_job_resume(poller->read_job);
    await_chunk(poller);
}

/* Sets the source's interval, which its next progress tells. */
static void plan_next_read(struct iop_poller *poller) {
    struct iop_source *source = poller->source;
    iop_time took = iop_steady_clock() - poller->began, step = poller->interval;
    iop_time rest =
        source->producer->live.backs_off ? IOP_MIN(BACKOFF_FACTOR * took, LONGEST_BACKOFF) : 0;
    iop_time interval = IOP_MAX(step, iop_round_down(rest + step - 1, step));
    if (interval > step && source->interval <= step && interval >= IOP_SECOND)
        iop_log("%s took %s to read, so it is read less often until that changes",
                source->producer->plugin.name, iop_duration_label(iop_seconds(took)).text);
    source->interval = interval;
    poller->due = interval == source->agent->interval
                      ? 0
                      : iop_round_down(source->read.time, step) + interval;
}

static void start_reading(struct iop_poller *poller, iop_time time);

static void take_chunk(void *context, struct iop_chunk *chunk) {
    struct iop_poller *poller = context;
    uv_timer_stop(&poller->timer);
    poller->is_dropped |= !iop_collector_output_has_room(collector_output_of(poller));
    if (chunk->is_last)
        plan_next_read(poller);
    if (!poller->is_dropped)
        iop_source_take(poller->source, chunk);
    if (!chunk->is_last) {
        if (poller->is_dropped)
            iop_read_job_interrupt(poller->read_job);
        resume_when_ready(&poller->timer);
        return;
    }
    iop_time next = poller->next[0];
    poller->read_job = NULL;
    poller->is_overdue = poller->is_dropped = false;
    poller->next[0] =
        iop_collector_output_has_room(collector_output_of(poller)) ? poller->next[1] : 0;
    poller->next[1] = 0;
    if (next)
        start_reading(poller, next);
    poller->awaited = poller->read_job != NULL;
    poller->settled(poller->context);
}

static void start_reading(struct iop_poller *poller, iop_time time) {
    struct iop_plan plan;
    if (poller->is_overdue)
        report_overdue(poller);
    if (poller->read_job || !iop_collector_output_has_room(collector_output_of(poller)) ||
        iop_source_locate(poller->source, &(struct iop_error){ "" }) != 0)
        return;
    iop_source_plan(poller->source, time, &plan);
    poller->interval = IOP_MAX(plan.interval, poller->source->agent->interval);
    poller->deadline = plan.deadline > 0 ? plan.deadline : poller->source->agent->deadline;
    poller->began = iop_steady_clock();
    poller->read_job = iop_read_job_start(poller->timer.loop, &plan, take_chunk, poller);
    await_chunk(poller);
}

void iop_poller_start(struct iop_poller *poller, uv_loop_t *loop) {
    uv_timer_init(loop, &poller->timer);
    poller->timer.data = poller;
}

void iop_poller_close(struct iop_poller *poller) {
    if (poller->read_job)
        iop_read_job_abandon(poller->read_job);
    uv_close((uv_handle_t *)&poller->timer, NULL);
}

void iop_poller_tick(struct iop_poller *poller, iop_time time) {
    if (time >= poller->due)
        start_reading(poller, time);
}

void iop_poller_insist(struct iop_poller *poller, iop_time time) {
    if (poller->read_job && !poller->is_overdue)
        poller->next[poller->next[0] != 0] = time;
    start_reading(poller, time);
    poller->awaited = poller->read_job && !poller->is_overdue;
}

void iop_poller_shift(struct iop_poller *poller, iop_time jump) {
    iop_source_shift(poller->source, jump);
    poller->due += poller->due ? jump : 0;
    for (size_t i = 0; i < IOP_COUNT_OF(poller->next); i++)
        poller->next[i] += poller->next[i] ? jump : 0;
}
