/* A series' first reading is only a baseline. A 32-bit counter has wrapped if it fell from 2^31
 * or more while no other counter fell. Any other fall, or a reboot, is a restart: the sample is
 * then the new reading itself, and is marked as a reset. A count that one reading lacks brings
 * its increase with the next. Of two differing readings of one time, the higher is kept. */
#include "runtime/series/series.h"

#include "runtime/series/job_series.h"
#include "runtime/series/mount_series.h"
#include "schemas/records/plausible.h"

#include <stdio.h>

enum { KIND_SHIFT = 61 }; /* in a rank */
#define MOST_WEIGHT (IOP_BIT(KIND_SHIFT) - 1)

/* The rank of a baseline that is no reading, but is known to be zero. */
#define RANK_OF_ZERO UINT64_MAX

/* For so many readings in a row, lines that are missing are taken for a cut. */
enum { MOST_CUTS = 3 };

struct keyed_series {
    const struct iop_name *fs;
    enum iop_side side;
    bool metadata_target;
    struct iop_spacing spacing;
    struct iop_listing listing;
};

struct iop_series_set {
    IOP_VECTOR(struct iop_series_node) nodes;
    struct iop_name_index name_index;
    IOP_VECTOR(uint32_t) places; /* by the id of a name: 1 + its number, once it has been read */
    IOP_VECTOR(struct keyed_series) keyed;
    struct iop_buffer changes;
    struct iop_deferred_list due;
    size_t next_due;
    iop_time whole_read; /* the latest that showed which targets there are, or 0 */
    bool is_journaled;
    bool has_restarted; /* since the journal was written */
};

struct iop_series_set *iop_series_create(void) {
    return iop_alloc(sizeof(struct iop_series_set));
}

void iop_series_destroy(struct iop_series_set *set) {
    if (!set)
        return;
    IOP_EACH (node, set->nodes) {
        free(node->series.item);
        free(node->keyed.item);
    }
    iop_series_drop_entries(set);
    IOP_EACH (keyed, set->keyed)
        iop_balance_free(&keyed->listing.balance);
    free(set->keyed.item);
    free(set->due.item);
    iop_buffer_free(&set->changes);
    free(set->nodes.item);
    free(set->places.item);
    iop_name_index_free(&set->name_index);
    free(set);
}

static struct iop_series_node *node_named(struct iop_series_set *set, const struct iop_name *name) {
    uint32_t number = iop_name_index_number(&set->name_index, name);
    if (number == set->nodes.count)
        *IOP_PUSH(set->nodes) = (struct iop_series_node){ .reset = IOP_NO_TIME, .is_new = true };
    IOP_AT(set->places, name->id) = number + 1;
    return &set->nodes.item[number];
}

static void zero_at(struct iop_plain_series *series, iop_time time) {
    series->time = time;
    series->rank = RANK_OF_ZERO;
    series->present = IOP_ALL_COUNTERS | IOP_AUX_COUNTS;
    series->missing = 0;
    memset(series->value, 0, sizeof series->value);
}

/* When the counters of a target that has just come were zero, or IOP_NO_TIME. */
static iop_time mounted_after(const struct iop_series_set *set, const struct iop_series_node *node,
                              const struct iop_reading *reading) {
    return reading->side == IOP_SERVER && node->is_new && set->whole_read ? set->whole_read
                                                                          : IOP_NO_TIME;
}

static struct iop_entry_journal journal_of(struct iop_series_set *set,
                                           const struct keyed_series *keyed) {
    return (struct iop_entry_journal){ set->is_journaled ? &set->changes : NULL,
                                       (uint64_t)(keyed - set->keyed.item) };
}

static struct iop_plain_series *find_plain(struct iop_series_node *node,
                                           const struct iop_reading *reading) {
    IOP_EACH_FROM (known, node->series, node->last_found)
        if (known->fs == reading->fs && known->part == reading->part &&
            known->side == reading->side)
            return known;
    return NULL;
}

