#include "processors/profile/segment.h"

struct iop_segment *iop_segment_take(struct iop_segment_pool *pool, uint64_t nonzero,
                                     uint64_t sizes) {
    size_t values = iop_bit_count(nonzero) + iop_bit_count(sizes);
    struct iop_segment *segment = pool->unused[values];
    if (segment)
        pool->unused[values] = segment->window;
    else
        segment = iop_alloc(sizeof *segment + values * sizeof *segment->value);
    if (pool->unused[values])
        iop_prefetch(pool->unused[values], sizeof *segment + values * sizeof *segment->value);
    segment->nonzero = nonzero;
    segment->sizes = sizes;
    return segment;
}

/* An unused segment has no window, so that member links the list. */
void iop_segment_return(struct iop_segment_pool *pool, struct iop_segment *segment) {
    void **list = &pool->unused[iop_bit_count(segment->nonzero) + iop_bit_count(segment->sizes)];
    segment->window = *list;
    *list = segment;
}

void iop_segment_pool_free(struct iop_segment_pool *pool) {
    for (size_t i = 0; i < IOP_COUNT_OF(pool->unused); i++) {
        while (pool->unused[i]) {
            struct iop_segment *segment = pool->unused[i];
            pool->unused[i] = segment->window;
            free(segment);
        }
    }
}

struct iop_segment *iop_segment_persist(struct iop_segment *segment, struct iop_segment_pool *pool,
                                        struct iop_state *state) {
    uint64_t nonzero = segment ? segment->nonzero : 0, sizes = segment ? segment->sizes : 0;
    iop_state_u64(state, &nonzero);
    iop_state_u64(state, &sizes);
    if (!segment)
        segment = iop_segment_take(pool, nonzero & IOP_ALL_COUNTERS, sizes);
    iop_state_i64(state, &segment->begin);
    iop_state_i64(state, &segment->end);
    iop_state_i64(state, &segment->divisor);
    iop_state_i64(state, &segment->interval);
    iop_state_reals(state, &segment->fraction, 1);
    iop_state_u32(state, &segment->node);
    iop_state_bool(state, &segment->observed);
    if (state->version >= 4) {
        iop_state_u32(state, &segment->doubts);
    } else {
        bool was_alone = false;
        iop_state_bool(state, &was_alone);
        segment->doubts = was_alone ? 0 : IOP_DOUBT_EDGE_SAMPLES;
    }
    iop_state_bool(state, &segment->is_traffic);
    iop_state_bool(state, &segment->in_effect);
    for (size_t i = 0; i < IOP_FLOWS; i++) {
        if (iop_flow_is_saved(state, i))
            iop_state_u64(state, &segment->amount[i]);
        else
            segment->amount[i] = segment->amount[IOP_FLOW_META];
    }
    iop_state_u64(state, &segment->present);
    for (size_t i = 0; i < iop_bit_count(segment->nonzero) + iop_bit_count(segment->sizes); i++)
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
