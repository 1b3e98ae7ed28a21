/* Sorts signatures into groups of like ones, so that a few lines tell of thousands. */
#ifndef IOP_PROCESSORS_SIGNATURE_GROUPS_H
#define IOP_PROCESSORS_SIGNATURE_GROUPS_H

#include "processors/signature/trace.h"

/* Set the first two, and leave the rest zero. */
struct iop_grouping {
    const struct iop_trace *trace;
    const char *scope;
    IOP_VECTOR(struct iop_like_signatures *) all;
    struct iop_map by_key, members;
};

struct iop_shown_groups {
    struct iop_signature_group *item;
    size_t count, capacity;
};

/* Those of one file come together. */
void iop_grouping_add(struct iop_grouping *groups, const struct iop_file *file,
                      enum iop_direction direction, const struct iop_piece *piece,
                      const struct iop_local *members, size_t count);

/* Adds those with the most bytes, and those with the most requests. They lie in the groups. */
void iop_grouping_choose(struct iop_grouping *groups, struct iop_shown_groups *shown);

void iop_grouping_free(struct iop_grouping *groups);

#endif