static struct iop_plain_series *series_of(const struct iop_series_set *set,
                                          struct iop_series_node *node,
                                          const struct iop_reading *reading) {
    struct iop_plain_series *series = find_plain(node, reading);
    if (iop_is_mount(reading) && reading->age && !reading->epoch)
        series = iop_mounts_follow(node, series, reading);
    if (series)
        return series;
    series = IOP_PUSH(node->series);
    *series = (struct iop_plain_series){ .fs = reading->fs,
                                         .part = reading->part,
                                         .side = reading->side };
    zero_at(series, IOP_MAX(node->reset, mounted_after(set, node, reading)));
    return series;
}

static struct keyed_series *find_keyed(const struct iop_series_set *set,
                                       const struct iop_series_node *node,
                                       const struct iop_reading *reading) {
    IOP_EACH (place, node->keyed) {
        struct keyed_series *keyed = &set->keyed.item[*place];
        if (keyed->fs == reading->fs && keyed->side == reading->side)
            return keyed;
    }
    return NULL;
}

uint64_t iop_counters_weight(const struct iop_counters *counters) {
    uint64_t sum = 0;
    IOP_EACH_BIT (i, counters->present & ~IOP_AUXILIARY)
        sum = IOP_MIN(MOST_WEIGHT, sum + counters->value[i]);
    return sum;
}

/* By kind, and then the higher values first, so that they are the ones kept. */
static uint64_t rank_of(enum iop_reading_kind kind, uint64_t weight) {
    return (((uint64_t)kind + 1) << KIND_SHIFT) - 1 - weight;
}

uint64_t iop_reading_rank(const struct iop_reading *reading) {
    return rank_of(reading->kind, iop_counters_weight(&reading->counters));
}

static bool names_a_job(const char *job) {
    return job && *job && strcmp(job, "0") != 0;
}

static void set_job(struct iop_plain_series *series, const char *job) {
    if (!job)
        series->job[0] = '\0';
    else if (strcmp(series->job, job) != 0)
        snprintf(series->job, sizeof series->job, "%s", job);
}

/* The counters in `kept` keep their old baseline if the reading lacks them. */
static void set_baseline(struct iop_plain_series *series, const struct iop_reading *reading,
                         uint64_t rank, uint64_t kept) {
    series->time = reading->time;
    series->rank = rank;
    series->epoch = reading->epoch;
    series->age = reading->age;
    series->restarted = false;
    if (series->reads < 3)
        series->reads++;
    series->present = reading->counters.present | kept;
    IOP_EACH_BIT (i, reading->counters.present & ~series->missing)
        series->value[i] = reading->counters.value[i];
    set_job(series, reading->job);
}

/* The counters that meant something else when the baseline was saved. */
static uint64_t redefined_since(const struct iop_plain_series *series,
                                const struct iop_reading *reading) {
    uint64_t before = iop_auxiliary_of(series, IOP_AUX_MEANING),
             now = iop_counters_get(&reading->counters, IOP_AUX_MEANING, 0);
    return series->rank == RANK_OF_ZERO ? 0 : before ^ now;
}

/* Sets the increases, and returns the counters that fell and those of them that only wrapped. */
static uint64_t subtract(const struct iop_plain_series *series, const struct iop_reading *reading,
                         struct iop_counters *increase, uint64_t *wrapped) {
    uint64_t fell = 0;
    increase->present =
        series->present & reading->counters.present & ~redefined_since(series, reading);
    IOP_EACH_BIT (i, increase->present) {
        uint64_t before = series->value[i], now = reading->counters.value[i];
        increase->value[i] = now - before;
        if (now >= before || IOP_BIT(i) & IOP_AUXILIARY)
            continue;
        uint64_t modulus = IOP_BIT(32) * (IOP_BIT(i) & IOP_TIME_COUNTERS ? reading->time_step : 1);
        fell |= IOP_BIT(i);
        if (reading->narrow & IOP_BIT(i) && before >= modulus / 2 && before < modulus) {
            increase->value[i] += modulus;
            *wrapped |= IOP_BIT(i);
        }
    }
    return fell;
}

