#include "runtime/output/ranking.h"

#include "runtime/base/memory.h"
#include "schemas/records/metadata.h"

double iop_ranked_rate(const struct iop_rates *rates, const char *side, enum iop_ranking ranking) {
    if (ranking == IOP_BY_META)
        return iop_metadata_rate(rates, iop_side_of(side));
    const double *both = ranking == IOP_BY_BYTES ? rates->bytes : rates->ops;
    return iop_add_known(both[IOP_READ], both[IOP_WRITE]);
}

double iop_ranked_count(const struct iop_counters *counters, const char *side,
                        enum iop_ranking ranking) {
    static const uint64_t masks[IOP_RANKINGS] = {
        [IOP_BY_BYTES] = IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES),
        [IOP_BY_OPS] = IOP_BIT(IOP_READ_OPS) | IOP_BIT(IOP_WRITE_OPS),
    };
    if (ranking == IOP_BY_META)
        return iop_metadata_count(counters, iop_side_of(side));
    double sum = NAN;
    IOP_EACH_BIT (i, counters->present & masks[ranking])
        sum = iop_add_known(sum, (double)counters->value[i]);
    return sum;
}

double iop_metadata_latency(const struct iop_rates *rates, const struct iop_latency *latency) {
    const double calls[] = { rates->opens, rates->closes, rates->meta_ops };
    const double each[] = { latency->by_operation[IOP_OPENS], latency->by_operation[IOP_CLOSES],
                            latency->meta };
    double seconds = 0, timed = 0;
    for (size_t i = 0; i < IOP_COUNT_OF(calls); i++) {
        if (isnan(calls[i] * each[i]))
            continue;
        seconds += calls[i] * each[i];
        timed += calls[i];
    }
    return timed > 0 ? seconds / timed : (double)NAN;
}
