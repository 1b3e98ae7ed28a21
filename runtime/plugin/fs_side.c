#include "runtime/plugin/fs_side.h"

/* The order must not follow the input's. If both sides see a trouble at one instant, it decides
 * which of them the alert speaks of. */
static bool precedes(const struct iop_fs_side *a, const struct iop_fs_side *b) {
    return a->fs == b->fs ? a->side < b->side : strcmp(a->fs->text, b->fs->text) < 0;
}

void *iop_fs_sides_add(struct iop_fs_sides *fs_sides, const struct iop_name *fs, enum iop_side side,
                       size_t size) {
    struct iop_fs_side *fs_side = iop_alloc(size);
    *fs_side = (struct iop_fs_side){ fs, side };
    IOP_AT(fs_sides->by_name, 2 * (size_t)fs->id + side) = fs_side;
    void **place = IOP_PUSH(*fs_sides);
    for (; place > fs_sides->item && precedes(fs_side, place[-1]); place--)
        place[0] = place[-1];
    *place = fs_side;
    return fs_side;
}

void iop_fs_sides_remove(struct iop_fs_sides *fs_sides, void *fs_side,
                         void (*release)(void *fs_side)) {
    const struct iop_fs_side *key = fs_side;
    size_t kept = 0;
    IOP_EACH (other, *fs_sides)
        if (*other != fs_side)
            fs_sides->item[kept++] = *other;
    fs_sides->count = kept;
    fs_sides->by_name.item[2 * (size_t)key->fs->id + key->side] = NULL;
    if (release)
        release(fs_side);
    free(fs_side);
}

void iop_fs_sides_persist(struct iop_fs_sides *fs_sides, struct iop_state *state, size_t size,
                          void (*persist)(void *fs_side, struct iop_state *state)) {
    size_t count = iop_state_count(state, fs_sides->count);
    for (size_t i = 0; i < count; i++) {
        struct iop_fs_side key =
            state->loading ? (struct iop_fs_side){ 0 } : *(struct iop_fs_side *)fs_sides->item[i];
        iop_state_name(state, &key.fs);
        iop_state_side(state, &key.side);
        if (!iop_state_require(state, key.fs != NULL))
            return;
        persist(iop_fs_sides_get(fs_sides, key.fs, key.side, size), state);
    }
}

void iop_fs_sides_free(struct iop_fs_sides *fs_sides, void (*release)(void *fs_side)) {
    IOP_EACH (fs_side, *fs_sides) {
        if (release)
            release(*fs_side);
        free(*fs_side);
    }
    free(fs_sides->item);
    free(fs_sides->by_name.item);
}