/* The roundest length within a few percent of the span, so that jitter does not show. */
static iop_time tidy(iop_time span) {
    static const iop_time units[] = { IOP_MINUTE, 10 * IOP_SECOND, IOP_SECOND, 100000, 1000 };
    for (size_t i = 0; i < IOP_COUNT_OF(units); i++) {
        iop_time rounded = (span + units[i] / 2) / units[i] * units[i];
        if (llabs(rounded - span) <= span / 25)
            return rounded;
    }
    return span;
}

/* A span counts as the interval once it has come twice in a row, which missed readings and those
 * at a job's start or end seldom do. Until then each sample has only its own. */
static iop_time estimate_interval(struct iop_spacing *spacing, iop_time span) {
    bool repeats = llabs(span - spacing->last_span) <= span / 20;
    if (repeats && llabs(span - spacing->interval) > span / 20)
        spacing->interval = tidy(span);
    spacing->last_span = span;
    return spacing->interval ? spacing->interval : tidy(span);
}

/* The same without a division, for a span that is within 3% of the interval. */
static inline iop_time steady_interval(struct iop_spacing *spacing, iop_time span) {
    if (span != spacing->interval && llabs(span - spacing->interval) > span >> 5)
        return estimate_interval(spacing, span);
    spacing->last_span = span;
    return spacing->interval;
}

static enum iop_step repeat(struct iop_plain_series *series, const struct iop_reading *reading,
                            uint64_t rank) {
    if (rank < series->rank)
        return IOP_STEP_DISORDER;
    if (rank >> KIND_SHIFT !=
        series->rank >> KIND_SHIFT) { /* one job's end and the next one's start */
        set_job(series, reading->job);
        series->rank = rank;
    }
    if (rank == series->rank)
        return IOP_STEP_NOTHING;
    return reading->unsure ? IOP_STEP_CUT : IOP_STEP_CONFLICT;
}

static enum iop_step reset_node(struct iop_series_node *node, iop_time time) {
    if (time < node->latest)
        return IOP_STEP_DISORDER;
    node->latest = node->reset = time;
    IOP_EACH (series, node->series)
        zero_at(series, time);
    return IOP_STEP_NOTHING;
}

static bool says_restarted(const struct iop_plain_series *series,
                           const struct iop_reading *reading) {
    if (reading->epoch && series->epoch)
        return series->restarted || reading->epoch != series->epoch;
    return series->restarted || (reading->age && reading->age < series->age);
}

static void move_on(struct iop_series_node *node, iop_time time) {
    node->previous = time > node->latest ? node->latest : node->previous;
    node->latest = IOP_MAX(node->latest, time);
}

void iop_series_note_read(struct iop_series_set *set, const struct iop_name *node, iop_time time) {
    move_on(node_named(set, node), time);
}

static void unmount_target(struct iop_series_set *set, struct iop_series_node *node,
                           iop_time time) {
    IOP_EACH (series, node->series) {
        if (series->side != IOP_SERVER)
            continue;
        zero_at(series, time);
        series->epoch = 0;
    }
    IOP_EACH (place, node->keyed) {
        struct keyed_series *keyed = &set->keyed.item[*place];
        if (keyed->side != IOP_SERVER)
            continue;
        struct iop_sample gone = { .node = set->name_index.names.item[node - set->nodes.item],
                                   .fs = keyed->fs,
                                   .t1 = time,
                                   .interval = IOP_MAX(1, keyed->spacing.last_span),
                                   .side = IOP_SERVER,
                                   .metadata_target = keyed->metadata_target };
        iop_listing_abandon(&keyed->listing, &gone, keyed->spacing.last_span, &set->due);
        iop_listing_clear(&keyed->listing, time, journal_of(set, keyed));
    }
}

void iop_series_begin_read(struct iop_series_set *set) {
    IOP_EACH (node, set->nodes)
        node->is_seen = node->is_new = false;
}

void iop_series_note_targets(struct iop_series_set *set, iop_time time) {
    IOP_EACH (node, set->nodes)
        if (!node->is_seen)
            unmount_target(set, node, time);
    set->whole_read = time;
}

/* Some sources leave out the lines of counters that are zero, so a text that is cut at a line's
 * end looks like a restart. Returns whether such a cut would explain all that fell. */
