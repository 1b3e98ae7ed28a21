/* The flows are the sums of a sample's counters that the processors follow over time. They are
 * worked out once for each sample, into a vector of a fixed size. So no processor has to go through
 * the counters again, or ask which of them the source has. */
#ifndef IOP_SCHEMAS_RECORDS_FLOWS_H
#define IOP_SCHEMAS_RECORDS_FLOWS_H

#include "schemas/records/metadata.h"

enum iop_flow {
    IOP_FLOW_BYTES,                                 /* + direction */
    IOP_FLOW_OPS = IOP_FLOW_BYTES + IOP_DIRECTIONS, /* + direction */
    IOP_FLOW_META = IOP_FLOW_OPS + IOP_DIRECTIONS,
    IOP_FLOW_TIME, /* + direction */
    IOP_FLOW_META_TIME = IOP_FLOW_TIME + IOP_DIRECTIONS,
    IOP_FLOW_METADATA, /* as it is shown; IOP_FLOW_META is `meta_ops` */
    IOP_FLOW_OPENS,
    IOP_FLOWS,
    IOP_TRANSFER_FLOWS = IOP_FLOW_META, /* bytes and ops come first, as among the counters */
};

struct iop_flows {
    _Alignas(16) double amount[IOP_FLOWS]; /* zero where the source has no such counter */
    uint64_t exact[IOP_TRANSFER_FLOWS];
    uint64_t nonzero;       /* the sample's counters that are */
    uint32_t nonzero_count; /* the bits in that */
    uint32_t operation;     /* the most frequent on metadata, if there is any */
};

static inline void iop_flows_of(const struct iop_sample *sample, struct iop_flows *flows) {
    const uint64_t *value = sample->counters.value, present = sample->counters.present;
    uint64_t nonzero = 0, most = 0;
    uint32_t count = 0;
    *flows = (struct iop_flows){ 0 };
#pragma GCC unroll 4
    for (size_t i = 0; i < IOP_TRANSFER_FLOWS; i++) {
        if (present & IOP_BIT(i) && value[i]) {
            nonzero |= IOP_BIT(i);
            count++;
            flows->exact[i] = value[i];
            flows->amount[i] = (double)value[i];
        }
    }
    IOP_EACH_BIT (i, present & -IOP_BIT(IOP_TRANSFER_FLOWS)) {
        if (value[i] == 0)
            continue;
        double amount = (double)value[i];
        nonzero |= IOP_BIT(i);
        count++;
        if (i == IOP_OPENS)
            flows->amount[IOP_FLOW_OPENS] = amount;
        else if (IOP_BIT(i) & IOP_META_COUNTERS)
            flows->amount[IOP_FLOW_META] += amount;
        else if (i >= IOP_READ_TIME && i <= IOP_META_TIME)
            flows->amount[IOP_FLOW_TIME + i - IOP_READ_TIME] = amount;
        if (!(IOP_BIT(i) & iop_metadata_counters(sample->side)))
            continue;
        flows->amount[IOP_FLOW_METADATA] += amount;
        flows->operation = value[i] > most ? (uint32_t)i : flows->operation;
        most = value[i] > most ? value[i] : most;
    }
    flows->nonzero = nonzero;
    flows->nonzero_count = count;
}

#endif
