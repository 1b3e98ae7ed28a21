#include "runtime/replay/holdback.h"

#include "runtime/series/job_series.h"

enum { MEMORY = 32 << 20, BLOCK_SIZE = 60 << 10 };

/* Packed items, of which it has at least one. */
struct iop_held_block {
    struct iop_buffer items;
    struct iop_held_block *next;
};

static const struct iop_packed_reading *item_at(const struct iop_held_block *block, size_t offset) {
    return (const void *)(block->items.data + offset);
}

/* Gives the item at *offset of *block, or NULL at the end, and moves both past it. */
static const struct iop_packed_reading *next_item(const struct iop_held_block **block,
                                                  size_t *offset) {
    if (*block && *offset == (*block)->items.size) {
        *block = (*block)->next;
        *offset = 0;
    }
    const struct iop_packed_reading *item = *block ? item_at(*block, *offset) : NULL;
    *offset += item ? item->size : 0;
    return item;
}

static void free_block(struct iop_held_block *block) {
    if (block)
        iop_buffer_free(&block->items);
    free(block);
}

__attribute__((noinline)) static void add_block(struct iop_holdback *held) {
    struct iop_held_block *block = held->spare ? held->spare : iop_alloc(sizeof *block);
    held->spare = block->next = NULL;
    block->items.size = 0;
    *(held->first ? &held->last->next : &held->first) = block;
    held->last = block;
}

/* Where to append one item. */
static struct iop_buffer *end_of_queue(struct iop_holdback *held) {
    if (!held->first || held->last->items.size >= BLOCK_SIZE)
        add_block(held);
    return &held->last->items;
}

/* The item lasts until the next one is kept or removed. There must be one. */
static inline const struct iop_packed_reading *remove_oldest(struct iop_holdback *held) {
    const struct iop_packed_reading *item = item_at(held->first, held->head);
    held->size -= item->size;
    held->head += item->size;
    if (held->head == held->first->items.size) {
        free_block(held->spare);
        held->spare = held->first;
        held->first = held->first->next;
        held->head = 0;
    }
    return item;
}

static inline void keep(struct iop_holdback *held, const struct iop_found *found) {
    const struct iop_packed_reading *item = iop_reading_pack(end_of_queue(held), found);
    held->size += item->size;
    held->newest = IOP_MAX(held->newest, item->time);
}

__attribute__((always_inline)) static inline int let_through(struct iop_holdback *held,
                                                             const struct iop_packed_reading *item,
                                                             iop_found_taker take, void *context,
                                                             struct iop_error *err) {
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
           held->size > MEMORY;
}

int iop_holdback_add(struct iop_holdback *held, const struct iop_found *found, iop_found_taker take,
                     void *context, struct iop_error *err) {
    int rc = 0;
    keep(held, found);
    while (rc == 0 && held->first && is_due(held, item_at(held->first, held->head)))
        rc = let_through(held, remove_oldest(held), take, context, err);
    return rc;
}

int iop_holdback_settle(struct iop_holdback *held, iop_found_taker take, void *context,
                        struct iop_error *err) {
    struct iop_holdback staying = { 0 };
    int rc = 0;
    while (rc == 0 && held->first) {
        const struct iop_packed_reading *item = remove_oldest(held);
        if (item->time <= held->cut) {
            rc = let_through(held, item, take, context, err);
        } else {
            iop_buffer_add(end_of_queue(&staying), item, item->size);
            staying.size += item->size;
        }
    }
    iop_holdback_free(held);
    held->first = staying.first;
    held->last = staying.last;
    held->size = staying.size;
    return rc;
}

int iop_holdback_read(const struct iop_holdback *held, iop_found_taker take, void *context,
                      struct iop_error *err) {
    int rc = 0;
    const struct iop_held_block *block = held->first;
    size_t at = held->head;
    for (const struct iop_packed_reading *item = NULL;
         rc == 0 && (item = next_item(&block, &at));) {
        union iop_unpacked_reading body;
        struct iop_found found = iop_reading_unpack(item, &body);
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

static void save_items(const struct iop_holdback *held, struct iop_state *state) {
    const struct iop_held_block *block = held->first;
    size_t at = held->head;
    for (const struct iop_packed_reading *item = NULL; (item = next_item(&block, &at));) {
        union iop_unpacked_reading body;
        iop_reading_unpack(item, &body);
        iop_state_has(state, true);
        persist_body(&body, iop_state_has(state, item->is_sample), state);
    }
}

void iop_holdback_persist(struct iop_holdback *held, struct iop_state *state) {
    iop_state_i64(state, &held->cut);
    iop_state_i64(state, &held->horizon);
    if (!state->loading)
        save_items(held, state);
    while (iop_state_has(state, false))
        load_item(held, state);
}

void iop_holdback_free(struct iop_holdback *held) {
    for (struct iop_held_block *next = NULL; held->first; held->first = next) {
        next = held->first->next;
        free_block(held->first);
    }
    free_block(held->spare);
    held->spare = NULL;
    held->head = held->size = 0;
}
