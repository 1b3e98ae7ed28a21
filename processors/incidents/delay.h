/* Works out what an incident cost one run: the time that its calls took, less what such calls
 * usually take. The clients' times are preferred, because the servers do not see the time that a
 * request spends in queues, on the network or on its node. */
#ifndef IOP_PROCESSORS_INCIDENTS_DELAY_H
#define IOP_PROCESSORS_INCIDENTS_DELAY_H

#include "processors/incidents/call_history.h"

enum { IOP_METADATA_CALLS = IOP_DIRECTIONS, IOP_CALL_KINDS };

/* The extra seconds of one kind of call, over all runs on shared nodes. */
struct iop_shared_excess {
    double client, server;
    double by_calls; /* if each run had its node's extra time for each of its own calls */
};

/* What is the same for all runs. */
struct iop_delay_basis {
    struct iop_incident_bins bins;
    iop_time start, end;
    struct iop_call_norm norms[2];
    bool servers_know_jobs;
    struct iop_shared_excess shared[IOP_CALL_KINDS];
    bool lacks_beginning;  /* its first alert came after its first bins were settled */
    iop_time without_data; /* between `start` and `end` */
};

struct iop_delay {
    double seconds;      /* 0 unless it is more than the run's usual variation */
    double lost_seconds; /* of its most delayed node */
    bool is_estimate, is_lower_bound;
};

/* For every run, once the rest of the basis is set and before any delay is asked for. */
void iop_delay_note_run(struct iop_delay_basis *basis, const struct iop_call_history *history);

struct iop_delay iop_delay_of(const struct iop_call_history *history,
                              const struct iop_run_facts *run, const struct iop_delay_basis *basis);

#endif
