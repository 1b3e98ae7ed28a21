#include "processors/attribute/clocks.h"

struct iop_clock {
    const struct iop_name *node;
    iop_time believed; /* the latest t1 that was */
    iop_time behind;   /* the latest t1 since the clock went back, or 0 */
};

static struct iop_clock *clock_of(struct iop_clocks *clocks, const struct iop_name *node) {
    uint32_t *place = &IOP_AT(clocks->by_name, node->id);
    if (*place == 0) {
        IOP_PUSH(clocks->all)->node = node;
        *place = (uint32_t)clocks->all.count;
    }
    return &clocks->all.item[*place - 1];
}

/* It stays so until it jumps forward, or is about right. */
static bool is_still_behind(const struct iop_clock *clock, const struct iop_processor_host *host,
                            const struct iop_sample *sample) {
    return clock->behind && sample->t0 <= clock->behind + IOP_CLOCK_SLACK &&
           sample->t1 < host->arrival - IOP_CLOCK_SLACK;
}

bool iop_clocks_check(struct iop_clocks *clocks, const struct iop_processor_host *host,
                      const struct iop_sample *sample) {
    if (iop_is_ahead(host, sample->t1))
        return false;
    if (sample->side == IOP_SERVER) /* after a failover, two servers tell of one target */
        return true;
    struct iop_clock *clock = clock_of(clocks, sample->node);
    if (iop_has_gone_back(host, sample->t1, clock->believed) ||
        is_still_behind(clock, host, sample)) {
        clock->behind = sample->t1;
        return false;
    }
    clock->behind = 0;
    clock->believed = IOP_MAX(clock->believed, sample->t1);
    return true;
}

bool iop_clocks_is_behind(const struct iop_clocks *clocks, const struct iop_name *node) {
    uint32_t place = node->id < clocks->by_name.count ? clocks->by_name.item[node->id] : 0;
    return place > 0 && clocks->all.item[place - 1].behind;
}

void iop_clocks_persist(struct iop_clocks *clocks, struct iop_state *state) {
    IOP_STATE_LENGTH(state, clocks->all);
    for (uint32_t i = 0; i < clocks->all.count; i++) {
        struct iop_clock *clock = &clocks->all.item[i];
        iop_state_name(state, &clock->node);
        iop_state_i64(state, &clock->believed);
        iop_state_i64(state, &clock->behind);
        if (iop_state_require(state, clock->node != NULL))
            IOP_AT(clocks->by_name, clock->node->id) = i + 1;
    }
}

void iop_clocks_free(struct iop_clocks *clocks) {
    free(clocks->all.item);
    free(clocks->by_name.item);
}
