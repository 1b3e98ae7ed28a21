#include "runtime/consume/dedup.h"

/* An agent takes a new spool id at each start, and may then send records of earlier ones again.
 * This is more than the records that it has in flight, each of which has one id. */
enum { SPOOLS_REMEMBERED = 300 };

struct last_seen {
    uint64_t spool, sequence;
};

struct iop_seen_spools {
    struct last_seen *item; /* the one heard last is last */
    size_t count, capacity;
};

/* Moves it to the end, so that one that returns with each boot from an image is never forgotten. */
static struct last_seen *last_seen_of(struct iop_seen_spools *spools, uint64_t spool) {
    size_t after = spools->count;
    while (after > 0 && spools->item[after - 1].spool != spool)
        after--;
    struct last_seen found = after ? spools->item[after - 1] : (struct last_seen){ spool, 0 };
    if (after == 0 && spools->count < SPOOLS_REMEMBERED) {
        *IOP_PUSH(*spools) = found;
    } else {
        after = IOP_MAX(after, 1);
        memmove(spools->item + after - 1, spools->item + after,
                (spools->count - after) * sizeof found);
        spools->item[spools->count - 1] = found;
    }
    return &spools->item[spools->count - 1];
}

void iop_dedup_prefetch(const struct iop_dedup *dedup, const struct iop_name *reporter) {
    const struct iop_name_index *index = &dedup->name_index;
    if (iop_name_index_has(index, reporter))
        iop_prefetch(dedup->reporters.item[iop_name_index_find(index, reporter)].item, 1);
}

bool iop_dedup_admit(struct iop_dedup *dedup, const struct iop_envelope *envelope) {
    if (envelope->sequence == 0)
        return true;
    uint32_t number = iop_name_index_number(&dedup->name_index, envelope->reporter);
    struct last_seen *last = last_seen_of(&IOP_AT(dedup->reporters, number), envelope->spool);
    if (envelope->sequence <= last->sequence)
        return false;
    last->sequence = envelope->sequence;
    return true;
}

static void persist_last_seen(struct last_seen *last, struct iop_state *state) {
    iop_state_u64(state, &last->spool);
    iop_state_u64(state, &last->sequence);
}

/* The first format had one pair for each reporter. A pair of zeros, which that never was, says that
 * a list follows instead. */
void iop_dedup_persist(struct iop_dedup *dedup, struct iop_state *state) {
    IOP_STATE_NAME_INDEX(state, dedup->name_index, dedup->reporters);
    IOP_EACH (spools, dedup->reporters) {
        struct last_seen only = { 0 };
        persist_last_seen(&only, state);
        if (only.sequence != 0) {
            *IOP_PUSH(*spools) = only;
            continue;
        }
        IOP_STATE_LENGTH(state, *spools);
        IOP_EACH (last, *spools)
            persist_last_seen(last, state);
    }
}

void iop_dedup_free(struct iop_dedup *dedup) {
    IOP_EACH (spools, dedup->reporters)
        free(spools->item);
    free(dedup->reporters.item);
    iop_name_index_free(&dedup->name_index);
}
