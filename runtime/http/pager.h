/* What the sinks that tell people of alerts share: a receiver, and the choice of alerts. */
#ifndef IOP_RUNTIME_HTTP_PAGER_H
#define IOP_RUNTIME_HTTP_PAGER_H

#include "runtime/alerts/words.h"
#include "runtime/http/backlog.h"
#include "runtime/plugin/plugin.h"

/* The first member of the sink's own struct. */
struct iop_pager {
    struct iop_http http;
    struct iop_backlog backlog;
    unsigned severity;
    bool replayed;
    const struct iop_sink_host *host;
};

/* clang-format off */
#define IOP_PAGER_OPTIONS(least)                                                               \
    { IOP_OPTION(iop_pager, severity, CHOICE), .choices = iop_severities,                      \
      .fallback = (least), .help = "Only alerts of this severity, or worse." },                \
    { IOP_OPTION(iop_pager, replayed, FLAG), .help = "Also send the alerts of replays." }
/* clang-format on */

/* Fit to be the sink's callback. */
static inline int iop_pager_open(void *self, const struct iop_sink_host *host,
                                 struct iop_sink_needs *needs, struct iop_error *err) {
    struct iop_pager *pager = self;
    pager->host = host;
    *needs = (struct iop_sink_needs){ .types = IOP_BIT(IOP_ALERT) };
    return iop_http_open(&pager->http, err);
}

static inline bool iop_pager_wants(const struct iop_pager *pager, const struct iop_alert *alert) {
    return (pager->replayed || !alert->replayed) && iop_severity_rank(alert) >= pager->severity;
}

static inline bool iop_pager_must_wait(const struct iop_pager *pager) {
    return iop_http_must_wait(&pager->http, pager->host->is_ending);
}

/* What a commit returns while there is something left to send. */
static inline int iop_pager_later(const struct iop_pager *pager, struct iop_error *err) {
    *err = pager->http.trouble;
    return IOP_SINK_LATER;
}

#endif
