/* The options by which a sink that tells people of alerts chooses among them. */
#ifndef IOP_RUNTIME_ALERTS_CHOICE_H
#define IOP_RUNTIME_ALERTS_CHOICE_H

#include "runtime/alerts/severity.h"

/* For a struct with the members `severity` and `replayed`. */
/* clang-format off */
#define IOP_ALERT_CHOICE_OPTIONS(owner, least)                                             \
    { IOP_OPTION(owner, severity, CHOICE), .choices = iop_severities, .fallback = (least), \
      .help = "Only alerts of this severity, or worse." },                                 \
    { IOP_OPTION(owner, replayed, FLAG), .help = "Also send the alerts of replays." }
/* clang-format on */

static inline bool iop_alert_is_chosen(const struct iop_alert *alert, unsigned severity,
                                       bool replayed) {
    return (replayed || !alert->replayed) && iop_severity_rank(alert) >= severity;
}

#endif
