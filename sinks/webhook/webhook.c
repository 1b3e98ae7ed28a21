/* Posts each change of an alert. Those that come too close together share one post. */
#include "runtime/base/calendar.h"
#include "runtime/http/alert_sink.h"
#include "sinks/webhook/message.h"

enum { MOST_IN_A_POST = 200 };

struct webhook {
    struct iop_alert_sink alert_sink;
    iop_time interval;
    iop_time last_post;
};

static const struct iop_option options[] = {
    IOP_HTTP_OPTIONS("Where to post", iop_http_check_url, true),
    IOP_ALERT_CHOICE_OPTIONS(iop_alert_sink, "warning"),
    { IOP_OPTION(webhook, interval, DURATION), .fallback = "10s",
      .help = "The shortest time between two posts. Up to 200 alerts that come meanwhile share one "
              "post." },
    { 0 },
};

static void write_post(void *instance, void *const *items, size_t count, struct iop_buffer *body) {
    struct iop_notice notices[MOST_IN_A_POST];
    (void)instance;
    for (size_t i = 0; i < count; i++)
        notices[i] = *(struct iop_notice *)items[i];
    iop_webhook_message(body, notices, count);
}

static void finish_notice(void *notice) {
    iop_notice_free(notice);
    free(notice);
}

static const struct iop_post_format format = { "webhook", "", MOST_IN_A_POST, write_post,
                                               finish_notice };

static int write_alert(void *instance, const struct iop_record *record, struct iop_error *err) {
    struct iop_alert_sink *alert_sink = instance;
    (void)err;
    if (iop_alert_is_chosen(record->alert, alert_sink->severity, alert_sink->replayed)) {
        struct iop_notice *notice = iop_alloc(sizeof *notice);
        *notice = iop_notice_of(record->alert);
        iop_backlog_add(&alert_sink->backlog, notice->id, notice);
    }
    return alert_sink->backlog.waiting.count >= MOST_IN_A_POST ? IOP_SINK_FULL : 0;
}

static bool is_too_soon(const struct webhook *self) {
    iop_time interval =
        self->alert_sink.host->is_ending ? IOP_MIN(self->interval, IOP_SECOND) : self->interval;
    return self->last_post && iop_steady_clock() - self->last_post < interval &&
           !iop_backlog_has_last_try(&self->alert_sink.backlog);
}

static int commit(void *instance, const struct iop_position *positions, size_t count,
                  struct iop_error *err) {
    struct webhook *self = instance;
    struct iop_alert_sink *alert_sink = &self->alert_sink;
    (void)positions;
    (void)count;
    if (alert_sink->backlog.waiting.count > 0 && !is_too_soon(self) &&
        !iop_alert_sink_must_wait(alert_sink) &&
        iop_backlog_post(&alert_sink->backlog, &alert_sink->http, &format, self) ==
            IOP_HTTP_DELIVERED)
        self->last_post = alert_sink->http.last_try;
    return alert_sink->backlog.waiting.count > 0 ? iop_alert_sink_later(alert_sink, err) : 0;
}

static void release(void *instance) {
    struct iop_alert_sink *alert_sink = instance;
    iop_backlog_free(&alert_sink->backlog, &format);
    iop_http_close(&alert_sink->http);
}

const struct iop_sink iop_sink_webhook = {
    .plugin = { .name = "webhook",
                .summary = "Posts alerts to Slack, or to anything that takes its JSON.",
                .options = options,
                .size = sizeof(struct webhook),
                .release = release },
    .destination = "url",
    .input = IOP_SINK_ALERTS,
    .keeps_time = true,
    .open = iop_alert_sink_open,
    .write = write_alert,
    .commit = commit,
};