static bool may_lack_lines(const struct iop_plain_series *series, const struct iop_reading *reading,
                           uint64_t fell) {
    const struct iop_counters *now = &reading->counters;
    if (!fell || !iop_counters_has(now, IOP_AUX_UNCUT) || says_restarted(series, reading))
        return false;
    return !(fell & now->value[IOP_AUX_UNCUT] & iop_counters_nonzero(now));
}

/* Lines that were missing for long are back with lower values, so those counters were cleared. The
 * others have been counted since then. */
static bool restart_missing(struct iop_plain_series *series, const struct iop_reading *reading,
                            uint64_t fell) {
    if (!fell || fell & ~series->missing || may_lack_lines(series, reading, fell))
        return false;
    IOP_EACH_BIT (i, series->missing)
        series->value[i] = 0;
    return true;
}

/* Sets the sample's counters, and whether they restarted or are a lower bound. */
static enum iop_step measure(struct iop_plain_series *series, const struct iop_reading *reading,
                             struct iop_sample *sample, bool *has_restarted) {
    uint64_t wrapped = 0, fell = subtract(series, reading, &sample->counters, &wrapped);
    if (fell && reading->unsure)
        return IOP_STEP_CUT;
    sample->reset = restart_missing(series, reading, fell);
    if (sample->reset)
        fell = subtract(series, reading, &sample->counters, &wrapped);
    uint64_t missing = may_lack_lines(series, reading, fell) ? fell : 0;
    if (missing & ~series->missing && series->cuts++ < MOST_CUTS) {
        /* A text without any counter is also what a clearing leaves. */
        bool is_empty = !(iop_counters_nonzero(&reading->counters) & IOP_ALL_COUNTERS);
        return is_empty && !reading->epoch ? IOP_STEP_NOTHING : IOP_STEP_CUT;
    }
    /* They go on being missing. To call that a restart would count all others again. */
    IOP_EACH_BIT (i, missing)
        sample->counters.value[i] = 0;
    sample->lower_bound |=
        ((missing | series->missing | redefined_since(series, reading)) & IOP_BYTE_COUNTERS) != 0;
    series->missing = missing;
    series->cuts = 0;
    *has_restarted = (fell & ~missing) != wrapped || says_restarted(series, reading);
    if (*has_restarted) {
        sample->reset = true;
        iop_counters_copy(&sample->counters, &reading->counters);
    }
    return IOP_STEP_SAMPLE;
}

static enum iop_step step_plain(struct iop_series_set *set, struct iop_series_node *node,
                                struct iop_plain_series *series, const struct iop_reading *reading,
                                struct iop_sample *sample) {
    uint64_t rank = iop_reading_rank(reading);
    bool is_sure = false, has_restarted = false;
    if (reading->time <= series->time)
        return reading->time < series->time ? IOP_STEP_DISORDER : repeat(series, reading, rank);
    move_on(node, reading->time);
    iop_time mounted = iop_mounts_last_absence(node, set->whole_read, series, reading, &is_sure);
    if (mounted && is_sure) {
        zero_at(series, mounted);
        series->age = 0;
    }
    if (series->time == IOP_NO_TIME) {
        set_baseline(series, reading, rank, 0);
        if (!mounted)
            return IOP_STEP_NOTHING;
        /* What it has done since that read is missing. */
        series->time = mounted;
        sample->lower_bound = true;
    }

    enum iop_step step = measure(series, reading, sample, &has_restarted);
    if (step != IOP_STEP_SAMPLE)
        return step;
    sample->sizes.present = 0;
    iop_auxiliary_apply(sample);
    sample->job =
        names_a_job(reading->job) && strcmp(reading->job, series->job) == 0 ? reading->job : NULL;
    sample->t0 = series->time;
    sample->interval = estimate_interval(&series->spacing, reading->time - sample->t0);
    /* A count that is unknown this once comes with the next sample. A time would mislead there. */
    set_baseline(series, reading, rank,
                 has_restarted ? 0
                               : series->present & ~IOP_TIME_COUNTERS & ~IOP_AUXILIARY &
                                     ~redefined_since(series, reading));
    if (iop_is_mount(reading)) {
        series->is_busy_mount = iop_counters_nonzero(&sample->counters) & IOP_BYTE_COUNTERS;
        iop_mounts_note_gone(&set->due, node, sample);
    }
    return IOP_STEP_SAMPLE;
}

