/* What a processor from outside remembers: blocks of bytes by key, which the host saves for it. */
#ifndef IOP_RUNTIME_OUTSIDE_STORE_H
#define IOP_RUNTIME_OUTSIDE_STORE_H

#include "runtime/plugin/state.h"
#include "runtime/util/map.h"

struct iop_stored {
    const char *key;
    struct iop_buffer bytes;
    size_t index;
};

/* Starts out zeroed. Its order follows from the calls alone, and survives a checkpoint. */
struct iop_store {
    IOP_VECTOR(struct iop_stored *) all;
    struct iop_map by_key;
};

/* At least `size` bytes, of which the new ones are zero. */
void *iop_store_get(struct iop_store *store, const char *key, size_t size);
void iop_store_remove(struct iop_store *store, const char *key);

void iop_store_persist(struct iop_store *store, struct iop_state *state);
void iop_store_free(struct iop_store *store);

#endif
