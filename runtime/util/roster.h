/* Names numbered from 0 in the order in which they came, to index a plugin's own vectors. */
#ifndef IOP_RUNTIME_UTIL_ROSTER_H
#define IOP_RUNTIME_UTIL_ROSTER_H

#include "runtime/util/hostlist.h"

/* Starts out zeroed. */
struct iop_roster {
    struct iop_hosts names;
    IOP_VECTOR(uint32_t) by_id; /* 1 + the name's number, or 0 */
};

static inline bool iop_roster_has(const struct iop_roster *roster, const struct iop_name *name) {
    return name->id < roster->by_id.count && roster->by_id.item[name->id] > 0;
}

/* The name must be there. */
static inline uint32_t iop_roster_find(const struct iop_roster *roster,
                                       const struct iop_name *name) {
    return roster->by_id.item[name->id] - 1;
}

/* Adds the name if it is new. */
static inline uint32_t iop_roster_number(struct iop_roster *roster, const struct iop_name *name) {
    if (!iop_roster_has(roster, name)) {
        *IOP_PUSH(roster->names) = name;
        IOP_AT(roster->by_id, name->id) = (uint32_t)roster->names.count;
    }
    return iop_roster_find(roster, name);
}

static inline void iop_roster_free(struct iop_roster *roster) {
    free(roster->names.item);
    free(roster->by_id.item);
}

#endif
