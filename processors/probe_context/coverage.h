/* Works out a probe's share of its file system's traffic while it ran, and which jobs had the rest.
 * A slow probe with a small share was probably slowed by those jobs. */
#ifndef IOP_PROCESSORS_PROBE_CONTEXT_COVERAGE_H
#define IOP_PROCESSORS_PROBE_CONTEXT_COVERAGE_H

#include "processors/probe_context/feature_vector.h"
#include "processors/probe_context/traffic.h"
#include "runtime/plugin/run_table.h"

/* `probes`, of const struct iop_probe *, has all on this traffic that have an end, the vector's own
 * among them. Adds nothing and returns false unless the traffic shows the probe. */
bool iop_add_coverage(struct iop_feature_vector *vector, const struct iop_recent_traffic *traffic,
                      struct iop_list probes, const struct iop_run_table *jobs);

#endif
