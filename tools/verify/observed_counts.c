#include "tools/verify/observed_counts.h"

const struct iop_observed *iop_observed_of(const struct iop_observed_counts *observed_counts,
                                           const char *fs) {
    IOP_EACH (sight, observed_counts->sights)
        if (strcmp(sight->fs, fs) == 0)
            return sight;
    return NULL;
}

static void set_if_known(struct iop_counters *counters, enum iop_counter counter, uint64_t value) {
    if (value != IOP_NO_COUNT)
        iop_counters_set(counters, counter, value);
}

void iop_observed_counts_take(void *context, const struct iop_record *record) {
    struct iop_observed_counts *observed_counts = context;
    const struct iop_profile *profile = record->profile;
    if (record->type != IOP_PROFILE || strcmp(profile->run.job, observed_counts->job) != 0 ||
        strcmp(profile->side, iop_side_name(IOP_CLIENT)) != 0)
        return;
    struct iop_observed *sight =
        (struct iop_observed *)iop_observed_of(observed_counts, profile->fs);
    if (!sight) {
        sight = IOP_PUSH(observed_counts->sights);
        sight->fs = iop_strdup(profile->fs);
    }
    sight->is_final = profile->final;
    iop_counters_copy(&sight->counters, &profile->counters);
    set_if_known(&sight->counters, IOP_READ_BYTES, profile->transfer[IOP_READ].bytes);
    set_if_known(&sight->counters, IOP_WRITE_BYTES, profile->transfer[IOP_WRITE].bytes);
    set_if_known(&sight->counters, IOP_READ_OPS, profile->transfer[IOP_READ].ops);
    set_if_known(&sight->counters, IOP_WRITE_OPS, profile->transfer[IOP_WRITE].ops);
}

void iop_observed_counts_free(struct iop_observed_counts *observed_counts) {
    IOP_EACH (sight, observed_counts->sights)
        free(sight->fs);
    free(observed_counts->sights.item);
}
