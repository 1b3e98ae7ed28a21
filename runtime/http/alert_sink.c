#include "runtime/http/alert_sink.h"

#include "runtime/base/map.h"

struct iop_waiting_alert {
    const char *id;
    void *item;
    uint64_t refused; /* the latest post that had it alone and was refused, or 0 */
    bool is_in_post;
};

void iop_backlog_add(struct iop_alert_backlog *backlog, const char *id, void *item) {
    *IOP_PUSH(backlog->waiting) = (struct iop_waiting_alert){ .id = id, .item = item };
}

static bool is_set_aside(const struct iop_alert_backlog *backlog,
                         const struct iop_waiting_alert *alert) {
    return alert->refused > backlog->last_delivered;
}

bool iop_backlog_has_last_try(const struct iop_alert_backlog *backlog) {
    IOP_EACH (alert, backlog->waiting)
        if (alert->refused && !is_set_aside(backlog, alert))
            return true;
    return false;
}

/* Marks those for the next post, and returns the first. When all are set aside, they take turns. */
static struct iop_waiting_alert *choose(struct iop_alert_backlog *backlog, size_t most) {
    struct iop_map held = { 0 };
    struct iop_waiting_alert *first = NULL, *longest_aside = NULL;
    size_t count = 0;
    IOP_EACH (alert, backlog->waiting) {
        alert->is_in_post = false;
        if (count == most || iop_map_get(&held, alert->id, strlen(alert->id)))
            continue;
        if (is_set_aside(backlog, alert)) {
            iop_map_put(&held, alert->id, strlen(alert->id), alert);
            if (!longest_aside || alert->refused < longest_aside->refused)
                longest_aside = alert;
            continue;
        }
        alert->is_in_post = true;
        first = count++ ? first : alert;
    }
    iop_map_free(&held);
    first = first ? first : longest_aside;
    if (first)
        first->is_in_post = true;
    return first;
}

static void finish_post(struct iop_alert_backlog *backlog, const struct iop_post_format *format) {
    size_t kept = 0;
    IOP_EACH (alert, backlog->waiting)
        if (alert->is_in_post)
            format->finish(alert->item);
        else
            backlog->waiting.item[kept++] = *alert;
    backlog->waiting.count = kept;
    backlog->most = kept ? backlog->most : 0;
}

static void take_refusal(struct iop_alert_backlog *backlog, struct iop_http *http,
                         const struct iop_post_format *format, struct iop_waiting_alert *first,
                         size_t count) {
    if (!is_set_aside(backlog, first))
        iop_http_shorten_pause(http); /* the next post differs */
    backlog->most = count / 2;
    if (count > 1)
        return;
    if (!first->refused || is_set_aside(backlog, first)) {
        first->refused = backlog->posts;
        return;
    }
    iop_log("%s: the alert %s is given up: %s", format->sink, first->id, http->trouble.text);
    *http->trouble.text = '\0';
    finish_post(backlog, format);
}

enum iop_http_outcome iop_backlog_post(struct iop_alert_backlog *backlog, struct iop_http *http,
                                       const struct iop_post_format *format, void *sink) {
    struct iop_waiting_alert *first = choose(backlog, backlog->most ? backlog->most : format->most);
    if (!first)
        return IOP_HTTP_DELIVERED;
    IOP_VECTOR(void *) items = { 0 };
    struct iop_buffer body = { 0 };
    IOP_EACH (alert, backlog->waiting)
        if (alert->is_in_post)
            *IOP_PUSH(items) = alert->item;
    format->write(sink, items.item, items.count, &body);
    enum iop_http_outcome outcome = iop_http_post(http, format->path, &body);
    backlog->posts++;
    if (outcome == IOP_HTTP_DELIVERED) {
        backlog->last_delivered = backlog->posts;
        finish_post(backlog, format);
    } else if (outcome == IOP_HTTP_BODY_REFUSED) {
        take_refusal(backlog, http, format, first, items.count);
    }
    iop_buffer_free(&body);
    free((void *)items.item);
    return outcome;
}

void iop_backlog_free(struct iop_alert_backlog *backlog, const struct iop_post_format *format) {
    IOP_EACH (alert, backlog->waiting)
        format->finish(alert->item);
    free(backlog->waiting.item);
}
