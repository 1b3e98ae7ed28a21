#include "runtime/plugin/lane.h"

/* The order must not follow the input's. If both sides see a trouble at one instant, it decides
 * which of them the alert speaks of. */
static bool precedes(const struct iop_lane *a, const struct iop_lane *b) {
    return a->fs == b->fs ? a->side < b->side : strcmp(a->fs->text, b->fs->text) < 0;
}

void *iop_lanes_add(struct iop_lanes *lanes, const struct iop_name *fs, enum iop_side side,
                    size_t size) {
    struct iop_lane *lane = iop_alloc(size);
    *lane = (struct iop_lane){ fs, side };
    IOP_AT(lanes->by_name, 2 * (size_t)fs->id + side) = lane;
    void **place = IOP_PUSH(*lanes);
    for (; place > lanes->item && precedes(lane, place[-1]); place--)
        place[0] = place[-1];
    *place = lane;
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
