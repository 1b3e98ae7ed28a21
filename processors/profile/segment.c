#include "processors/profile/segment.h"

void iop_segment_pool_free(struct iop_segment_pool *pool) {
    for (size_t i = 0; i < IOP_COUNT_OF(pool->unused); i++) {
        while (pool->unused[i]) {
            struct iop_segment *segment = pool->unused[i];
            pool->unused[i] = segment->follower;
            free(segment);
        }
    }
}

struct iop_segment *iop_segment_persist(struct iop_segment *segment, struct iop_segment_pool *pool,
                                        struct iop_state *state) {
    uint64_t nonzero = segment ? segment->flows.nonzero : 0, sizes = segment ? segment->sizes : 0;
    iop_time divisor = segment && segment->has_rate ? (iop_time)segment->divisor : 0;
    iop_state_u64(state, &nonzero);
    iop_state_u64(state, &sizes);
    if (!segment) {
        nonzero &= IOP_ALL_COUNTERS;
        segment = iop_segment_take(pool, iop_bit_count(nonzero) + iop_bit_count(sizes));
        *segment =
            (struct iop_segment){ .values = segment->values,
                                  .sizes = sizes,
                                  .flows = { .nonzero = nonzero,
                                             .nonzero_count = (uint32_t)iop_bit_count(nonzero) } };
    }
    iop_state_i64(state, &segment->begin);
    iop_state_i64(state, &segment->end);
    iop_state_i64(state, &divisor);
    iop_segment_set_divisor(segment, divisor);
    iop_state_i64(state, &segment->interval);
    iop_state_reals(state, &segment->fraction, 1);
    iop_state_u32(state, &segment->node);
    iop_state_bool(state, &segment->observed);
    if (state->version < 4)
        return segment; /* sweep_state.c reads the rest */
    iop_state_u32(state, &segment->doubts);
    iop_state_bool(state, &segment->is_idle);
    iop_state_bool(state, &segment->in_effect);
    for (size_t i = 0; i < IOP_TRANSFER_FLOWS; i++) {
        iop_state_u64(state, &segment->flows.exact[i]);
        segment->flows.amount[i] = (double)segment->flows.exact[i];
    }
    iop_state_reals(state, segment->flows.amount + IOP_TRANSFER_FLOWS,
                    IOP_FLOWS - IOP_TRANSFER_FLOWS);
    iop_state_u64(state, &segment->present);
    for (size_t i = 0; i < segment->values; i++)
        iop_state_u64(state, &segment->value[i]);
    return segment;
}

void iop_flows_persist(double *values, size_t count, struct iop_state *state) {
    if (iop_flow_is_saved(state, IOP_FLOW_METADATA)) {
        iop_state_reals(state, values, count);
        return;
    }
    iop_state_reals(state, values, IOP_FLOW_METADATA);
    values[IOP_FLOW_METADATA] = values[IOP_FLOW_META];
    iop_state_reals(state, values + IOP_FLOW_METADATA + 1, count - IOP_FLOW_METADATA - 1);
}
