#include "processors/load/bins.h"

/* Its bytes are empty while the bin is open again. */
struct packed_bin {
    iop_time start;
    struct iop_buffer bytes;
};

static void persist_causes(void *item, struct iop_state *state) {
    struct iop_load_causes *causes = item;
    iop_tally_persist(&causes->jobs, state);
    iop_tally_persist(&causes->unknown_ids, state);
    iop_tally_persist(&causes->folded.users, state);
    iop_tally_persist(&causes->folded.programs, state);
    iop_amounts_persist(&causes->unattributed, state);
}

static void persist_bin(struct iop_load_bin *bin, struct iop_state *state) {
    iop_state_i64(state, &bin->start);
    iop_state_i64(state, &bin->end);
    iop_state_i64(state, &bin->heard);
    iop_amounts_persist(&bin->all, state);
    iop_tally_persist(&bin->targets, state);
    persist_causes(&bin->causes, state);
    if (state->version < 4) {
        bin->first = bin->start;
        bin->last = bin->end;
        return;
    }
    iop_state_i64(state, &bin->first);
    iop_state_i64(state, &bin->last);
    iop_state_u64(state, &bin->revision);
    if (!iop_state_has(state, bin->draft))
        return;
    bin->draft = bin->draft ? bin->draft : iop_alloc(sizeof *bin->draft);
    persist_causes(bin->draft, state);
}

static void free_causes(struct iop_load_causes *causes) {
    iop_tally_free(&causes->jobs);
    iop_tally_free(&causes->unknown_ids);
    iop_rollup_free(&causes->folded);
}

void iop_load_bin_begin_draft(struct iop_load_bin *bin) {
    if (bin->draft)
        return;
    bin->draft = iop_alloc(sizeof *bin->draft);
    iop_state_copy(persist_causes, IOP_LOAD_STATE_VERSION, &bin->causes, bin->draft);
}

void iop_load_bin_drop_draft(struct iop_load_bin *bin) {
    if (bin->draft)
        free_causes(bin->draft);
    free(bin->draft);
    bin->draft = NULL;
}

static void free_bin(struct iop_load_bin *bin) {
    iop_load_bin_drop_draft(bin);
    iop_tally_free(&bin->targets);
    free_causes(&bin->causes);
    free(bin);
}

static struct iop_load_bin **recent_bin(struct iop_load_bins *bins, iop_time start,
                                        iop_time interval) {
    return &bins->recent[(uint64_t)(start / interval) % IOP_COUNT_OF(bins->recent)];
}

/* The bytes go into checkpoints as they are, so they have their own version. */
static void pack(struct iop_load_bin *bin, struct packed_bin *packed) {
    struct iop_buffer bytes = { 0 };
    struct iop_state saver = iop_state_saver(&bytes);
    saver.version = IOP_LOAD_STATE_VERSION;
    iop_state_u32(&saver, &saver.version);
    persist_bin(bin, &saver);
    packed->bytes = (struct iop_buffer){ memcpy(iop_alloc(bytes.size), bytes.data, bytes.size),
                                         bytes.size, bytes.size };
    iop_buffer_free(&bytes);
}

static void unpack(struct packed_bin *packed, struct iop_load_bin *bin) {
    struct iop_state loader = iop_state_loader(packed->bytes.data, packed->bytes.size, NULL);
    iop_state_u32(&loader, &loader.version);
    persist_bin(bin, &loader);
    iop_state_finish(&loader);
    free(packed->bytes.data);
    packed->bytes = (struct iop_buffer){ 0 };
}

struct iop_load_bin *iop_load_bin_at(struct iop_load_bins *bins, iop_time start,
                                     iop_time interval) {
    struct iop_load_bin **recent = recent_bin(bins, start, interval);
    if (*recent && (*recent)->start == start)
        return *recent;
    struct iop_load_bin *bin = iop_map_get(&bins->by_start, &start, sizeof start);
    if (bin)
        return *recent = bin;
    struct packed_bin *packed = iop_map_get(&bins->packed_by_start, &start, sizeof start);
    bin = iop_alloc(sizeof *bin);
    if (packed)
        unpack(packed, bin);
    else
        *bin = (struct iop_load_bin){ .end = start + interval, .first = IOP_FOREVER };
    bin->start = start;
    iop_map_put(&bins->by_start, &start, sizeof start, bin);
    iop_heap_push(&bins->open, (struct iop_heap_entry){ bin->end, .pointer = bin });
    return *recent = bin;
}

