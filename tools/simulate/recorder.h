/* A processor that stands last in a replay's pipeline, and keeps what the jobs were given. */
#ifndef IOP_TOOLS_SIMULATE_RECORDER_H
#define IOP_TOOLS_SIMULATE_RECORDER_H

#include "runtime/plugin/contract.h"
#include "tools/simulate/demand.h"

struct iop_demand_recorder {
    struct iop_processor processor;
    struct iop_demand *demand; /* emptied whenever the replay begins again */
    const char *fs;            /* NULL for all but the nodes' own disks */
    double max_request;
};

/* It runs in a pipeline that is asked for IOP_RUN. */
struct iop_demand_recorder iop_demand_recorder(struct iop_demand *demand, const char *fs,
                                               double max_request);

#endif
