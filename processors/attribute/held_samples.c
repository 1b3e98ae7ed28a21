#include "processors/attribute/held_samples.h"

struct held_sample {
    const struct iop_name *node;
    const char *job;
    iop_time t0, t1, interval;
    bool reset, metadata_target, lower_bound;
    uint64_t present, sizes;
    uint64_t value[]; /* one for each bit of `present`, and of `sizes` */
};

static struct held_sample *allocate(uint64_t present, uint64_t sizes) {
    size_t values = iop_bit_count(present) + iop_bit_count(sizes);
    struct held_sample *held = iop_alloc(sizeof *held + values * sizeof *held->value);
    held->present = present;
    held->sizes = sizes;
    return held;
}

void iop_held_add(struct iop_heap *held, const struct iop_sample *sample, iop_time from) {
    struct held_sample *copy = allocate(sample->counters.present, sample->sizes.present);
    copy->node = sample->node;
    copy->job = iop_strdup(sample->job);
    copy->t0 = sample->t0;
    copy->t1 = sample->t1;
    copy->lower_bound = sample->lower_bound;
    copy->interval = sample->interval;
    copy->reset = sample->reset;
    copy->metadata_target = sample->metadata_target;
    iop_counters_store(&sample->sizes, iop_counters_store(&sample->counters, copy->value));
    iop_heap_push(held, (struct iop_heap_entry){ from, .pointer = copy });
}

bool iop_held_take(struct iop_heap *held, const struct iop_fs_side *fs_side, iop_time until,
                   struct iop_sample *sample) {
    struct held_sample *copy = held->count ? held->item[0].pointer : NULL;
    if (!copy || copy->t1 > until)
        return false;
    sample->fs = fs_side->fs;
    sample->side = fs_side->side;
    sample->node = copy->node;
    sample->job = copy->job;
    iop_heap_pop(held);
    sample->t0 = copy->t0;
    sample->booted = 0;
    sample->lower_bound = copy->lower_bound;
    sample->t1 = copy->t1;
    sample->interval = copy->interval;
    sample->reset = copy->reset;
    sample->metadata_target = copy->metadata_target;
    iop_counters_load(&sample->sizes, copy->sizes,
                      iop_counters_load(&sample->counters, copy->present, copy->value));
    free(copy);
    return true;
}

void iop_held_persist(struct iop_heap *held, struct iop_state *state) {
    IOP_STATE_LENGTH(state, *held);
    IOP_EACH (entry, *held) {
        struct held_sample *copy = entry->pointer;
        uint64_t present = copy ? copy->present : 0, sizes = copy ? copy->sizes : 0;
        iop_state_i64(state, &entry->key);
        iop_state_u64(state, &present);
        iop_state_u64(state, &sizes);
        if (!copy)
            entry->pointer = copy = allocate(present, sizes);
        iop_state_name(state, &copy->node);
        iop_state_text(state, &copy->job);
        iop_state_i64(state, &copy->t1);
        iop_state_i64(state, &copy->interval);
        iop_state_bool(state, &copy->reset);
        iop_state_bool(state, &copy->metadata_target);
        if (state->version >= 2) {
            iop_state_i64(state, &copy->t0);
            iop_state_bool(state, &copy->lower_bound);
        } else {
            copy->t0 = entry->key;
        }
        for (size_t i = 0; i < iop_bit_count(present) + iop_bit_count(sizes); i++)
            iop_state_u64(state, &copy->value[i]);
        iop_state_require(state, copy->node != NULL);
    }
}

void iop_held_free(struct iop_heap *held) {
    IOP_EACH (entry, *held) {
        struct held_sample *copy = entry->pointer;
        free((char *)copy->job);
        free(copy);
    }
    free(held->item);
}
