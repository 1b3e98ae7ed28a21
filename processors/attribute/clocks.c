#include "processors/attribute/clocks.h"

struct iop_clock {
    iop_time believed; /* the latest t1 that was believed */
    iop_time behind;   /* the latest t1 since the clock went back, or 0 */
};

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
    uint32_t number = iop_roster_number(&clocks->roster, sample->node);
    struct iop_clock *clock = &IOP_AT(clocks->all, number);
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
    const struct iop_roster *roster = &clocks->roster;
    return iop_roster_has(roster, node) && clocks->all.item[iop_roster_find(roster, node)].behind;
}

void iop_clocks_persist(struct iop_clocks *clocks, struct iop_state *state) {
    IOP_STATE_ROSTER(state, clocks->roster, clocks->all);
    IOP_EACH (clock, clocks->all) {
        iop_state_i64(state, &clock->believed);
        iop_state_i64(state, &clock->behind);
    }
}

void iop_clocks_free(struct iop_clocks *clocks) {
    free(clocks->all.item);
    iop_roster_free(&clocks->roster);
}
