/* The webhook and Alertmanager sinks are built on this. It holds the receiver's address, the
 * choice of alerts, and the backlog of those that wait to be posted.
 *
 * A status such as 400 may mean that one alert will never do, but Mattermost also gives it while
 * it cannot look its hook up. So a refused post is halved, an alert that is refused by itself
 * steps aside for the others, and it is given up only if it is refused again after another has
 * got through. */
#ifndef IOP_RUNTIME_HTTP_ALERT_SINK_H
#define IOP_RUNTIME_HTTP_ALERT_SINK_H

#include "runtime/alerts/choice.h"
#include "runtime/base/memory.h"
#include "runtime/http/client.h"
#include "runtime/plugin/contract.h"

/* How a sink posts its items, which the backlog only points to. */
struct iop_post_format {
    const char *sink, *path;
    size_t most; /* items in a post */
    void (*write)(void *sink, void *const *items, size_t count, struct iop_buffer *body);
    /* The item has left the backlog: delivered, or else given up. */
    void (*finish)(void *item);
};

/* Starts out zeroed. */
struct iop_alert_backlog {
    IOP_VECTOR(struct iop_waiting_alert) waiting;
    size_t most;    /* in a post, while the receiver refuses larger ones; otherwise 0 */
    uint64_t posts; /* so far, which numbers them from 1 */
    uint64_t last_delivered;
};

/* Changes with one id are delivered in their order. `id` must last as long as the item. */
void iop_backlog_add(struct iop_alert_backlog *backlog, const char *id, void *item);

/* Makes one post, if anything waits. */
enum iop_http_outcome iop_backlog_post(struct iop_alert_backlog *backlog, struct iop_http *http,
                                       const struct iop_post_format *format, void *sink);

/* Whether a refused alert is due for its last try, which says the more the sooner it comes. */
bool iop_backlog_has_last_try(const struct iop_alert_backlog *backlog);

/* Finishes what still waits. */
void iop_backlog_free(struct iop_alert_backlog *backlog, const struct iop_post_format *format);

/* The first member of the sink's own struct. */
struct iop_alert_sink {
    struct iop_http http;
    struct iop_alert_backlog backlog;
    unsigned severity;
    bool replayed;
    const struct iop_sink_host *host;
};

/* Fit to be the sink's callback. */
static inline int iop_alert_sink_open(void *self, const struct iop_sink_host *host,
                                      struct iop_sink_needs *needs, struct iop_error *err) {
    struct iop_alert_sink *alert_sink = self;
    alert_sink->host = host;
    *needs = (struct iop_sink_needs){ .types = IOP_BIT(IOP_ALERT) };
    return iop_http_open(&alert_sink->http, err);
}

static inline bool iop_alert_sink_must_wait(const struct iop_alert_sink *alert_sink) {
    return iop_http_must_wait(&alert_sink->http, alert_sink->host->is_ending);
}

/* What a commit returns while there is something left to send. */
static inline int iop_alert_sink_later(const struct iop_alert_sink *alert_sink,
                                       struct iop_error *err) {
    *err = alert_sink->http.trouble;
    return IOP_SINK_LATER;
}

#endif