/* Whether the reading has only a later time and counters of the baseline to tell. After a logged
 * reset the baseline has more of them, and it keeps all but times. */
static bool is_steady(const struct iop_plain_series *series, const struct iop_reading *reading) {
    uint64_t present = reading->counters.present;
    return series->time != IOP_NO_TIME && reading->time > series->time &&
           (series->present & (present | IOP_TIME_COUNTERS)) == present &&
           !(series->present & IOP_AUXILIARY) &&
           !(series->missing | series->epoch | (uint64_t)series->age) && !series->restarted &&
           !*series->job;
}

/* The series of a plain reading that tells of no job or start, if it is known and is no total. */
static struct iop_plain_series *find_simple(struct iop_series_set *set,
                                            const struct iop_reading *reading,
                                            struct iop_series_node **node) {
    if (reading->kind != IOP_READING_PLAIN ||
        (uintptr_t)reading->job | reading->epoch | (uint64_t)reading->age ||
        reading->node->id >= set->places.count || !set->places.item[reading->node->id])
        return NULL;
    *node = &set->nodes.item[set->places.item[reading->node->id] - 1];
    return (*node)->keyed.count ? NULL : find_plain(*node, reading);
}

/* What one pass over a reading's counters finds. */
struct rise {
    uint64_t weight;
    uint64_t value_bits, increase_bits; /* each is the "or" of all */
};

static inline void raise_counter(uint64_t *baseline, uint64_t now, uint64_t *increase,
                                 struct rise *rise) {
    rise->value_bits |= *baseline;
    rise->increase_bits |= *increase = now - *baseline;
    rise->weight += *baseline = now;
}

/* Moves the baseline up to `now`, unless a counter fell or its rise needs a closer look. */
static bool raise_baseline(uint64_t *restrict baseline, const struct iop_counters *restrict now,
                           uint64_t *restrict increase, struct rise *rise) {
    enum { VALUE_BITS = 54 }; /* so that no fall looks like a rise, and the weight is in range */
    uint64_t rest = now->present;
    if (iop_has_common_counters(rest)) {
        for (size_t i = 0; i < IOP_COMMON_COUNT; i++)
            raise_counter(&baseline[i], now->value[i], &increase[i], rise);
        rest -= IOP_COMMON_COUNTERS;
    }
    IOP_EACH_BIT (i, rest)
        raise_counter(&baseline[i], now->value[i], &increase[i], rise);
    if (rise->increase_bits < iop_plausible_rise(0) && rise->value_bits < IOP_BIT(VALUE_BITS))
        return true;
    IOP_EACH_BIT (i, now->present)
        baseline[i] -= increase[i];
    return false;
}

static void start_sample(struct iop_sample *sample, const struct iop_reading *reading) {
    sample->node = reading->node;
    sample->fs = reading->fs;
    sample->side = reading->side;
    sample->metadata_target = reading->metadata_target;
    sample->t1 = reading->time;
    sample->booted = 0;
    sample->lower_bound = reading->lower_bound;
}

bool iop_series_step_steady(struct iop_series_set *set, const struct iop_reading *reading,
                            struct iop_sample *sample, bool *has_risen) {
    struct iop_series_node *node = NULL;
    struct iop_plain_series *series = find_simple(set, reading, &node);
    struct rise rise = { 0 };
    if (!series || !is_steady(series, reading) ||
        !raise_baseline(series->value, &reading->counters, sample->counters.value, &rise))
        return false;
    *has_risen = rise.increase_bits;
    start_sample(sample, reading);
    sample->counters.present = reading->counters.present;
    sample->sizes.present = 0;
    sample->reset = false;
    sample->job = NULL;
    sample->t0 = series->time;
    series->time = reading->time;
    series->rank = rank_of(IOP_READING_PLAIN, rise.weight);
    if (series->reads < 3)
        series->reads++;
    series->cuts = 0;
    node->is_seen = true;
    move_on(node, reading->time);
    sample->interval = steady_interval(&series->spacing, sample->t1 - sample->t0);
    return true;
}

