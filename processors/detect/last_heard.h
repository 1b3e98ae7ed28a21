/* When each node or target of a file system side was heard, so that silence is not taken for
 * calm. */
#ifndef IOP_PROCESSORS_DETECT_LAST_HEARD_H
#define IOP_PROCESSORS_DETECT_LAST_HEARD_H

#include "runtime/plugin/contract.h"

struct iop_heard_span {
    iop_time first, until;
    iop_time gap_from, gap_to; /* the last span between those without a rate */
    bool is_metadata_target;
};

/* Starts out zeroed. */
struct iop_presence {
    IOP_VECTOR(struct iop_heard_span) places;
    struct iop_name_index name_index;
};

/* Returns the number of the sample's place. Nobody will ask about a time before `clock`. */
uint32_t iop_presence_note(struct iop_presence *presence, const struct iop_attribution *attribution,
                           iop_time clock);

static inline bool iop_heard_span_covers(const struct iop_heard_span *place, iop_time time) {
    return place->first <= time && time < place->until &&
           (time < place->gap_from || time >= place->gap_to);
}

/* NULL if it has never been heard. */
const struct iop_heard_span *iop_presence_find(const struct iop_presence *presence,
                                               const struct iop_name *name);

/* Of the places that were heard in the day before; 0 if there are none. */
double iop_presence_share(const struct iop_presence *presence, iop_time time);

void iop_presence_persist(struct iop_presence *presence, struct iop_state *state);
void iop_presence_free(struct iop_presence *presence);

#endif
