#include "runtime/plugin/lane.h"

void *iop_lanes_add(struct iop_lanes *lanes, const struct iop_name *fs, enum iop_side side,
                    size_t size) {
    struct iop_lane *lane = iop_alloc(size);
    *lane = (struct iop_lane){ fs, side };
    IOP_AT(lanes->by_name, 2 * (size_t)fs->id + side) = lane;
    *IOP_PUSH(*lanes) = lane;
    return lane;
}

void iop_lanes_remove(struct iop_lanes *lanes, void *lane, void (*release)(void *lane)) {
    const struct iop_lane *key = lane;
    size_t kept = 0;
    IOP_EACH (other, *lanes)
        if (*other != lane)
            lanes->item[kept++] = *other;
    lanes->count = kept;
    lanes->by_name.item[2 * (size_t)key->fs->id + key->side] = NULL;
    if (release)
        release(lane);
    free(lane);
}

void iop_lanes_persist(struct iop_lanes *lanes, struct iop_state *state, size_t size,
                       void (*persist)(void *lane, struct iop_state *state)) {
    size_t count = iop_state_count(state, lanes->count);
    for (size_t i = 0; i < count; i++) {
        struct iop_lane key =
            state->loading ? (struct iop_lane){ 0 } : *(struct iop_lane *)lanes->item[i];
        iop_state_name(state, &key.fs);
        iop_state_side(state, &key.side);
        if (!iop_state_require(state, key.fs != NULL))
            return;
        persist(iop_lanes_get(lanes, key.fs, key.side, size), state);
    }
}

void iop_lanes_free(struct iop_lanes *lanes, void (*release)(void *lane)) {
    IOP_EACH (lane, *lanes) {
        if (release)
            release(*lane);
        free(*lane);
    }
    free(lanes->item);
    free(lanes->by_name.item);
}
