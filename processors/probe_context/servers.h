/* Keeps the recent gauges of a file system's servers, so that a probe can be given their CPU load,
 * fullness and failovers at its time. */
#ifndef IOP_PROCESSORS_PROBE_CONTEXT_SERVERS_H
#define IOP_PROCESSORS_PROBE_CONTEXT_SERVERS_H

#include "processors/probe_context/feature_vector.h"
#include "runtime/plugin/contract.h"

/* Starts out zeroed. */
struct iop_servers {
    struct iop_name_index name_index;
    IOP_VECTOR(struct iop_served_target) targets;
    IOP_VECTOR(struct iop_servers_moment) moments; /* in order of time */
};

void iop_servers_take(struct iop_servers *servers, const struct iop_gauge *gauge, iop_time time);

/* Forgets all before `horizon` but the state at that time. */
void iop_servers_settle(struct iop_servers *servers, iop_time horizon);

/* The probe must have an end. */
void iop_add_server_state(struct iop_feature_vector *vector, struct iop_servers *servers);

void iop_servers_persist(struct iop_servers *servers, struct iop_state *state);
void iop_servers_free(struct iop_servers *servers);

#endif
