#include "runtime/series/auxiliary_counters.h"

#include "runtime/base/memory.h"

/* Such values take no part in telling a restart, so one that fell has wrapped round here. */
static uint64_t increase_of(const struct iop_sample *sample, uint64_t counter) {
    uint64_t increase = iop_counters_get(&sample->counters, counter, 0);
    return increase > INT64_MAX ? 0 : increase;
}

/* All requests go to the bucket of their mean size, as they would without a histogram. */
static void size_requests(struct iop_sample *sample, size_t direction) {
    uint64_t ops = increase_of(sample, IOP_READ_OPS + direction);
    uint64_t bytes = increase_of(sample, IOP_AUX_REQUESTED_READ + direction);
    if (!iop_counters_has(&sample->counters, IOP_AUX_REQUESTED_READ + direction) || ops == 0)
        return;
    uint64_t size = bytes / ops + (bytes % ops != 0);
    size_t k = size <= 1 ? 0 : (size_t)(64 - __builtin_clzll(size - 1));
    iop_counters_set(&sample->sizes, IOP_SIZE_BUCKET(direction, IOP_MIN(k, IOP_SIZE_BUCKETS - 1)),
                     ops);
    sample->lower_bound |= bytes > increase_of(sample, IOP_READ_BYTES + direction);
}

void iop_auxiliary_apply(struct iop_sample *sample) {
    if (sample->counters.present & IOP_AUX_COUNTS) {
        sample->lower_bound |= increase_of(sample, IOP_AUX_UNSIZED) > 0;
        size_requests(sample, 0);
        size_requests(sample, 1);
    }
    sample->counters.present &= ~IOP_AUXILIARY;
}
