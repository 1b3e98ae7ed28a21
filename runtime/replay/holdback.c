#include "runtime/replay/holdback.h"

#include "runtime/series/job_series.h"

enum { MEMORY = 32 << 20 };

static const struct iop_packed_reading *item_at(const struct iop_holdback *held, size_t offset) {
    return (const void *)(held->items.data + offset);
}

static void keep(struct iop_holdback *held, const struct iop_found *found) {
    iop_time time = iop_reading_pack(&held->items, found)->time;
    held->newest = IOP_MAX(held->newest, time);
}

static int let_through(struct iop_holdback *held, const struct iop_packed_reading *item,
                       iop_found_taker take, void *context, struct iop_error *err) {
    union iop_unpacked_reading body;
    struct iop_found found = iop_reading_unpack(item, &body);
    bool has_rate = found.sample && found.sample->t1 - item->time <= held->max_gap;
    held->cut = IOP_MAX(held->cut, item->time);
    held->horizon = IOP_MAX(held->horizon, has_rate ? found.sample->t1 : item->time);
    return take(context, &found, err);
}

/* Samples go by their beginnings, and a file has them by their ends. */
static bool is_due(const struct iop_holdback *held, const struct iop_packed_reading *item) {
    return item->time < held->newest - IOP_HOLDBACK - (item->is_sample ? held->max_gap : 0) ||
           held->items.size - held->head > MEMORY;
}

int iop_holdback_add(struct iop_holdback *held, const struct iop_found *found, iop_found_taker take,
                     void *context, struct iop_error *err) {
    int rc = 0;
    keep(held, found);
    while (rc == 0 && held->head < held->items.size && is_due(held, item_at(held, held->head))) {
        const struct iop_packed_reading *item = item_at(held, held->head);
        held->head += item->size;
        rc = let_through(held, item, take, context, err);
    }
    if (held->head > held->items.size / 3) {
        held->items.size -= held->head;
        memmove(held->items.data, held->items.data + held->head, held->items.size);
        held->head = 0;
    }
    return rc;
}

int iop_holdback_settle(struct iop_holdback *held, iop_found_taker take, void *context,
                        struct iop_error *err) {
    size_t end = 0;
    int rc = 0;
    while (rc == 0 && held->head < held->items.size) {
        const struct iop_packed_reading *item = item_at(held, held->head);
        size_t size = item->size;
        if (item->time <= held->cut) {
            rc = let_through(held, item, take, context, err);
        } else {
            memmove(held->items.data + end, item, size);
            end += size;
        }
        held->head += size;
    }
    held->head = 0;
    held->items.size = end;
    return rc;
}

int iop_holdback_read(const struct iop_holdback *held, iop_found_taker take, void *context,
                      struct iop_error *err) {
    int rc = 0;
    for (size_t at = held->head; rc == 0 && at < held->items.size; at += item_at(held, at)->size) {
        union iop_unpacked_reading body;
        struct iop_found found = iop_reading_unpack(item_at(held, at), &body);
        rc = take(context, &found, err);
    }
    return rc;
}

static void persist_reading(struct iop_reading *reading, struct iop_state *state) {
    uint32_t kind = reading->kind;
    iop_state_name(state, &reading->node);
    iop_state_name(state, &reading->fs);
    iop_state_name(state, &reading->part);
    iop_state_name(state, &reading->cluster);
    iop_state_text(state, &reading->job);
    iop_state_i64(state, &reading->time);
    iop_state_u64(state, &reading->epoch);
    iop_state_i64(state, &reading->age);
    iop_state_u64(state, &reading->narrow);
    iop_state_u32(state, &reading->time_step);
    iop_state_side(state, &reading->side);
    iop_state_u32(state, &kind);
    iop_state_bool(state, &reading->unsure);
    iop_state_bool(state, &reading->lasting);
    iop_state_bool(state, &reading->metadata_target);
    iop_state_bool(state, &reading->lower_bound);
    iop_state_counters(state, &reading->counters);
    iop_state_counters(state, &reading->sizes);
    if (iop_state_require(state, kind <= IOP_READING_GAUGE && reading->node &&
                                     (reading->fs || kind == IOP_READING_RESET)))
        reading->kind = kind;
}

static void persist_body(union iop_unpacked_reading *body, bool is_sample,
                         struct iop_state *state) {
    if (is_sample)
        iop_sample_persist(&body->sample, state);
    else
        persist_reading(&body->reading, state);
}

static void load_item(struct iop_holdback *held, struct iop_state *state) {
    union iop_unpacked_reading body;
    struct iop_found found = { .file = "the end of the earlier replay" };
    bool is_sample = iop_state_has(state, false);
    persist_body(memset(&body, 0, sizeof body), is_sample, state);
    found.sample = is_sample ? &body.sample : NULL;
    found.reading = is_sample ? NULL : &body.reading;
    if (!state->failed)
        keep(held, &found);
    free((char *)(is_sample ? body.sample.job : body.reading.job));
}

void iop_holdback_persist(struct iop_holdback *held, struct iop_state *state) {
    iop_state_i64(state, &held->cut);
    iop_state_i64(state, &held->horizon);
    for (size_t at = held->head; iop_state_has(state, at < held->items.size);) {
        if (state->loading) {
            load_item(held, state);
            continue;
        }
        union iop_unpacked_reading body;
        const struct iop_packed_reading *item = item_at(held, at);
        iop_reading_unpack(item, &body);
        persist_body(&body, iop_state_has(state, item->is_sample), state);
        at += item->size;
    }
}
