/* A probe's share of its file system's traffic, and who had the rest. */
#ifndef IOP_PROCESSORS_FEATURES_COVERAGE_H
#define IOP_PROCESSORS_FEATURES_COVERAGE_H

#include "processors/features/jobs.h"
#include "processors/features/traffic.h"
#include "processors/features/vector.h"

/* `probes`, of const struct iop_probe *, has all on this traffic that have an end, the vector's own
 * among them. Adds nothing and returns false unless the traffic shows the probe. */
bool iop_add_coverage(struct iop_feature_vector *vector, const struct iop_traffic *traffic,
                      struct iop_list probes, const struct iop_recent_jobs *jobs);

#endif
