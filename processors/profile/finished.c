#include "processors/profile/finished.h"

/* Without the room that a buffer keeps for growing. */
static void trim(struct iop_buffer *bytes) {
    struct iop_buffer exact = { .data = iop_alloc(bytes->size), .size = bytes->size };
    exact.capacity = exact.size;
    if (exact.size > 0)
        memcpy(exact.data, bytes->data, exact.size);
    iop_buffer_free(bytes);
    *bytes = exact;
}

static struct iop_packed_window *add(struct iop_finished_windows *finished, uint32_t slot) {
    struct iop_packed_window *packed = iop_alloc(sizeof *packed);
    iop_sparse_add(&finished->by_slot, slot, packed);
    finished->slots = IOP_MAX(finished->slots, slot + 1);
    return packed;
}

void iop_finished_drop(struct iop_finished_windows *finished, uint32_t slot) {
    struct iop_packed_window *packed = iop_finished_at(finished, slot);
    iop_sparse_remove(&finished->by_slot, slot);
    if (packed)
        iop_buffer_free(&packed->bytes);
    free(packed);
}

void iop_finished_pack(struct iop_finished_windows *finished, struct iop_window *window) {
    struct iop_packed_window *packed = add(finished, window->slot);
    *packed =
        (struct iop_packed_window){ window->start, window->end, IOP_PROFILE_STATE_VERSION,
                                    window->terms.has_timeline, .published = window->published };
    iop_window_persist(window,
                       &(struct iop_state){ .out = &packed->bytes, .version = packed->version });
    trim(&packed->bytes);
}

static bool load(const struct iop_packed_window *packed, struct iop_window *window) {
    struct iop_state state = iop_state_loader(packed->bytes.data, packed->bytes.size, NULL);
    state.version = packed->version;
    iop_window_persist(window, &state);
    window->terms.has_timeline = packed->has_timeline;
    return iop_state_finish(&state);
}

void iop_finished_unpack(struct iop_finished_windows *finished, struct iop_window *window) {
    load(iop_finished_at(finished, window->slot), window);
    iop_finished_drop(finished, window->slot);
}

/* Damage must be found now, while the checkpoint can still be refused. */
static bool is_whole(const struct iop_packed_window *packed) {
    struct iop_window *window = iop_alloc(sizeof *window);
    bool is_good = packed->version <= IOP_PROFILE_STATE_VERSION && load(packed, window) &&
                   window->final && !window->revised;
    iop_window_destroy(window);
    return is_good;
}

static void persist_packed(struct iop_packed_window *packed, struct iop_state *state) {
    packed->has_timeline |= state->loading; /* as for a window that is not packed */
    iop_state_i64(state, &packed->start);
    iop_state_i64(state, &packed->end);
    iop_state_u32(state, &packed->version);
    iop_state_bool(state, &packed->published);
    iop_state_buffer(state, &packed->bytes);
    if (state->loading && iop_state_require(state, is_whole(packed)))
        trim(&packed->bytes);
}

void iop_finished_persist(struct iop_finished_windows *finished, struct iop_state *state) {
    uint32_t slot = 0;
    for (size_t left = finished->by_slot.count; (left = iop_state_count(state, left)) > 0; left--) {
        while (!state->loading && !iop_finished_at(finished, slot))
            slot++;
        iop_state_u32(state, &slot);
        struct iop_packed_window *packed = iop_finished_at(finished, slot);
        if (!iop_state_require(state, slot < 1U << 24 && state->loading == !packed))
            return;
        persist_packed(packed ? packed : add(finished, slot), state);
        slot++;
    }
}

void iop_finished_free(struct iop_finished_windows *finished) {
    for (uint32_t slot = 0; slot < finished->slots; slot++)
        iop_finished_drop(finished, slot);
    iop_sparse_free(&finished->by_slot);
}
