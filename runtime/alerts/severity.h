/* The states and severities of alerts, for those who read them. */
#ifndef IOP_RUNTIME_ALERTS_SEVERITY_H
#define IOP_RUNTIME_ALERTS_SEVERITY_H

#include "runtime/alerts/rules.h"

#include <string.h>

/* An index into iop_severities. An unknown word counts as the mildest. */
static inline unsigned iop_severity_rank(const struct iop_alert *alert) {
    for (unsigned rank = 0; alert->severity && iop_severities[rank]; rank++)
        if (strcmp(alert->severity, iop_severities[rank]) == 0)
            return rank;
    return 0;
}

static inline bool iop_alert_is_firing(const struct iop_alert *alert) {
    return strcmp(alert->state, "firing") == 0;
}

#endif
