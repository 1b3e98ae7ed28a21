/* Whether bursts recur, judged from the times between the starts of the latest ones. */
#ifndef IOP_PROCESSORS_PROFILE_PERIOD_H
#define IOP_PROCESSORS_PROFILE_PERIOD_H

#include "runtime/plugin/contract.h"

/* Starts out zeroed. */
struct iop_period {
    IOP_VECTOR(iop_time) starts;
};

void iop_period_note(struct iop_period *period, iop_time start);

/* Sets the period and its confidence if there is one. `interval` is that of the samples. */
void iop_period_report(const struct iop_period *period, iop_time interval,
                       struct iop_pattern *pattern);

void iop_period_persist(struct iop_period *period, struct iop_state *state);
void iop_period_free(struct iop_period *period);

#endif
