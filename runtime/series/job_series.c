/* An entry that the last listing lacked counts from zero, and so does one with another start time
 * or a fallen counter. One that returns with its old start time, or unchanged, was only skipped,
 * and goes on from its baseline. Before Lustre 2.15 entries have no start time. The target's total
 * then decides if it can, and otherwise the time for which the entry was idle or missing does. A
 * busy entry that was cleared and has outgrown its old values by the next listing cannot be told
 * from one that went on, and is short by those values. */
#include "runtime/series/job_series.h"

#include "runtime/series/auxiliary_counters.h"

#include <stdio.h>

/* For how many listings a missing entry is kept at least. A file that changes while it is read can
 * skip one. Saved baselines may also have 0. */
enum { KEPT_IF_LASTING = 1000 };

/* Bounds the memory when a target with very many busy entries goes. */
enum { MOST_LOSSES = 4096 };

/* A new entry with fewer bytes is believed without asking the total. */
#define LARGE IOP_BIT(30)

/* Lustre's default for how long an idle entry stays. */
#define EXPIRY (10 * IOP_MINUTE)

enum { KEY_LIMIT = IOP_JOB_ID_LIMIT + 1 + IOP_NAME_LIMIT };
enum { VALUE_LIMIT = 2 * IOP_PACKED_NUMBER + 2 * IOP_PACKED_COUNTERS };

struct baseline {
    uint64_t kept_for, epoch;
    uint64_t present;                    /* the counters that it has */
    struct iop_counters counters, sizes; /* without those that are zero */
};

static struct iop_bytes key_of(const struct iop_reading *reading, uint8_t *room) {
    size_t size = strnlen(reading->job, IOP_JOB_ID_LIMIT);
    memcpy(room, reading->job, size);
    if (reading->part) {
        room[size++] = 0;
        memcpy(room + size, reading->part->text, reading->part->length);
        size += reading->part->length;
    }
    return (struct iop_bytes){ room, size };
}

static struct iop_bytes pack(const struct iop_reading *reading, const struct iop_counters *counters,
                             uint64_t nonzero, uint8_t *room) {
    uint64_t kept_for = reading->lasting ? KEPT_IF_LASTING : IOP_MOST_SKIPS;
    uint8_t *end = iop_pack_number(iop_pack_number(room, kept_for), reading->epoch);
    end = iop_pack_counters(end, counters, nonzero);
    end = iop_pack_counters(end, &reading->sizes, iop_counters_nonzero(&reading->sizes));
    return (struct iop_bytes){ room, (size_t)(end - room) };
}

static struct iop_unpacker unpacker_of(const struct iop_entry *entry) {
    struct iop_bytes value = iop_entry_value(entry);
    return (struct iop_unpacker){ value.data, value.data + value.size };
}

static void unpack(const struct iop_entry *entry, struct baseline *baseline) {
    struct iop_unpacker in = unpacker_of(entry);
    baseline->kept_for = iop_unpack_number(&in);
    baseline->epoch = iop_unpack_number(&in);
    baseline->present = iop_unpack_counters(&in, &baseline->counters);
    iop_unpack_counters(&in, &baseline->sizes);
}

/* Returns false if a value fell. One that `before` lacks counts as zero. */
static bool subtract(const struct iop_counters *now, const struct iop_counters *before,
                     uint64_t which, struct iop_counters *increase) {
    uint64_t fallen = 0;
    increase->present = which;
    memcpy(increase->value, now->value,
           which ? (64 - (size_t)__builtin_clzll(which)) * sizeof *now->value : 0);
    IOP_EACH_BIT (i, which & before->present) {
        fallen |= (uint64_t)(now->value[i] < before->value[i]) << i;
        increase->value[i] = now->value[i] - before->value[i];
    }
    return !(fallen & ~IOP_AUXILIARY);
}

static void count_from_zero(const struct iop_reading *reading, struct iop_sample *sample) {
    iop_counters_copy(&sample->counters, &reading->counters);
    iop_counters_copy(&sample->sizes, &reading->sizes);
}

static uint16_t idle_after(uint16_t idle, iop_time from, iop_time to) {
    return (uint16_t)IOP_MIN(UINT16_MAX, idle + to / IOP_SECOND - from / IOP_SECOND);
}

static bool may_have_expired(const struct iop_entry *entry, iop_time time) {
    return entry->idle * IOP_SECOND + time - entry->time >= EXPIRY;
}

