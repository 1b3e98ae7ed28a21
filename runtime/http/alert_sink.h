/* What the sinks that tell people of alerts share: a receiver, and the choice of alerts. */
#ifndef IOP_RUNTIME_HTTP_ALERT_SINK_H
#define IOP_RUNTIME_HTTP_ALERT_SINK_H

#include "runtime/alerts/severity.h"
#include "runtime/http/alert_backlog.h"
#include "runtime/plugin/contract.h"

/* The first member of the sink's own struct. */
struct iop_alert_sink {
    struct iop_http http;
    struct iop_alert_backlog backlog;
    unsigned severity;
    bool replayed;
    const struct iop_sink_host *host;
};

/* clang-format off */
#define IOP_ALERT_SINK_OPTIONS(least)                                                               \
    { IOP_OPTION(iop_alert_sink, severity, CHOICE), .choices = iop_severities,                      \
      .fallback = (least), .help = "Only alerts of this severity, or worse." },                \
    { IOP_OPTION(iop_alert_sink, replayed, FLAG), .help = "Also send the alerts of replays." }
/* clang-format on */

/* Fit to be the sink's callback. */
static inline int iop_alert_sink_open(void *self, const struct iop_sink_host *host,
                                      struct iop_sink_needs *needs, struct iop_error *err) {
    struct iop_alert_sink *alert_sink = self;
    alert_sink->host = host;
    *needs = (struct iop_sink_needs){ .types = IOP_BIT(IOP_ALERT) };
    return iop_http_open(&alert_sink->http, err);
}

static inline bool iop_alert_sink_wants(const struct iop_alert_sink *alert_sink,
                                        const struct iop_alert *alert) {
    return (alert_sink->replayed || !alert->replayed) &&
           iop_severity_rank(alert) >= alert_sink->severity;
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
