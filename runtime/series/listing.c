#include "runtime/series/listing.h"

/* For how many listings a missing entry is kept. A file that changes while it is read can skip one,
 * which shows when it returns with the same epoch, or sooner than it could have expired. */
enum { KEPT_IF_TIMELY = 0, KEPT_WITH_EPOCH = 3, KEPT_IF_LASTING = 1000 };

/* Lustre's default for how long an idle entry stays. */
#define EXPIRY (10 * IOP_MINUTE)

enum { KEY_LIMIT = IOP_JOB_ID_LIMIT + 1 + IOP_NAME_LIMIT };
enum { VALUE_LIMIT = 2 * IOP_PACKED_NUMBER + 2 * IOP_PACKED_COUNTERS };

struct baseline {
    uint64_t kept_for, epoch;
    struct iop_counters counters, sizes;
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
                             uint8_t *room) {
    uint64_t kept_for = reading->lasting ? KEPT_IF_LASTING
                        : reading->epoch ? KEPT_WITH_EPOCH
                                         : KEPT_IF_TIMELY;
    uint8_t *end = iop_pack_number(iop_pack_number(room, kept_for), reading->epoch);
    end = iop_pack_counters(iop_pack_counters(end, counters), &reading->sizes);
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
    iop_unpack_counters(&in, &baseline->counters);
    iop_unpack_counters(&in, &baseline->sizes);
}

/* Returns false if a value fell. One that `before` lacks counts as zero. */
static bool subtract(const struct iop_counters *now, const struct iop_counters *before,
                     uint64_t which, struct iop_counters *increase) {
    bool rose = true;
    increase->present = which;
    IOP_EACH_BIT (i, which) {
        rose &= now->value[i] >= iop_counters_get(before, i, 0);
        increase->value[i] = now->value[i] - iop_counters_get(before, i, 0);
    }
    return rose;
}

static void count_from_zero(const struct iop_reading *reading, struct iop_sample *sample) {
    iop_counters_copy(&sample->counters, &reading->counters);
    iop_counters_copy(&sample->sizes, &reading->sizes);
}

static uint16_t idle_after(uint16_t idle, iop_time from, iop_time to) {
    return (uint16_t)IOP_MIN(UINT16_MAX, idle + to / IOP_SECOND - from / IOP_SECOND);
}

