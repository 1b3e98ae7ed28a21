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

static inline void iop_flows_add(struct iop_flows *flows, const struct iop_sample *sample,
                                 uint64_t counter) {
    const uint64_t *value = sample->counters.value;
    double amount = (double)(int64_t)value[counter];
    if (counter < IOP_TRANSFER_FLOWS) {
        flows->exact[counter] = value[counter];
        flows->amount[counter] = amount;
        return;
    }
    if (IOP_BIT(counter) & IOP_META_COUNTERS)
        flows->amount[IOP_FLOW_META] += amount;
    else if (counter == IOP_OPENS)
        flows->amount[IOP_FLOW_OPENS] = amount;
    else if (counter >= IOP_READ_TIME && counter <= IOP_META_TIME)
        flows->amount[IOP_FLOW_TIME + counter - IOP_READ_TIME] = amount;
    if (!(IOP_BIT(counter) & iop_metadata_counters(sample->side)))
        return;
    flows->amount[IOP_FLOW_METADATA] += amount;
    if (!flows->operation || value[counter] > value[flows->operation])
        flows->operation = (uint32_t)counter;
}

static inline void iop_flows_of(const struct iop_sample *sample, struct iop_flows *flows) {
    memset(flows->amount, 0, sizeof flows->amount); /* apart, since one large memset is slower */
    memset(flows->exact, 0, sizeof flows->exact);
    flows->nonzero = iop_counters_nonzero(&sample->counters);
    flows->nonzero_count = flows->operation = 0;
    IOP_EACH_BIT (i, flows->nonzero) {
        iop_flows_add(flows, sample, i);
        flows->nonzero_count++;
    }
}

#endif
