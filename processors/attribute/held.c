#include "processors/attribute/held.h"

struct held_sample {
    const struct iop_name *node;
    const char *job;
    iop_time t1, interval;
    bool reset, metadata_target;
    uint64_t present;
    uint64_t value[]; /* one for each bit of `present` */
};

static struct held_sample *allocate(uint64_t present) {
    size_t values = (size_t)__builtin_popcountll(present);
    struct held_sample *held = iop_alloc(sizeof *held + values * sizeof *held->value);
    held->present = present;
    return held;
}

void iop_held_add(struct iop_heap *held, const struct iop_sample *sample) {
    struct held_sample *copy = allocate(sample->counters.present);
    copy->node = sample->node;
    copy->job = iop_strdup(sample->job);
    copy->t1 = sample->t1;
    copy->interval = sample->interval;
    copy->reset = sample->reset;
    copy->metadata_target = sample->metadata_target;
    uint64_t *value = copy->value;
    IOP_EACH_BIT (i, copy->present)
        *value++ = sample->counters.value[i];
    iop_heap_push(held, (struct iop_heap_entry){ sample->t0, .pointer = copy });
}

bool iop_held_take(struct iop_heap *held, const struct iop_lane *lane, iop_time until,
                   struct iop_sample *sample) {
    struct held_sample *copy = held->count ? held->item[0].pointer : NULL;
    if (!copy || copy->t1 > until)
        return false;
    sample->fs = lane->fs;
    sample->side = lane->side;
    sample->node = copy->node;
    sample->job = copy->job;
    sample->t0 = iop_heap_pop(held).key;
    sample->t1 = copy->t1;
    sample->interval = copy->interval;
    sample->reset = copy->reset;
    sample->metadata_target = copy->metadata_target;
    sample->counters.present = copy->present;
    const uint64_t *value = copy->value;
    IOP_EACH_BIT (i, copy->present)
        sample->counters.value[i] = *value++;
    free(copy);
    return true;
}

void iop_held_persist(struct iop_heap *held, struct iop_state *state) {
    IOP_STATE_LENGTH(state, *held);
    IOP_EACH (entry, *held) {
        struct held_sample *copy = entry->pointer;
        uint64_t present = copy ? copy->present : 0;
        iop_state_i64(state, &entry->key);
        iop_state_u64(state, &present);
        if (!copy)
            entry->pointer = copy = allocate(present);
        iop_state_name(state, &copy->node);
        iop_state_text(state, &copy->job);
        iop_state_i64(state, &copy->t1);
        iop_state_i64(state, &copy->interval);
        iop_state_bool(state, &copy->reset);
        iop_state_bool(state, &copy->metadata_target);
        for (int i = 0; i < __builtin_popcountll(present); i++)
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