/* Sets the sample's values, and adds to `next` the counts that a damaged entry has left out. */
static void compare(const struct iop_entry *entry, const struct iop_reading *reading,
                    struct iop_sample *sample, struct iop_counters *next) {
    struct baseline old;
    unpack(entry, &old);
    bool rose = subtract(&reading->counters, &old.counters,
                         reading->counters.present & old.counters.present, &sample->counters);
    if (!rose || (old.epoch && reading->epoch && old.epoch != reading->epoch)) {
        sample->reset = entry->missed == 0;
        count_from_zero(reading, sample);
        return;
    }
    if (!subtract(&reading->sizes, &old.sizes, reading->sizes.present, &sample->sizes))
        sample->sizes.present = 0;
    IOP_EACH_BIT (i, old.counters.present & ~next->present & ~IOP_TIME_COUNTERS)
        iop_counters_set(next, i, old.counters.value[i]);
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

static enum iop_step take_entry(struct iop_listing *listing, const struct iop_reading *reading,
                                struct iop_entry_journal journal, struct iop_sample *sample) {
    uint8_t key_room[KEY_LIMIT], value_room[VALUE_LIMIT];
    struct iop_bytes key = key_of(reading, key_room);
    struct iop_bytes value = pack(reading, &reading->counters, value_room);
    struct iop_entry **link = iop_entries_find(&listing->entries, key), *entry = *link;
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
    iop_counters_copy(&next, &reading->counters);
    if (entry)
        compare(entry, reading, sample, &next);
    else
        count_from_zero(reading, sample);
    if (reading->unsure && (sample->reset || !entry))
        return IOP_STEP_CUT;
    if (next.present != reading->counters.present)
        value = pack(reading, &next, value_room);
    if (is_unchanged(entry, value))
        journal.changes = NULL;
    iop_entries_put(&listing->entries, link, key, value, reading->time, journal);
    if (sample->t0 == IOP_NO_TIME)
        return IOP_STEP_NOTHING;
    (*link)->idle = idle_after(0, sample->t0, reading->time);
    sample->sizes.present = iop_counters_nonzero(&sample->sizes);
    iop_counters_add(&listing->told, &sample->counters);
    return IOP_STEP_SAMPLE;
}

static bool outlives_listing(struct iop_entry *entry, iop_time time) {
    struct iop_unpacker in = unpacker_of(entry);
    if (entry->time >= time)
        return true;
    uint64_t kept_for = iop_unpack_number(&in);
    if (kept_for == KEPT_IF_TIMELY && entry->idle * IOP_SECOND + time - entry->time < EXPIRY)
        kept_for = KEPT_WITH_EPOCH;
    return ++entry->missed <= kept_for;
}

static enum iop_step end_listing(struct iop_listing *listing, const struct iop_reading *reading,
                                 struct iop_entry_journal journal, struct iop_sample *sample) {
    if (reading->time < listing->latest)
        return IOP_STEP_DISORDER;
    if (reading->unsure || reading->time == listing->time)
        return IOP_STEP_NOTHING;
    iop_entries_sift(&listing->entries, outlives_listing, reading->time, journal);
    sample->t0 = listing->time;
    listing->time = reading->time;
    count_from_zero(reading, sample);
    return sample->t0 == IOP_NO_TIME ? IOP_STEP_NOTHING : IOP_STEP_SAMPLE;
}

enum iop_step iop_listing_step(struct iop_listing *listing, const struct iop_reading *reading,
                               struct iop_entry_journal journal, struct iop_sample *sample) {
    /* The next listing has begun, which this one's end would have changed. */
    if (listing->time != IOP_NO_TIME && reading->time < listing->latest)
        return IOP_STEP_DISORDER;
    sample->reset = false;
    enum iop_step step = reading->kind == IOP_READING_ENTRY
                             ? take_entry(listing, reading, journal, sample)
                             : end_listing(listing, reading, journal, sample);
    listing->latest = IOP_MAX(listing->latest, reading->time);
    return step;
}

/* The two files are not read at one instant, so entries can be ahead. The total catches up. */
void iop_listing_deduct(struct iop_listing *listing, struct iop_sample *total) {
    struct iop_counters *told = &listing->told;
    told->present &= total->counters.present;
    IOP_EACH_BIT (i, told->present) {
        uint64_t common = IOP_MIN(told->value[i], total->counters.value[i]);
        total->counters.value[i] -= common;
        told->value[i] = total->reset ? 0 : told->value[i] - common;
    }
}

static bool keep_none(struct iop_entry *entry, iop_time time) {
    (void)entry;
    (void)time;
    return false;
}

void iop_listing_clear(struct iop_listing *listing, iop_time time,
                       struct iop_entry_journal journal) {
    iop_entries_sift(&listing->entries, keep_none, time, journal);
    iop_entries_free(&listing->entries);
    listing->time = time;
    listing->latest = IOP_MAX(listing->latest, time);
    listing->told.present = 0;
}

iop_time iop_listing_earliest(const struct iop_listing *listing, iop_time from, iop_time to) {
    if (listing->time != IOP_NO_TIME)
        return listing->time >= from ? IOP_MIN(to, listing->time) : to;
    /* Without listings each entry has a time of its own, which can lie anywhere in the span. */
    return listing->latest >= from ? from : to;
}

static bool move_time(struct iop_entry *entry, iop_time jump) {
    entry->time = IOP_MAX(0, entry->time + jump);
    return true;
}

void iop_listing_shift(struct iop_listing *listing, iop_time jump) {
    if (listing->time != IOP_NO_TIME)
        listing->time = IOP_MAX(0, listing->time + jump);
    listing->latest = IOP_MAX(0, listing->latest + jump);
    iop_entries_sift(&listing->entries, move_time, jump, (struct iop_entry_journal){ 0 });
}
