#include "runtime/output/ranking.h"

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
