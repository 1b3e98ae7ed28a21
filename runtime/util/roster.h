/* Names numbered from 0 in the order in which they came, to index a plugin's own vectors. */
#ifndef IOP_RUNTIME_UTIL_ROSTER_H
#define IOP_RUNTIME_UTIL_ROSTER_H

#include "runtime/util/hostlist.h"
#include "runtime/util/sparse.h"

/* Starts out zeroed. */
struct iop_roster {
    struct iop_hosts names;
    struct iop_sparse by_id; /* 1 + the name's number, in place of a pointer */
};

static inline bool iop_roster_has(const struct iop_roster *roster, const struct iop_name *name) {
    return iop_sparse_get(&roster->by_id, name->id);
}

/* The name must be there. */
static inline uint32_t iop_roster_find(const struct iop_roster *roster,
                                       const struct iop_name *name) {
    return (uint32_t)(uintptr_t)iop_sparse_get(&roster->by_id, name->id) - 1;
}

/* Adds the name if it is new. */
static inline uint32_t iop_roster_number(struct iop_roster *roster, const struct iop_name *name) {
    uintptr_t place = (uintptr_t)iop_sparse_get(&roster->by_id, name->id);
    if (!place) {
        *IOP_PUSH(roster->names) = name;
        place = roster->names.count;
        iop_sparse_add(&roster->by_id, name->id, (void *)place); /* NOLINT(*-no-int-to-ptr) */
    }
    return (uint32_t)place - 1;
}

static inline void iop_roster_free(struct iop_roster *roster) {
    free(roster->names.item);
    iop_sparse_free(&roster->by_id);
}

#endif