/* For so long after a listing, a total of another time would count its entries again. */
static iop_time cover_of(const struct keyed_series *keyed) {
    iop_time span = IOP_MAX(keyed->spacing.last_span, keyed->spacing.interval);
    return span ? IOP_MIN(IOP_HOUR, IOP_MAX(5 * IOP_MINUTE, 3 * span)) : IOP_HOUR;
}

static enum iop_step step_total(struct iop_series_set *set, struct iop_series_node *node,
                                struct keyed_series *keyed, const struct iop_reading *reading,
                                struct iop_sample *sample) {
    struct iop_listing *listing = &keyed->listing;
    if (reading->time < listing->latest)
        return IOP_STEP_DISORDER;
    if (reading->time != listing->time && reading->time - listing->latest <= cover_of(keyed))
        return reading->time == listing->latest ? IOP_STEP_NOTHING : IOP_STEP_COVERED;
    struct iop_plain_series *series = series_of(set, node, reading);
    bool is_first = series->time == IOP_NO_TIME;
    enum iop_step step = step_plain(set, node, series, reading, sample);
    if (step == IOP_STEP_SAMPLE)
        iop_balance_deduct(&listing->balance, sample,
                           listing->awaits_entry && listing->time == reading->time, &set->due);
    else if (is_first)
        listing->balance.told.present = 0;
    /* The total has gone on alone, so entries that return have been counted. */
    if (listing->time != IOP_NO_TIME && listing->time < series->time) {
        iop_balance_conclude(&listing->balance, &set->due);
        iop_listing_clear(listing, IOP_NO_TIME, journal_of(set, keyed));
    }
    return step;
}

/* Of the latest total of which the reading is a part, or IOP_NO_TIME. */
static iop_time time_of_total(const struct iop_series_node *node,
                              const struct iop_reading *reading) {
    IOP_EACH (series, node->series)
        if (series->fs == reading->fs && series->side == reading->side && !series->part)
            return series->time;
    return IOP_NO_TIME;
}

static enum iop_step step_keyed(struct iop_series_set *set, struct iop_series_node *node,
                                const struct iop_reading *reading, struct iop_sample *sample) {
    struct keyed_series *keyed = find_keyed(set, node, reading);
    if (!keyed) {
        *IOP_PUSH(node->keyed) = (uint32_t)set->keyed.count;
        keyed = IOP_PUSH(set->keyed);
        keyed->fs = reading->fs;
        keyed->side = reading->side;
        keyed->listing.time = mounted_after(set, node, reading);
    }
    struct iop_listing *listing = &keyed->listing;
    iop_time total = time_of_total(node, reading);
    /* A total of this time or later was taken without what this reading tells. */
    if (total >= reading->time && reading->time > listing->time)
        return IOP_STEP_DISORDER;
    if (reading->time > listing->latest) { /* the next listing begins */
        listing->has_total = total != IOP_NO_TIME && total >= listing->time;
        if (!listing->has_total)
            iop_balance_conclude(&listing->balance, &set->due);
    }
    bool is_entry = reading->kind == IOP_READING_ENTRY;
    size_t claims = listing->balance.claims.count, due = set->due.count;
    keyed->metadata_target = reading->metadata_target;
    sample->job = is_entry ? reading->job : NULL;
    enum iop_step step =
        iop_listing_step(listing, reading, journal_of(set, keyed), sample, &set->due);
    bool has_claimed = listing->balance.claims.count > claims;
    if (step != IOP_STEP_SAMPLE && !has_claimed) {
        set->due.count = due; /* a first listing has no span in which anything could be lost */
        return step;
    }
    struct iop_spacing copy = keyed->spacing; /* a listing is one span, however many its entries */
    sample->interval =
        estimate_interval(is_entry ? &copy : &keyed->spacing, reading->time - sample->t0);
    for (; due < set->due.count; due++)
        set->due.item[due].sample.interval = sample->interval;
    if (has_claimed)
        listing->balance.claims.item[claims].sample.interval = sample->interval;
    return step;
}

