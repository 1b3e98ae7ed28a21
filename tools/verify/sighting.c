#include "tools/verify/sighting.h"

const struct iop_sight *iop_sight_of(const struct iop_sighting *sighting, const char *fs) {
    IOP_EACH (sight, sighting->sights)
        if (strcmp(sight->fs, fs) == 0)
            return sight;
    return NULL;
}

static void set_if_known(struct iop_counters *counters, enum iop_counter counter, uint64_t value) {
    if (value != IOP_NO_COUNT)
        iop_counters_set(counters, counter, value);
}

void iop_sighting_take(void *context, const struct iop_record *record) {
    struct iop_sighting *sighting = context;
    const struct iop_profile *profile = record->profile;
    if (record->type != IOP_PROFILE || strcmp(profile->run.job, sighting->job) != 0 ||
        strcmp(profile->side, iop_side_name(IOP_CLIENT)) != 0)
        return;
    struct iop_sight *sight = (struct iop_sight *)iop_sight_of(sighting, profile->fs);
    if (!sight) {
        sight = IOP_PUSH(sighting->sights);
        sight->fs = iop_strdup(profile->fs);
    }
    sight->is_final = profile->final;
    iop_counters_copy(&sight->counters, &profile->counters);
    set_if_known(&sight->counters, IOP_READ_BYTES, profile->transfer[IOP_READ].bytes);
    set_if_known(&sight->counters, IOP_WRITE_BYTES, profile->transfer[IOP_WRITE].bytes);
    set_if_known(&sight->counters, IOP_READ_OPS, profile->transfer[IOP_READ].ops);
    set_if_known(&sight->counters, IOP_WRITE_OPS, profile->transfer[IOP_WRITE].ops);
}

void iop_sighting_free(struct iop_sighting *sighting) {
    IOP_EACH (sight, sighting->sights)
        free(sight->fs);
    free(sighting->sights.item);
}