/* The sample has what the entry has done at least. If it began anew, it has done all that the
 * reading shows. The total decides that if it can, and otherwise what is likely does. */
static void doubt(struct iop_listing *listing, const struct iop_reading *reading, bool is_likely,
                  struct iop_sample *sample) {
    struct iop_sample rest = *sample;
    subtract(&reading->counters, &sample->counters, reading->counters.present & ~IOP_AUXILIARY,
             &rest.counters);
    subtract(&reading->sizes, &sample->sizes, reading->sizes.present, &rest.sizes);
    rest.sizes.present = iop_counters_nonzero(&rest.sizes);
    if (listing->has_total && iop_balance_claim(&listing->balance, &rest, is_likely))
        return;
    if (is_likely)
        count_from_zero(reading, sample);
    else
        sample->lower_bound = true;
}

/* Sets the sample's values, and in `left_out` the counts that a damaged entry lacks. */
static void compare(struct iop_listing *listing, const struct iop_entry *entry,
                    const struct iop_reading *reading, struct iop_sample *sample,
                    struct iop_counters *left_out) {
    struct baseline old;
    unpack(entry, &old);
    bool has_epochs = old.epoch && reading->epoch;
    bool rose = subtract(&reading->counters, &old.counters, reading->counters.present & old.present,
                         &sample->counters);
    if (!rose || (has_epochs && old.epoch != reading->epoch)) {
        sample->reset = entry->missed == 0;
        count_from_zero(reading, sample);
        return;
    }
    if (!subtract(&reading->sizes, &old.sizes, reading->sizes.present, &sample->sizes))
        sample->sizes.present = 0;
    IOP_EACH_BIT (i, old.present & ~reading->counters.present & ~IOP_TIME_COUNTERS)
        iop_counters_set(left_out, i, iop_counters_get(&old.counters, i, 0));
    if (has_epochs || reading->lasting)
        return;
    /* It can also have expired and returned between two listings, if it rested for long enough. */
    uint64_t rested = iop_counters_get(&sample->counters, IOP_AUX_CHANGED, 0);
    if (entry->missed > 0)
        doubt(listing, reading,
              entry->missed > IOP_MOST_SKIPS || may_have_expired(entry, listing->time), sample);
    else if (rested >= EXPIRY / IOP_SECOND && may_have_expired(entry, reading->time))
        doubt(listing, reading, false, sample);
}

/* An entry without a baseline is new, unless all listings so far have skipped it, as a first one
 * that was cut short does. Its age shows that, or else the total. */
static void take_unknown(struct iop_listing *listing, const struct iop_reading *reading,
                         struct iop_sample *sample) {
    const struct iop_counters *counters = &reading->counters;
    count_from_zero(reading, sample);
    if (sample->t0 == IOP_NO_TIME || reading->unsure)
        return;
    bool is_old = reading->age > reading->time - sample->t0 + IOP_MINUTE;
    bool may_be_old = reading->epoch ? (iop_time)(reading->epoch / 1000) < sample->t0
                                     : iop_counters_get(counters, IOP_READ_BYTES, 0) >= LARGE ||
                                           iop_counters_get(counters, IOP_WRITE_BYTES, 0) >= LARGE;
    if (!is_old && !(may_be_old && listing->has_total))
        return;
    memset(sample->counters.value, 0, sizeof sample->counters.value);
    sample->sizes.present = 0;
    doubt(listing, reading, listing->has_total, sample);
}

static enum iop_step repeat(const struct iop_entry *entry, const struct iop_reading *reading) {
    struct baseline old;
    unpack(entry, &old);
    uint64_t before = iop_counters_weight(&old.counters),
             now = iop_counters_weight(&reading->counters);
    if (now > before)
        return IOP_STEP_DISORDER;
    return now == before ? IOP_STEP_NOTHING : reading->unsure ? IOP_STEP_CUT : IOP_STEP_CONFLICT;
}

static bool is_unchanged(const struct iop_entry *entry, struct iop_bytes value) {
    return entry && entry->size == value.size &&
           memcmp(iop_entry_value(entry).data, value.data, value.size) == 0;
}