enum iop_step iop_series_step(struct iop_series_set *set, const struct iop_reading *reading,
                              struct iop_sample *sample) {
    struct iop_series_node *node = node_named(set, reading->node);
    node->is_seen = true;
    if (reading->kind == IOP_READING_RESET)
        return reset_node(node, reading->time);
    start_sample(sample, reading);
    if (reading->kind <= IOP_READING_LISTING)
        return step_keyed(set, node, reading, sample);
    struct keyed_series *keyed = reading->part ? NULL : find_keyed(set, node, reading);
    if (keyed)
        return step_total(set, node, keyed, reading, sample);
    return step_plain(set, node, series_of(set, node, reading), reading, sample);
}

bool iop_series_next(struct iop_series_set *set, struct iop_sample *sample) {
    if (set->next_due == set->due.count) {
        set->next_due = set->due.count = 0;
        return false;
    }
    const struct iop_deferred *due = &set->due.item[set->next_due++];
    *sample = due->sample;
    sample->job = due->has_job ? due->job : NULL;
    return true;
}

void iop_series_conclude(struct iop_series_set *set) {
    IOP_EACH (keyed, set->keyed)
        iop_balance_conclude(&keyed->listing.balance, &set->due);
}

iop_time iop_series_earliest(const struct iop_series_set *set, iop_time from, iop_time to) {
    IOP_EACH (node, set->nodes) {
        if (node->reset >= from) /* a file system not yet seen would count from there */
            to = IOP_MIN(to, node->reset);
        IOP_EACH (series, node->series)
            if (series->time >= from)
                to = IOP_MIN(to, series->time);
    }
    IOP_EACH (keyed, set->keyed)
        to = iop_listing_earliest(&keyed->listing, from, to);
    return to;
}

void iop_series_shift(struct iop_series_set *set, iop_time jump) {
    set->whole_read = 0;
    iop_series_conclude(set);
    IOP_EACH (due, set->due) {
        due->sample.t0 = IOP_MAX(0, due->sample.t0 + jump);
        due->sample.t1 = IOP_MAX(1, due->sample.t1 + jump);
    }
    IOP_EACH (node, set->nodes) {
        node->latest += jump;
        node->previous = 0;
        IOP_EACH (series, node->series)
            series->time = IOP_MAX(0, series->time + jump);
    }
    IOP_EACH (keyed, set->keyed)
        iop_listing_shift(&keyed->listing, jump);
}

void iop_series_restart(struct iop_series_set *set, iop_time time) {
    IOP_EACH (node, set->nodes) {
        IOP_EACH (series, node->series) {
            series->time = IOP_MAX(series->time, time);
            series->restarted = true;
        }
    }
    IOP_EACH (keyed, set->keyed) {
        iop_listing_clear(&keyed->listing, IOP_MAX(keyed->listing.latest, time),
                          (struct iop_entry_journal){ 0 });
    }
    set->has_restarted = true;
}

void iop_series_forget(struct iop_series_set *set, iop_time time) {
    IOP_EACH (node, set->nodes)
        for (size_t i = node->series.count; i-- > 0;)
            if (node->series.item[i].time < time)
                node->series.item[i] = node->series.item[--node->series.count];
}

static void persist_series(struct iop_plain_series *series, struct iop_state *state) {
    const char *job = state->loading ? NULL : series->job;
    iop_state_name(state, &series->fs);
    iop_state_name(state, &series->part);
    iop_state_side(state, &series->side);
    iop_state_i64(state, &series->time);
    iop_state_u64(state, &series->epoch);
    iop_state_i64(state, &series->age);
    iop_state_u64(state, &series->rank);
    iop_state_bool(state, &series->restarted);
    iop_state_u64(state, &series->present);
    series->present &= IOP_ALL_COUNTERS | IOP_AUXILIARY;
    IOP_EACH_BIT (i, series->present)
        iop_state_u64(state, &series->value[i]);
    iop_state_text(state, &job);
    if (state->loading) {
        series->reads = 2;
        set_job(series, job);
        free((char *)job);
    }
}

static void persist_keyed(struct keyed_series *keyed, struct iop_state *state) {
    iop_state_name(state, &keyed->fs);
    iop_state_side(state, &keyed->side);
    iop_state_i64(state, &keyed->listing.time);
    iop_state_i64(state, &keyed->listing.latest);
    iop_state_counters(state, &keyed->listing.balance.told);
}

