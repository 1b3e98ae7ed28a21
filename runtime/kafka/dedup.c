#include "runtime/kafka/dedup.h"

struct iop_last_seen {
    uint64_t spool, sequence;
};

bool iop_dedup_admit(struct iop_dedup *dedup, const struct iop_envelope *envelope) {
    if (envelope->sequence == 0)
        return true;
    uint32_t number = iop_roster_number(&dedup->roster, envelope->reporter);
    struct iop_last_seen *last = &IOP_AT(dedup->reporters, number);
    if (last->spool == envelope->spool && envelope->sequence <= last->sequence)
        return false;
    last->spool = envelope->spool;
    last->sequence = envelope->sequence;
    return true;
}

void iop_dedup_persist(struct iop_dedup *dedup, struct iop_state *state) {
    IOP_STATE_ROSTER(state, dedup->roster, dedup->reporters);
    IOP_EACH (last, dedup->reporters) {
        iop_state_u64(state, &last->spool);
        iop_state_u64(state, &last->sequence);
    }
}

void iop_dedup_free(struct iop_dedup *dedup) {
    free(dedup->reporters.item);
    iop_roster_free(&dedup->roster);
}
