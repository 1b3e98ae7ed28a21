/* Collects the attributes and competitors of one probe, which become its observation. The trends
 * later look for those that go with slow probes. */
#ifndef IOP_PROCESSORS_PROBE_CONTEXT_FEATURE_VECTOR_H
#define IOP_PROCESSORS_PROBE_CONTEXT_FEATURE_VECTOR_H

#include "runtime/base/memory.h"
#include "schemas/records/probe.h"

#include <math.h>

/* Starts out zeroed, but for `probe`. */
struct iop_feature_vector {
    const struct iop_probe *probe;
    IOP_VECTOR(struct iop_attribute) attributes;
    IOP_VECTOR(struct iop_competitor) competitors;
};

/* What is unknown is left out, and what the probe came with stays. */
static inline void iop_feature_add(struct iop_feature_vector *vector,
                                   struct iop_attribute attribute) {
    if (!isfinite(attribute.value) || iop_probe_attribute(vector->probe, attribute.name))
        return;
    IOP_EACH (unmeasured, vector->attributes) {
        if (strcmp(unmeasured->name, attribute.name) == 0) {
            *unmeasured = attribute;
            return;
        }
    }
    if (vector->attributes.count < IOP_PROBE_ATTRIBUTE_LIMIT)
        *IOP_PUSH(vector->attributes) = attribute;
}

/* Values so far. Starts out zeroed. */
struct iop_feature_range {
    double count, sum, min, max;
};

static inline void iop_range_join(struct iop_feature_range *all, struct iop_feature_range more) {
    if (more.count == 0)
        return;
    all->min = all->count > 0 ? fmin(all->min, more.min) : more.min;
    all->max = all->count > 0 ? fmax(all->max, more.max) : more.max;
    all->count += more.count;
    all->sum += more.sum;
}

static inline void iop_range_add(struct iop_feature_range *all, double value) {
    iop_range_join(all, (struct iop_feature_range){ isfinite(value), value, value, value });
}

static inline void iop_feature_add_range(struct iop_feature_vector *vector, const char *name,
                                         struct iop_feature_range values) {
    if (values.count > 0)
        iop_feature_add(vector,
                        (struct iop_attribute){
                            name, fmin(values.max, fmax(values.min, values.sum / values.count)),
                            values.min, values.max, false });
}

#endif
