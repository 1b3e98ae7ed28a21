/* Simulates a machine, with a scheduler and with nodes whose counters rise, wrap and restart. */
#ifndef IOP_TOOLS_SYNTH_MACHINE_H
#define IOP_TOOLS_SYNTH_MACHINE_H

#include "runtime/input/merge.h"

struct iop_synth {
    const char *out;
    uint64_t nodes, seed;
    iop_time start, duration, interval;
    bool busy, lustre, anomalies, victims, live;
    uint64_t readings, jobs, labels; /* how many were written */
};

int iop_synthesise(struct iop_synth *synth, struct iop_meter meter, struct iop_error *err);

/* For `lustre` and `anomalies`: a machine with recurring programs and shared nodes. */
int iop_synthesise_site(struct iop_synth *synth, struct iop_meter meter, struct iop_error *err);

#endif
