/* The health record: how many nodes are in what state, and how many alerts fire. */
#ifndef IOP_PROCESSORS_HEALTH_SUMMARY_H
#define IOP_PROCESSORS_HEALTH_SUMMARY_H

#include "processors/health/reporter_status.h"

/* Starts out zeroed. */
struct iop_summary {
    IOP_VECTOR(struct iop_alert_count) firing; /* it owns the texts */
    uint64_t rejects;
    iop_time sent;
    bool is_urgent;
};

void iop_summary_count(struct iop_summary *summary, const struct iop_alert *alert);

void iop_summary_send(struct iop_summary *summary, struct iop_statuses *statuses,
                      const struct iop_processor_host *host);

void iop_summary_persist(struct iop_summary *summary, struct iop_state *state);
void iop_summary_free(struct iop_summary *summary);

#endif