void iop_load_bins_put_away(struct iop_load_bins *bins, struct iop_load_bin *bin) {
    struct packed_bin *packed = iop_map_get(&bins->packed_by_start, &bin->start, sizeof bin->start);
    if (!packed && bin->end > bins->dropped_until) {
        packed = iop_alloc(sizeof *packed);
        packed->start = bin->start;
        iop_map_put(&bins->packed_by_start, &bin->start, sizeof bin->start, packed);
        iop_heap_push(&bins->packed, (struct iop_heap_entry){ bin->end, .pointer = packed });
    }
    if (packed)
        pack(bin, packed);
    iop_map_remove(&bins->by_start, &bin->start, sizeof bin->start);
    memset(bins->recent, 0, sizeof bins->recent);
    free_bin(bin);
}

void iop_load_bins_drop(struct iop_load_bins *bins, iop_time time) {
    bins->dropped_until = IOP_MAX(bins->dropped_until, time);
    while (bins->packed.count > 0 && iop_heap_least(&bins->packed) <= time) {
        struct packed_bin *packed = iop_heap_pop(&bins->packed).pointer;
        iop_map_remove(&bins->packed_by_start, &packed->start, sizeof packed->start);
        free(packed->bytes.data);
        free(packed);
    }
}

void iop_load_bins_forget(struct iop_load_bins *bins, uint32_t slot) {
    const struct iop_heap *heaps[] = { &bins->open, &bins->unsettled };
    for (size_t i = 0; i < IOP_COUNT_OF(heaps); i++) {
        IOP_EACH (entry, *heaps[i]) {
            struct iop_load_bin *bin = entry->pointer;
            iop_tally_forget(&bin->causes.jobs, slot);
            if (bin->draft)
                iop_tally_forget(&bin->draft->jobs, slot);
        }
    }
}

static void persist_heap(struct iop_load_bins *bins, struct iop_heap *heap,
                         struct iop_state *state) {
    IOP_STATE_LENGTH(state, *heap);
    IOP_EACH (entry, *heap) {
        struct iop_load_bin *bin = entry->pointer ? entry->pointer : iop_alloc(sizeof *bin);
        persist_bin(bin, state);
        *entry = (struct iop_heap_entry){ bin->end, .pointer = bin };
        iop_map_put(&bins->by_start, &bin->start, sizeof bin->start, bin);
    }
}

void iop_load_bins_persist(struct iop_load_bins *bins, struct iop_state *state) {
    iop_state_i64(state, &bins->dropped_until);
    persist_heap(bins, &bins->open, state);
    if (state->version < 4)
        return;
    persist_heap(bins, &bins->unsettled, state);
    IOP_STATE_LENGTH(state, bins->packed);
    IOP_EACH (entry, bins->packed) {
        struct packed_bin *packed = entry->pointer ? entry->pointer : iop_alloc(sizeof *packed);
        entry->pointer = packed;
        iop_state_i64(state, &entry->key);
        iop_state_i64(state, &packed->start);
        if (iop_state_has(state, packed->bytes.size > 0))
            iop_state_buffer(state, &packed->bytes);
        iop_map_put(&bins->packed_by_start, &packed->start, sizeof packed->start, packed);
    }
}

void iop_load_bins_free(struct iop_load_bins *bins) {
    iop_load_bins_drop(bins, IOP_FOREVER);
    IOP_EACH (entry, bins->open)
        free_bin(entry->pointer);
    IOP_EACH (entry, bins->unsettled)
        free_bin(entry->pointer);
    free(bins->open.item);
    free(bins->unsettled.item);
    free(bins->packed.item);
    iop_map_free(&bins->by_start);
    iop_map_free(&bins->packed_by_start);
}
