#include "runtime/kafka/dedup.h"

struct iop_last_seen {
    const struct iop_name *reporter;
    uint64_t spool, sequence;
};

bool iop_dedup_admit(struct iop_dedup *dedup, const struct iop_envelope *envelope) {
    if (envelope->sequence == 0)
        return true;
    uint32_t *place = &IOP_AT(dedup->by_name, envelope->reporter->id);
    if (*place == 0) {
        IOP_PUSH(dedup->reporters)->reporter = envelope->reporter;
        *place = (uint32_t)dedup->reporters.count;
    }
    struct iop_last_seen *last = &dedup->reporters.item[*place - 1];
    if (last->spool == envelope->spool && envelope->sequence <= last->sequence)
        return false;
    last->spool = envelope->spool;
    last->sequence = envelope->sequence;
    return true;
}

void iop_dedup_persist(struct iop_dedup *dedup, struct iop_state *state) {
    IOP_STATE_LENGTH(state, dedup->reporters);
    for (uint32_t i = 0; i < dedup->reporters.count; i++) {
        struct iop_last_seen *last = &dedup->reporters.item[i];
        iop_state_name(state, &last->reporter);
        iop_state_u64(state, &last->spool);
        iop_state_u64(state, &last->sequence);
        if (iop_state_require(state, last->reporter != NULL))
            IOP_AT(dedup->by_name, last->reporter->id) = i + 1;
    }
}

void iop_dedup_free(struct iop_dedup *dedup) {
    free(dedup->reporters.item);
    free(dedup->by_name.item);
}
