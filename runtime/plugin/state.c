#include "runtime/plugin/state.h"

#include "schemas/formats/msgpack_tree.h"

struct iop_state iop_state_saver(struct iop_buffer *out) {
    return (struct iop_state){ .out = out };
}

struct iop_state iop_state_loader(const char *bytes, size_t size, struct iop_names *names) {
    return (struct iop_state){
        .loading = true, .in = bytes, .size = size, .names = names, .zone = iop_zone_create()
    };
}

bool iop_state_finish(struct iop_state *state) {
    msgpack_zone_free(state->zone);
    state->zone = NULL;
    return iop_state_require(state, state->offset == state->size);
}

void iop_state_copy(void (*persist)(void *item, struct iop_state *state), unsigned version,
                    void *from, void *to) {
    struct iop_buffer saved = { 0 };
    struct iop_state state = { .out = &saved, .version = version, .is_copy = true };
    persist(from, &state);
    state = iop_state_loader(saved.data, saved.size, NULL);
    state.version = version;
    state.is_copy = true;
    persist(to, &state);
    iop_state_finish(&state);
    iop_buffer_free(&saved);
}

static msgpack_object next(struct iop_state *state) {
    msgpack_object object = { .type = MSGPACK_OBJECT_NIL };
    if (!iop_state_require(state, state->offset < state->size))
        return object;
    int result = msgpack_unpack(state->in, state->size, &state->offset, state->zone, &object);
    if (!iop_state_require(state, result > 0))
        object.type = MSGPACK_OBJECT_NIL;
    return object;
}

static int64_t load_number(struct iop_state *state) {
    msgpack_object object = next(state);
    bool good = iop_state_require(state, object.type == MSGPACK_OBJECT_POSITIVE_INTEGER ||
                                             object.type == MSGPACK_OBJECT_NEGATIVE_INTEGER);
    return good ? object.via.i64 : 0;
}

void iop_state_i64(struct iop_state *state, int64_t *value) {
    if (state->loading)
        *value = load_number(state);
    else
        iop_put_signed(state->out, *value);
}

void iop_state_u64(struct iop_state *state, uint64_t *value) {
    iop_state_i64(state, (int64_t *)value);
}

static uint64_t bounded(struct iop_state *state, uint64_t value, uint64_t most) {
    iop_state_u64(state, &value);
    return iop_state_require(state, value <= most) ? value : 0;
}

void iop_state_u32(struct iop_state *state, uint32_t *value) {
    *value = (uint32_t)bounded(state, *value, UINT32_MAX);
}

bool iop_state_has(struct iop_state *state, bool present) {
    return bounded(state, present, 1);
}

void iop_state_bool(struct iop_state *state, bool *value) {
    *value = iop_state_has(state, *value);
}

void iop_state_side(struct iop_state *state, enum iop_side *side) {
    *side = (enum iop_side)bounded(state, *side, IOP_SERVER);
}

static void spill(struct iop_state *state) {
    if (state->spill)
        state->spill(state->context);
}

size_t iop_state_count(struct iop_state *state, size_t count) {
    spill(state);
    return bounded(state, count, state->loading ? state->size - state->offset : count);
}

/* By their bits, which is exact, and one byte for the many zeros. */
void iop_state_reals(struct iop_state *state, double *values, size_t count) {
    int64_t bits = 0;
    if (state->loading) {
        for (size_t i = 0; i < count; i++) {
            bits = load_number(state);
            memcpy(&values[i], &bits, sizeof bits);
        }
        return;
    }
    for (size_t i = 0; i < count; i++) {
        memcpy(&bits, &values[i], sizeof bits);
        if (bits == 0)
            iop_buffer_putc(state->out, 0);
        else
            iop_put_signed(state->out, bits);
    }
}

void iop_state_sum(struct iop_state *state, struct iop_sum *sum) {
    iop_state_reals(state, &sum->high, 1);
    iop_state_reals(state, &sum->low, 1);
}

void iop_state_counters(struct iop_state *state, struct iop_counters *counters) {
    iop_state_u64(state, &counters->present);

    IOP_EACH_BIT (i, counters->present)
        iop_state_u64(state, &counters->value[i]);
}

/* Returns whether a text was loaded. */
static bool transfer_text(struct iop_state *state, const char *text, const char **bytes,
                          size_t *size) {
    if (!state->loading) {
        iop_put_text(state->out, text);
        return false;
    }
    msgpack_object object = next(state);
    return object.type != MSGPACK_OBJECT_NIL &&
           iop_state_require(state, iop_unpack_bytes(&object, bytes, size));
}

void iop_state_text(struct iop_state *state, const char **text) {
    const char *bytes = NULL;
    size_t size = 0;
    if (transfer_text(state, *text, &bytes, &size))
        *text = memcpy(iop_alloc(size + 1), bytes, size);
}

void iop_state_name(struct iop_state *state, const struct iop_name **name) {
    const char *bytes = NULL;
    size_t size = 0;
    if (state->is_copy) {
        uint64_t address = (uintptr_t)*name;
        iop_state_u64(state, &address);
        *name = (const struct iop_name *)(uintptr_t)address; /* NOLINT(*-no-int-to-ptr) */
    } else if (transfer_text(state, *name ? (*name)->text : NULL, &bytes, &size))
        *name = iop_intern(state->names, bytes, size);
}

void iop_state_buffer(struct iop_state *state, struct iop_buffer *buffer) {
    const char *bytes = NULL;
    size_t size = 0;
    if (!state->loading) {
        iop_put_bin(state->out, buffer->data, buffer->size);
        spill(state);
    } else if (transfer_text(state, NULL, &bytes, &size)) {
        buffer->size = 0;
        iop_buffer_add(buffer, bytes, size);
    }
}

void iop_state_hosts(struct iop_state *state, struct iop_hosts *hosts) {
    IOP_STATE_LENGTH(state, *hosts);
    IOP_EACH (host, *hosts) {
        iop_state_name(state, host);
        iop_state_require(state, *host != NULL);
    }
}

size_t iop_state_name_index(struct iop_state *state, struct iop_name_index *name_index) {
    size_t count = iop_state_count(state, name_index->names.count);
    for (size_t i = 0; i < count; i++) {
        const struct iop_name *name = state->loading ? NULL : name_index->names.item[i];
        iop_state_name(state, &name);
        if (!iop_state_require(state, name && iop_name_index_number(name_index, name) == i))
            break;
    }
    return name_index->names.count;
}

void iop_state_queue(struct iop_state *state, struct iop_queue *queue,
                     void *(*persist)(void *context, void *item, struct iop_state *state),
                     void *context) {
    IOP_STATE_LENGTH(state, queue->runs);
    IOP_EACH (run, queue->runs) {
        iop_state_i64(state, &run->key);
        run->pointer = persist(context, run->pointer, state);
        struct iop_run_end end = { run->pointer, run->key };
        while (iop_state_has(state, end.item->next != NULL)) {
            iop_state_i64(state, &end.item->next_key);
            end.item->next = persist(context, end.item->next, state);
            end = (struct iop_run_end){ end.item->next, end.item->next_key };
        }
        for (size_t door = 0; door < IOP_QUEUE_DOORS; door++)
            if (iop_state_has(state, queue->latest[door].item == end.item))
                queue->latest[door] = end;
    }
}
