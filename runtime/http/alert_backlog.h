/* The alerts that wait for one receiver, and what to do when it refuses a post. A status such as
 * 400 may mean that one alert will never do, but Mattermost also gives it while it cannot look its
 * hook up. So a refused post is halved, an alert that is refused by itself steps aside for the
 * others, and it is given up only if it is refused again after another has got through. */
#ifndef IOP_RUNTIME_HTTP_ALERT_BACKLOG_H
#define IOP_RUNTIME_HTTP_ALERT_BACKLOG_H

#include "runtime/base/memory.h"
#include "runtime/http/client.h"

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

#endif
