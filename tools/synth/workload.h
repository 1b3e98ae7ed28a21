/* Defines the kinds of made-up jobs, and computes what each has done by a given moment. */
#ifndef IOP_TOOLS_SYNTH_WORKLOAD_H
#define IOP_TOOLS_SYNTH_WORKLOAD_H

#include "schemas/records/results.h"
#include "tools/synth/random.h"

#define IOP_KIB INT64_C(1024)
#define IOP_MIB (1024 * IOP_KIB)

/* Bursts of `seconds` at `rate`, one in every `period`, at its start or at its end. */
struct iop_stream_plan {
    int64_t rate, request, seconds, period;
    bool at_end;
};

struct iop_synth_workload {
    const char *kind;
    bool one_writer;
    struct iop_stream_plan plan[IOP_DIRECTIONS];
    int64_t requests_per_file;
};

/* `interval` and `duration` are in seconds. */
struct iop_synth_workload iop_workload_draw(struct iop_random *random, int64_t nodes,
                                            int64_t duration, int64_t interval, bool busy);

/* One node's counters, `elapsed` into the job. */
void iop_workload_counters(const struct iop_synth_workload *workload, bool is_first_node,
                           iop_time elapsed, struct iop_counters *counters);

#endif
