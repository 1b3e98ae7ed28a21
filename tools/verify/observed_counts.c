#include "tools/verify/observed_counts.h"

const struct iop_observed *iop_observed_of(const struct iop_observed_counts *counts,
                                           const char *fs) {
    IOP_EACH (observed, counts->file_systems)
        if (strcmp(observed->fs, fs) == 0)
            return observed;
    return NULL;
}

static void set_if_known(struct iop_counters *counters, enum iop_counter counter, uint64_t value) {
    if (value != IOP_NO_COUNT)
        iop_counters_set(counters, counter, value);
}

void iop_observed_counts_take(void *context, const struct iop_record *record) {
    struct iop_observed_counts *counts = context;
    const struct iop_profile *profile = record->profile;
    if (record->type != IOP_PROFILE || strcmp(profile->run.job, counts->job) != 0 ||
        strcmp(profile->side, iop_side_name(IOP_CLIENT)) != 0)
        return;
    struct iop_observed *observed = (struct iop_observed *)iop_observed_of(counts, profile->fs);
    if (!observed) {
        observed = IOP_PUSH(counts->file_systems);
        observed->fs = iop_strdup(profile->fs);
    }
    observed->is_final = profile->final;
    iop_counters_copy(&observed->counters, &profile->counters);
    set_if_known(&observed->counters, IOP_READ_BYTES, profile->transfer[IOP_READ].bytes);
    set_if_known(&observed->counters, IOP_WRITE_BYTES, profile->transfer[IOP_WRITE].bytes);
    set_if_known(&observed->counters, IOP_READ_OPS, profile->transfer[IOP_READ].ops);
    set_if_known(&observed->counters, IOP_WRITE_OPS, profile->transfer[IOP_WRITE].ops);
}

void iop_observed_counts_free(struct iop_observed_counts *counts) {
    IOP_EACH (observed, counts->file_systems)
        free(observed->fs);
    free(counts->file_systems.item);
}
