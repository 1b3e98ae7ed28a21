#include "processors/load/bins.h"

/* It has the whole bin, or its bytes, or neither while the bin is open again. */
struct kept_bin {
    iop_time start;
    struct iop_load_bin *whole;
    struct iop_buffer bytes;
};

static void persist_causes(struct iop_load_causes *causes, struct iop_state *state) {
    iop_tally_persist(&causes->jobs, state);
    iop_tally_persist(&causes->unknown_ids, state);
    iop_tally_persist(&causes->folded.by[IOP_BY_USER], state);
    iop_tally_persist(&causes->folded.by[IOP_BY_PROGRAM], state);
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
        bin->nodes.is_cut = true;
        return;
    }
    iop_state_i64(state, &bin->first);
    iop_state_i64(state, &bin->last);
    iop_state_u64(state, &bin->revision);
    iop_node_loads_persist(&bin->nodes, state);
    if (!iop_state_has(state, bin->draft))
        return;
    bin->draft = bin->draft ? bin->draft : iop_alloc(sizeof *bin->draft);
    persist_causes(bin->draft, state);
}

static void free_causes(struct iop_load_causes *causes) {
    iop_tally_free(&causes->jobs);
    iop_tally_free(&causes->unknown_ids);
    iop_rollup_free(&causes->folded);
    iop_amounts_free(&causes->unattributed);
}

void iop_load_bin_begin_draft(struct iop_load_bin *bin) {
    if (bin->draft)
        return;
    bin->draft = iop_alloc(sizeof *bin->draft);
    iop_tally_copy(&bin->draft->jobs, &bin->causes.jobs);
    iop_tally_copy(&bin->draft->unknown_ids, &bin->causes.unknown_ids);
    for (size_t i = 0; i < IOP_GROUPINGS; i++)
        iop_tally_copy(&bin->draft->folded.by[i], &bin->causes.folded.by[i]);
    iop_amounts_merge(&bin->draft->unattributed, &bin->causes.unattributed);
}

void iop_load_bin_drop_draft(struct iop_load_bin *bin) {
    if (bin->draft)
        free_causes(bin->draft);
    free(bin->draft);
    bin->draft = NULL;
}

static void free_bin(struct iop_load_bin *bin) {
    iop_load_bin_drop_draft(bin);
    iop_amounts_free(&bin->all);
    iop_tally_free(&bin->targets);
    iop_tally_free(&bin->nodes.tally);
    free_causes(&bin->causes);
    free(bin);
}

/* The bytes go into checkpoints as they are, so they have their own version. */
static void pack(struct kept_bin *kept) {
    struct iop_buffer bytes = { 0 };
    struct iop_state saver = iop_state_saver(&bytes);
    saver.version = IOP_LOAD_STATE_VERSION;
    iop_state_u32(&saver, &saver.version);
    persist_bin(kept->whole, &saver);
    kept->bytes = (struct iop_buffer){ memcpy(iop_alloc(bytes.size), bytes.data, bytes.size),
                                       bytes.size, bytes.size };
    iop_buffer_free(&bytes);
    free_bin(kept->whole);
    kept->whole = NULL;
}

static void unpack(struct kept_bin *kept, struct iop_load_bin *bin) {
    struct iop_state loader = iop_state_loader(kept->bytes.data, kept->bytes.size, NULL);
    iop_state_u32(&loader, &loader.version);
    persist_bin(bin, &loader);
    iop_state_finish(&loader);
    free(kept->bytes.data);
    kept->bytes = (struct iop_buffer){ 0 };
}

static struct iop_load_bin *reopen(struct kept_bin *kept) {
    struct iop_load_bin *bin = kept->whole ? kept->whole : iop_alloc(sizeof *bin);
    if (!kept->whole)
        unpack(kept, bin);
    kept->whole = NULL;
    return bin;
}

/* Where many are open, one long sample may be all that they have. */
static struct iop_load_bin *make_bin(const struct iop_load_bins *bins, iop_time end) {
    enum { FEW_BINS = 32 };
    struct iop_load_bin *bin = iop_alloc(sizeof *bin);
    bin->end = end;
    bin->first = IOP_FOREVER;
    if (bins->open.count >= FEW_BINS)
        return bin;
    iop_tally_expect(&bin->causes.jobs, bins->usual_jobs, bins->usual_slots);
    iop_tally_expect(&bin->nodes.tally, bins->usual_nodes, bins->usual_node_ids);
    return bin;
}

struct iop_load_bin *iop_load_bin_open(struct iop_load_bins *bins, iop_time start,
                                       iop_time interval) {
    struct iop_load_bin *bin = iop_map_get(&bins->by_start, &start, sizeof start);
    if (bin)
        return bin;
    struct kept_bin *kept = iop_map_get(&bins->kept_by_start, &start, sizeof start);
    bin = kept ? reopen(kept) : make_bin(bins, start + interval);
    bin->start = start;
    iop_map_put(&bins->by_start, &start, sizeof start, bin);
    iop_heap_push(&bins->open, (struct iop_heap_entry){ bin->end, .pointer = bin });
    return bin;
}

static void keep(struct kept_bin *kept, struct iop_load_bin *bin) {
    iop_tally_drop_indexes(&bin->targets);
    iop_tally_drop_indexes(&bin->nodes.tally);
    iop_tally_drop_indexes(&bin->causes.jobs);
    iop_tally_drop_indexes(&bin->causes.unknown_ids);
    kept->whole = bin;
}

void iop_load_bins_put_away(struct iop_load_bins *bins, struct iop_load_bin *bin) {
    struct kept_bin *kept = iop_map_get(&bins->kept_by_start, &bin->start, sizeof bin->start);
    if (!kept && bin->end > bins->dropped_until) {
        kept = iop_alloc(sizeof *kept);
        kept->start = bin->start;
        iop_map_put(&bins->kept_by_start, &bin->start, sizeof bin->start, kept);
        iop_heap_push(&bins->kept, (struct iop_heap_entry){ bin->end, .pointer = kept });
    }
    iop_map_remove(&bins->by_start, &bin->start, sizeof bin->start);
    memset(bins->recent, 0, sizeof bins->recent);
    bins->usual_jobs = bin->causes.jobs.count;
    bins->usual_slots = bin->causes.jobs.by_number.low.count;
    if (kept)
        keep(kept, bin);
    else
        free_bin(bin);
}

void iop_load_bins_drop(struct iop_load_bins *bins, iop_time time) {
    bins->dropped_until = IOP_MAX(bins->dropped_until, time);
    while (bins->kept.count > 0 && iop_heap_least(&bins->kept) <= time) {
        struct kept_bin *kept = iop_heap_pop(&bins->kept).pointer;
        iop_map_remove(&bins->kept_by_start, &kept->start, sizeof kept->start);
        if (kept->whole)
            free_bin(kept->whole);
        free(kept->bytes.data);
        free(kept);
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
    IOP_STATE_LENGTH(state, bins->kept);
    IOP_EACH (entry, bins->kept) {
        struct kept_bin *kept = entry->pointer ? entry->pointer : iop_alloc(sizeof *kept);
        entry->pointer = kept;
        if (kept->whole)
            pack(kept);
        iop_state_i64(state, &entry->key);
        iop_state_i64(state, &kept->start);
        if (iop_state_has(state, kept->bytes.size > 0))
            iop_state_buffer(state, &kept->bytes);
        iop_map_put(&bins->kept_by_start, &kept->start, sizeof kept->start, kept);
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
    free(bins->kept.item);
    iop_map_free(&bins->by_start);
    iop_map_free(&bins->kept_by_start);
}