/* Spacings are left out, because an agent knows its interval. */
void iop_series_persist(struct iop_series_set *set, struct iop_state *state) {
    IOP_STATE_LENGTH(state, set->keyed);
    IOP_EACH (keyed, set->keyed)
        persist_keyed(keyed, state);
    IOP_STATE_NAME_INDEX(state, set->name_index, set->nodes);
    IOP_EACH (node, set->nodes) {
        iop_state_i64(state, &node->latest);
        iop_state_i64(state, &node->reset);
        IOP_STATE_LENGTH(state, node->series);
        IOP_EACH (series, node->series)
            persist_series(series, state);
        IOP_STATE_LENGTH(state, node->keyed);
        IOP_EACH (place, node->keyed) {
            iop_state_u32(state, place);
            iop_state_require(state, *place < set->keyed.count);
        }
    }
}

static void persist_spacing(struct iop_spacing *spacing, struct iop_state *state) {
    iop_state_i64(state, &spacing->last_span);
    iop_state_i64(state, &spacing->interval);
}

void iop_series_persist_whole(struct iop_series_set *set, struct iop_state *state) {
    iop_series_persist(set, state);
    IOP_EACH (keyed, set->keyed) {
        persist_spacing(&keyed->spacing, state);
        iop_listing_persist_rest(&keyed->listing, state);
    }
    IOP_EACH (node, set->nodes) {
        iop_state_i64(state, &node->previous);
        iop_state_bool(state, &node->is_new);
        IOP_EACH (series, node->series) {
            uint32_t reads = series->reads, cuts = series->cuts;
            persist_spacing(&series->spacing, state);
            iop_state_u32(state, &reads);
            iop_state_u32(state, &cuts);
            iop_state_u64(state, &series->missing);
            iop_state_bool(state, &series->is_busy_mount);
            series->reads = (uint8_t)reads;
            series->cuts = (uint8_t)cuts;
        }
    }
}

void iop_series_drain(struct iop_series_set *set, const struct iop_slice *slice,
                      struct iop_buffer *journal) {
    for (size_t i = 0; slice && i < set->keyed.count; i++)
        iop_baseline_table_dump(&set->keyed.item[i].listing.entries, *slice,
                                (struct iop_entry_journal){ journal, i });
    if (!slice)
        iop_buffer_add(journal, set->changes.data, set->changes.size);
    set->changes.size = 0;
    set->is_journaled = true;
}

size_t iop_series_journal_size(const struct iop_series_set *set) {
    enum { HEAD = 12 };
    size_t size = 0;
    IOP_EACH (keyed, set->keyed)
        size += keyed->listing.entries.size + HEAD * keyed->listing.entries.count;
    return size;
}

bool iop_series_redo(struct iop_series_set *set, const char *journal, size_t size) {
    struct iop_unpacker in = { (const uint8_t *)journal, (const uint8_t *)journal + size };
    while (in.at && in.at < in.end) {
        uint64_t table = iop_unpack_number(&in);
        struct iop_listing *listing = table < set->keyed.count && !set->has_restarted
                                          ? &set->keyed.item[table].listing
                                          : NULL;
        iop_baseline_table_redo(listing ? &listing->entries : NULL, &in,
                                listing ? listing->latest : 0);
    }
    return in.at;
}

void iop_series_move_entries(struct iop_series_set *to, struct iop_series_set *from) {
    for (size_t i = 0; !to->has_restarted && i < IOP_MIN(to->keyed.count, from->keyed.count); i++) {
        iop_baseline_table_free(&to->keyed.item[i].listing.entries);
        to->keyed.item[i].listing.entries = from->keyed.item[i].listing.entries;
        from->keyed.item[i].listing.entries = (struct iop_baseline_table){ 0 };
    }
}

void iop_series_drop_entries(struct iop_series_set *set) {
    IOP_EACH (keyed, set->keyed) {
        iop_baseline_table_free(&keyed->listing.entries);
        keyed->listing.time = IOP_NO_TIME;
    }
}
