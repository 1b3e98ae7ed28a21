#include "runtime/series/job_series_state.h"

#include <stdio.h>

void iop_sample_persist(struct iop_sample *sample, struct iop_state *state) {
    iop_state_name(state, &sample->node);
    iop_state_name(state, &sample->fs);
    iop_state_text(state, &sample->job);
    iop_state_i64(state, &sample->t0);
    iop_state_i64(state, &sample->t1);
    iop_state_i64(state, &sample->interval);
    iop_state_i64(state, &sample->booted);
    iop_state_side(state, &sample->side);
    iop_state_bool(state, &sample->reset);
    iop_state_bool(state, &sample->metadata_target);
    iop_state_bool(state, &sample->lower_bound);
    iop_state_counters(state, &sample->counters);
    iop_state_counters(state, &sample->sizes);
    iop_state_require(state, sample->node && sample->fs);
}

static void persist_deferred(struct iop_deferred_list *list, struct iop_state *state) {
    IOP_STATE_LENGTH(state, *list);
    IOP_EACH (deferred, *list) {
        deferred->sample.job = deferred->has_job ? deferred->job : NULL;
        iop_sample_persist(&deferred->sample, state);
        if (state->loading && deferred->sample.job) {
            deferred->has_job = true;
            snprintf(deferred->job, sizeof deferred->job, "%s", deferred->sample.job);
            free((char *)deferred->sample.job);
        }
        deferred->sample.job = NULL;
        iop_state_bool(state, &deferred->is_likely);
        iop_state_bool(state, &deferred->was_denied);
    }
}

/* `bytes` holds the key, and then the value. */
static void persist_entry(struct iop_entry *entry, struct iop_buffer *bytes,
                          struct iop_state *state) {
    uint16_t *members[] = { &entry->key_size, &entry->missed, &entry->idle };
    iop_state_i64(state, &entry->time);
    for (size_t i = 0; i < IOP_COUNT_OF(members); i++) {
        uint32_t value = *members[i];
        iop_state_u32(state, &value);
        *members[i] = (uint16_t)value;
    }
    iop_state_buffer(state, bytes);
}

static void load_entries(struct iop_baseline_table *entries, struct iop_state *state) {
    struct iop_buffer bytes = { 0 };
    for (size_t left = iop_state_count(state, 0); left > 0; left--) {
        struct iop_entry head = { 0 };
        persist_entry(&head, &bytes, state);
        if (!iop_state_require(state, head.key_size < bytes.size && bytes.size <= UINT16_MAX))
            break;
        struct iop_bytes key = { (const uint8_t *)bytes.data, head.key_size };
        struct iop_entry **link = iop_baseline_table_find(entries, key);
        iop_baseline_table_put(entries, link, key,
                               (struct iop_bytes){ key.data + key.size, bytes.size - key.size },
                               head.time, (struct iop_entry_journal){ 0 });
        (*link)->missed = head.missed;
        (*link)->idle = head.idle;
    }
    iop_buffer_free(&bytes);
}

static void save_entries(const struct iop_baseline_table *entries, struct iop_state *state) {
    iop_state_count(state, entries->count);
    for (size_t i = 0; i < entries->buckets; i++)
        for (struct iop_entry *entry = entries->bucket[i]; entry; entry = entry->next)
            persist_entry(entry,
                          &(struct iop_buffer){ .data = (char *)entry->bytes,
                                                .size = (size_t)entry->key_size + entry->size },
                          state);
}

void iop_listing_persist_rest(struct iop_listing *listing, struct iop_state *state) {
    if (state->loading)
        load_entries(&listing->entries, state);
    else
        save_entries(&listing->entries, state);
    persist_deferred(&listing->balance.claims, state);
    persist_deferred(&listing->balance.withheld, state);
    iop_state_u32(state, &listing->balance.waits);
    iop_state_bool(state, &listing->has_total);
    iop_state_bool(state, &listing->awaits_entry);
}
