/* The health record: how many nodes are in what state, and how many alerts fire. */
#ifndef IOP_PROCESSORS_HEALTH_CENSUS_H
#define IOP_PROCESSORS_HEALTH_CENSUS_H

#include "processors/health/watches.h"

/* Starts out zeroed. */
struct iop_census {
    IOP_VECTOR(struct iop_alert_count) firing; /* it owns the texts */
    uint64_t rejects;
    iop_time sent;
    bool is_urgent;
};

void iop_census_count(struct iop_census *census, const struct iop_alert *alert);

void iop_census_send(struct iop_census *census, struct iop_watches *watches,
                     const struct iop_processor_host *host);

void iop_census_persist(struct iop_census *census, struct iop_state *state);
void iop_census_free(struct iop_census *census);

#endif
