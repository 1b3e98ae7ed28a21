/* Ranks the users who most need advice, over all rules. Those who caused a critical alert, or an
 * incident that delayed jobs, come first, then those with a warning, and then the rest. Within each
 * group the order is by the node-hours at stake: those of the user's flagged jobs, and those that
 * jobs lost to the user's part in incidents. A count of alerts would put every large array first.
 */
#ifndef IOP_TOOLS_USERS_RANKING_H
#define IOP_TOOLS_USERS_RANKING_H

#include "runtime/base/map.h"
#include "runtime/database/query.h"

struct iop_rule_count {
    char *rule;
    unsigned severity; /* the worst */
    uint64_t alerts;
};

struct iop_ranked_user {
    char *user;
    unsigned urgency; /* of iop_severities */
    uint64_t alerts, flagged_jobs, incidents;
    double flagged_node_hours;
    double lost_node_hours; /* NAN if none of those incidents has a known cost */
    iop_time last;          /* of an alert or an incident; IOP_NO_TIME without one */
    IOP_VECTOR(struct iop_rule_count) rules; /* the worst first, and then the most frequent */
};

/* Starts out zeroed. */
struct iop_user_ranking {
    struct iop_ranked_user **item;
    size_t count, capacity;
    struct iop_map by_name;
};

/* Over the query's range, and only for its account if it names one. Free it either way. */
int iop_user_ranking_read(struct iop_user_ranking *ranking, const struct iop_database *db,
                          const struct iop_query *query, struct iop_error *err);
void iop_user_ranking_free(struct iop_user_ranking *ranking);

/* IOP_INFO for a name that is not known. */
unsigned iop_severity_named(const char *name);

#endif
