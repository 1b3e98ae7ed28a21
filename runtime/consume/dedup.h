/* This recognises an input message that has been seen before, by its reporter's spool id and
 * sequence number. It is what makes sending a message again always safe. */
#ifndef IOP_RUNTIME_CONSUME_DEDUP_H
#define IOP_RUNTIME_CONSUME_DEDUP_H

#include "runtime/plugin/state.h"
#include "schemas/formats/input_message.h"

/* For one stream of one partition. Starts out zeroed. */
struct iop_dedup {
    IOP_VECTOR(struct iop_seen_spools) reporters;
    struct iop_name_index name_index;
};

/* Starts to load what it keeps of a reporter into the cache. */
void iop_dedup_prefetch(const struct iop_dedup *dedup, const struct iop_name *reporter);
/* Returns whether the message is new, and from then on counts it as seen. */
bool iop_dedup_admit(struct iop_dedup *dedup, const struct iop_envelope *envelope);

void iop_dedup_persist(struct iop_dedup *dedup, struct iop_state *state);
void iop_dedup_free(struct iop_dedup *dedup);

#endif
