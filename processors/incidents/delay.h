/* Works out what an incident cost one run: the time that its calls took, less what such calls
 * usually take. The clients' times are preferred, because the servers do not see the time that a
 * request spends in queues, on the network or on its node. */
#ifndef IOP_PROCESSORS_INCIDENTS_DELAY_H
#define IOP_PROCESSORS_INCIDENTS_DELAY_H

#include "processors/incidents/call_history.h"

/* What is the same for all runs. */
struct iop_delay_basis {
    struct iop_incident_bins bins;
    iop_time start, end;
    struct iop_call_norm norms[2];
    bool servers_know_jobs;
    bool lacks_beginning; /* its first alert came after its first bins were settled */
};

struct iop_delay {
    double seconds;      /* 0 unless it is more than the run's usual variation */
    double lost_seconds; /* of its most delayed node */
    bool is_estimate, is_lower_bound;
};

struct iop_delay iop_delay_of(const struct iop_call_history *history,
                              const struct iop_run_facts *run, const struct iop_delay_basis *basis);

#endif