/* Returns whether any has risen, which only those in `nonzero` can have. */
static bool add_told(struct iop_counters *told, const struct iop_counters *increase,
                     uint64_t nonzero) {
    uint64_t risen = 0;
    IOP_EACH_BIT (i, increase->present & ~told->present)
        iop_counters_set(told, i, 0);
    IOP_EACH_BIT (i, increase->present & nonzero) {
        told->value[i] += increase->value[i];
        risen |= increase->value[i];
    }
    return risen;
}

static enum iop_step take_entry(struct iop_listing *listing, const struct iop_reading *reading,
                                struct iop_entry_journal journal, struct iop_sample *sample) {
    uint8_t key_room[KEY_LIMIT], value_room[VALUE_LIMIT];
    struct iop_bytes key = key_of(reading, key_room);
    uint64_t nonzero = iop_counters_nonzero(&reading->counters);
    struct iop_bytes value = pack(reading, &reading->counters, nonzero, value_room);
    struct iop_entry **link = iop_baseline_table_find(&listing->entries, key), *entry = *link;
    if (entry && entry->time == reading->time)
        return repeat(entry, reading);
    sample->t0 = entry ? IOP_MAX(entry->time, listing->time) : listing->time;
    if (reading->time <= sample->t0)
        return IOP_STEP_DISORDER;
    /* A server tells of idle jobs by its listing alone. A client's show that they were observed. */
    if (reading->side == IOP_SERVER && is_unchanged(entry, value)) {
        entry->idle = idle_after(entry->idle, entry->time, reading->time);
        entry->time = reading->time;
        entry->missed = 0;
        return IOP_STEP_NOTHING;
    }

    struct iop_counters next;
    next.present = 0;
    if (entry)
        compare(listing, entry, reading, sample, &next);
    else
        take_unknown(listing, reading, sample);
    if (reading->unsure && (sample->reset || !entry))
        return IOP_STEP_CUT;
    if (next.present) {
        iop_counters_add(&next, &reading->counters);
        value = pack(reading, &next, iop_counters_nonzero(&next), value_room);
    }
    if (is_unchanged(entry, value))
        journal.changes = NULL;
    iop_baseline_table_put(&listing->entries, link, key, value, reading->time, journal);
    if (sample->t0 == IOP_NO_TIME)
        return IOP_STEP_NOTHING;
    (*link)->idle = idle_after(0, sample->t0, reading->time);
    sample->sizes.present = iop_counters_nonzero(&sample->sizes);
    iop_auxiliary_apply(sample);
    bool says_nothing =
        !add_told(&listing->balance.told, &sample->counters, nonzero) && !sample->lower_bound;
    return reading->side == IOP_SERVER && entry && !sample->reset && says_nothing ? IOP_STEP_NOTHING
                                                                                  : IOP_STEP_SAMPLE;
}

/* For a walk over the entries, some of which may have gone with their last bytes. */
struct job_walk {
    struct iop_listing *listing;
    const struct iop_sample *model; /* for the names, the interval and t1 */
    struct iop_deferred_list *due;
    iop_time span;
};

static void tell_loss(const struct job_walk *walk, const struct iop_entry *entry,
                      const struct baseline *old) {
    if (walk->due->count >= MOST_LOSSES || entry->time >= walk->model->t1)
        return;
    struct iop_deferred *loss = IOP_PUSH(*walk->due);
    *loss = (struct iop_deferred){ *walk->model, .has_job = true };
    loss->sample.t0 = entry->time;
    loss->sample.lower_bound = true;
    loss->sample.counters = (struct iop_counters){ .present = old->present & ~IOP_AUXILIARY };
    loss->sample.sizes.present = 0;
    memcpy(loss->job, entry->bytes, IOP_MIN(entry->key_size, IOP_JOB_ID_LIMIT));
}

/* The listing's time is that of the one that has just ended. */
static bool outlives_listing(struct iop_entry *entry, void *context) {
    const struct job_walk *walk = context;
    struct iop_listing *listing = walk->listing;
    struct baseline old;
    if (entry->time >= listing->time)
        return true;
    unpack(entry, &old);
    /* Such an entry does not expire. It goes with its job, and may be busy to the last. */
    if (entry->missed == 0 && old.kept_for == KEPT_IF_LASTING)
        tell_loss(walk, entry, &old);
    if (entry->missed < UINT16_MAX)
        entry->missed++;
    uint64_t now = (uint64_t)(listing->time / IOP_SECOND);
    uint64_t changed = iop_counters_get(&old.counters, IOP_AUX_CHANGED,
                                        old.present & IOP_BIT(IOP_AUX_CHANGED) ? 0 : now);
    bool is_too_early = !may_have_expired(entry, listing->time);
    listing->awaits_entry |=
        is_too_early && entry->missed <= IOP_MOST_SKIPS && changed + EXPIRY / IOP_SECOND > now;
    return is_too_early || entry->missed <= IOP_MAX(old.kept_for, IOP_MOST_SKIPS);
}

