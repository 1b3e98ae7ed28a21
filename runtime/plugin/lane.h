/* A lane is one file system and side. Processors keep their state by lane. */
#ifndef IOP_RUNTIME_PLUGIN_LANE_H
#define IOP_RUNTIME_PLUGIN_LANE_H

#include "runtime/plugin/state.h"

/* The first member of a processor's own lane struct. */
struct iop_lane {
    const struct iop_name *fs;
    enum iop_side side;
};

/* Starts out zeroed. The items are in the order in which they were first heard of. */
struct iop_lanes {
    void **item;
    size_t count, capacity;
    IOP_VECTOR(void *) by_name;
};

/* NULL if there is none. */
static inline void *iop_lanes_find(const struct iop_lanes *lanes, const struct iop_name *fs,
                                   enum iop_side side) {
    size_t index = 2 * (size_t)fs->id + side;
    return index < lanes->by_name.count ? lanes->by_name.item[index] : NULL;
}

void *iop_lanes_add(struct iop_lanes *lanes, const struct iop_name *fs, enum iop_side side,
                    size_t size) __attribute__((returns_nonnull));

/* Finds the lane, or adds a zeroed one of `size` bytes. */
static inline void *iop_lanes_get(struct iop_lanes *lanes, const struct iop_name *fs,
                                  enum iop_side side, size_t size) {
    void *lane = iop_lanes_find(lanes, fs, side);
    return lane ? lane : iop_lanes_add(lanes, fs, side, size);
}

/* Frees it, after `release` unless that is NULL. */
void iop_lanes_remove(struct iop_lanes *lanes, void *lane, void (*release)(void *lane));

void iop_lanes_persist(struct iop_lanes *lanes, struct iop_state *state, size_t size,
                       void (*persist)(void *lane, struct iop_state *state));
void iop_lanes_free(struct iop_lanes *lanes, void (*release)(void *lane));

#endif
