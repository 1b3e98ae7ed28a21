/* Posts each change of an alert. Those that come too close together share one post. */
#include "runtime/http/pager.h"
#include "runtime/util/calendar.h"
#include "sinks/webhook/message.h"

enum { MOST_IN_A_POST = 200 };

struct webhook {
    struct iop_pager pager;
    iop_time interval;
    IOP_VECTOR(struct iop_notice) queue;
    size_t sent; /* of the queue */
    size_t most; /* in a post, while the receiver refuses larger ones; otherwise 0 */
    iop_time last_post;
};

static const struct iop_option options[] = {
    IOP_HTTP_OPTIONS("Where to post"),
    IOP_PAGER_OPTIONS("warning"),
    { IOP_OPTION(webhook, interval, DURATION), .fallback = "10s",
      .help = "The least time between two posts. What comes meanwhile goes in one digest." },
    { 0 },
};

static int write_alert(void *instance, const struct iop_record *record, struct iop_error *err) {
    struct webhook *self = instance;
    (void)err;
    if (iop_pager_wants(&self->pager, record->alert))
        *IOP_PUSH(self->queue) = iop_notice_of(record->alert);
    return self->queue.count >= MOST_IN_A_POST ? IOP_SINK_FULL : 0;
}

static bool is_too_soon(const struct webhook *self) {
    iop_time interval =
        self->pager.host->is_ending ? IOP_MIN(self->interval, IOP_SECOND) : self->interval;
    return self->last_post && iop_steady_clock() - self->last_post < interval;
}

/* A digest that is refused is halved, until the one alert that will never do is found. */
static void post_next(struct webhook *self) {
    struct iop_http *http = &self->pager.http;
    struct iop_notice *first = &self->queue.item[self->sent];
    struct iop_buffer body = { 0 };
    size_t count =
        IOP_MIN(self->queue.count - self->sent, self->most ? self->most : MOST_IN_A_POST);
    iop_webhook_message(&body, first, count);
    enum iop_http_outcome outcome = iop_http_post(http, "", &body);
    iop_buffer_free(&body);
    if (outcome == IOP_HTTP_DELIVERED) {
        self->sent += count;
        self->last_post = http->last_try;
    } else if (outcome == IOP_HTTP_BODY_REFUSED && count > 1) {
        self->most = count / 2;
    } else if (outcome == IOP_HTTP_BODY_REFUSED) {
        iop_say("webhook: the alert %s is given up: %s", first->id, http->trouble.text);
        self->sent++;
        self->most = 0;
    }
    if (outcome == IOP_HTTP_BODY_REFUSED)
        *http->trouble.text = '\0';
}

static void empty_queue(struct webhook *self) {
    IOP_EACH (notice, self->queue)
        iop_notice_free(notice);
    self->queue.count = self->sent = self->most = 0;
}

static int commit(void *instance, const struct iop_position *positions, size_t count,
                  struct iop_error *err) {
    struct webhook *self = instance;
    (void)positions;
    (void)count;
    if (self->queue.count > 0 && !is_too_soon(self) && !iop_pager_must_wait(&self->pager))
        post_next(self);
    if (self->sent < self->queue.count)
        return iop_pager_later(&self->pager, err);
    empty_queue(self);
    return 0;
}

static void release(void *instance) {
    struct webhook *self = instance;
    empty_queue(self);
    free(self->queue.item);
    iop_http_close(&self->pager.http);
}

const struct iop_sink iop_sink_webhook = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "webhook",
                .summary = "Posts alerts to Slack, or to anything that takes its JSON.",
                .options = options,
                .size = sizeof(struct webhook),
                .release = release },
    .destination = "url",
    .takes_alerts = true,
    .open = iop_pager_open,
    .write = write_alert,
    .commit = commit,
};