static enum iop_step end_listing(struct iop_listing *listing, const struct iop_reading *reading,
                                 struct iop_entry_journal journal, struct iop_sample *sample,
                                 struct iop_deferred_list *due) {
    if (reading->time < listing->latest)
        return IOP_STEP_DISORDER;
    if (reading->unsure || reading->time == listing->time)
        return IOP_STEP_NOTHING;
    sample->t0 = listing->time;
    listing->time = reading->time;
    listing->awaits_entry = false;
    iop_baseline_table_sift(&listing->entries, outlives_listing,
                            &(struct job_walk){ listing, sample, due, 0 }, journal);
    count_from_zero(reading, sample);
    return sample->t0 == IOP_NO_TIME ? IOP_STEP_NOTHING : IOP_STEP_SAMPLE;
}

enum iop_step iop_listing_step(struct iop_listing *listing, const struct iop_reading *reading,
                               struct iop_entry_journal journal, struct iop_sample *sample,
                               struct iop_deferred_list *due) {
    /* The next listing has begun, which this one's end would have changed. */
    if (listing->time != IOP_NO_TIME && reading->time < listing->latest)
        return IOP_STEP_DISORDER;
    if (listing->latest == listing->time && reading->time > listing->time)
        iop_baseline_table_prefetch(&listing->entries);
    sample->reset = false;
    enum iop_step step = reading->kind == IOP_READING_ENTRY
                             ? take_entry(listing, reading, journal, sample)
                             : end_listing(listing, reading, journal, sample, due);
    listing->latest = IOP_MAX(listing->latest, reading->time);
    return step;
}

static bool tell_if_busy(struct iop_entry *entry, void *context) {
    const struct job_walk *walk = context;
    struct baseline old;
    if (entry->missed > 0 || entry->idle > walk->span / IOP_SECOND + 1)
        return true;
    unpack(entry, &old);
    if (old.counters.present & IOP_BYTE_COUNTERS)
        tell_loss(walk, entry, &old);
    return true;
}

void iop_listing_abandon(struct iop_listing *listing, const struct iop_sample *gone, iop_time span,
                         struct iop_deferred_list *due) {
    iop_balance_conclude(&listing->balance, due);
    iop_baseline_table_sift(&listing->entries, tell_if_busy,
                            &(struct job_walk){ listing, gone, due, span },
                            (struct iop_entry_journal){ 0 });
}

static bool keep_none(struct iop_entry *entry, void *context) {
    (void)entry;
    (void)context;
    return false;
}

void iop_listing_clear(struct iop_listing *listing, iop_time time,
                       struct iop_entry_journal journal) {
    iop_baseline_table_sift(&listing->entries, keep_none, NULL, journal);
    iop_baseline_table_free(&listing->entries);
    listing->time = time;
    listing->latest = IOP_MAX(listing->latest, time);
    listing->balance.told.present = 0;
    listing->awaits_entry = false;
}

iop_time iop_listing_earliest(const struct iop_listing *listing, iop_time from, iop_time to) {
    to = iop_balance_earliest(&listing->balance, from, to);
    if (listing->time != IOP_NO_TIME)
        return listing->time >= from ? IOP_MIN(to, listing->time) : to;
    /* Without listings each entry has a time of its own, which can lie anywhere in the span. */
    return listing->latest >= from ? from : to;
}

static bool move_time(struct iop_entry *entry, void *jump) {
    entry->time = IOP_MAX(0, entry->time + *(const iop_time *)jump);
    return true;
}

void iop_listing_shift(struct iop_listing *listing, iop_time jump) {
    if (listing->time != IOP_NO_TIME)
        listing->time = IOP_MAX(0, listing->time + jump);
    listing->latest = IOP_MAX(0, listing->latest + jump);
    iop_baseline_table_sift(&listing->entries, move_time, &jump, (struct iop_entry_journal){ 0 });
}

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
