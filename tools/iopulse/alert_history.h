/* Chooses among the alerts of a topic as the database chooses among its own. */
#ifndef IOP_TOOLS_IOPULSE_ALERT_HISTORY_H
#define IOP_TOOLS_IOPULSE_ALERT_HISTORY_H

#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "runtime/database/query.h"

/* Set the query, and leave the rest zero. */
struct iop_alert_history {
    struct iop_query query;
    IOP_VECTOR(struct iop_past_alert) chosen;
    struct iop_map resolved; /* by id */
};

/* By all of the query but `firing` and `limit`. */
bool iop_alert_matches(const struct iop_alert *alert, const struct iop_query *query);

void iop_alert_history_add(struct iop_alert_history *history, const struct iop_alert *alert);

/* Gives those that were chosen, in order of time, and returns their number. */
uint64_t iop_alert_history_tell(struct iop_alert_history *history, const struct iop_output *out);

void iop_alert_history_free(struct iop_alert_history *history);

#endif
