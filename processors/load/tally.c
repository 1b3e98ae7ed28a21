#include "processors/load/tally.h"

#include "schemas/records/metadata.h"

#include <math.h>

static double sum_of(const struct iop_amounts *amounts, uint64_t counters) {
    double sum = 0;
    IOP_EACH_BIT (i, amounts->present & counters)
        sum += amounts->value[i];
    return amounts->present & counters ? sum : (double)NAN;
}

static double value_of(const struct iop_amounts *amounts, enum iop_counter counter) {
    return sum_of(amounts, IOP_BIT(counter));
}

struct iop_rates iop_amounts_rates(const struct iop_amounts *amounts, double seconds) {
    struct iop_rates rates = {
        .bytes = { value_of(amounts, IOP_READ_BYTES) / seconds,
                   value_of(amounts, IOP_WRITE_BYTES) / seconds },
        .ops = { value_of(amounts, IOP_READ_OPS) / seconds,
                 value_of(amounts, IOP_WRITE_OPS) / seconds },
        .opens = value_of(amounts, IOP_OPENS) / seconds,
        .closes = value_of(amounts, IOP_CLOSES) / seconds,
        .meta_ops = sum_of(amounts, IOP_META_COUNTERS) / seconds,
    };
    IOP_EACH_BIT (i, IOP_META_COUNTERS)
        rates.meta[i] = sum_of(amounts, IOP_BIT(i)) / seconds;
    return rates;
}

static double mean_seconds(double microseconds, double operations) {
    return operations > 0 ? microseconds / 1e6 / operations : (double)NAN;
}

struct iop_latency iop_amounts_latency(const struct iop_amounts *amounts) {
    struct iop_latency latency = {
        .read = mean_seconds(value_of(amounts, IOP_READ_TIME), value_of(amounts, IOP_READ_OPS)),
        .write = mean_seconds(value_of(amounts, IOP_WRITE_TIME), value_of(amounts, IOP_WRITE_OPS)),
        .meta = mean_seconds(value_of(amounts, IOP_META_TIME), sum_of(amounts, IOP_META_COUNTERS)),
    };
    IOP_EACH_BIT (i, IOP_OPERATIONS)
        latency.by_operation[i] =
            mean_seconds(sum_of(amounts, IOP_BIT(IOP_TIME_OF(i))), sum_of(amounts, IOP_BIT(i)));
    return latency;
}

void iop_amounts_persist(struct iop_amounts *amounts, struct iop_state *state) {
    iop_state_u64(state, &amounts->present);
    amounts->present &= IOP_ALL_COUNTERS;
    if (state->version >= 4)
        iop_state_bool(state, &amounts->estimate);
    IOP_EACH_BIT (i, amounts->present)
        iop_state_reals(state, &amounts->value[i], 1);
}

enum { TEXTS = 8 };

static const char **text_at(const struct iop_who *who, size_t index) {
    static const size_t offsets[TEXTS] = {
        offsetof(struct iop_who, cluster), offsetof(struct iop_who, job),
        offsetof(struct iop_who, user),    offsetof(struct iop_who, host),
        offsetof(struct iop_who, program), offsetof(struct iop_who, alias),
        offsetof(struct iop_who, account), offsetof(struct iop_who, name),
    };
    void *place = (char *)who + offsets[index];
    return (const char **)place;
}

/* From large blocks, because every interval makes an entry for every active job. */
static void *take_room(struct iop_tally *tally, size_t size) {
    enum { LARGEST_BLOCK = 32 << 10, ALIGNMENT = _Alignof(struct iop_tally_entry) };
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > tally->room_left) {
        tally->room_left = IOP_MAX(size, IOP_MIN(size * (tally->count + 2), LARGEST_BLOCK));
        *IOP_PUSH(tally->blocks) = iop_alloc(tally->room_left);
    }
    tally->room_left -= size;
    return tally->blocks.item[tally->blocks.count - 1] + tally->room_left;
}

static struct iop_tally_entry *make_entry(struct iop_tally *tally, const char *key,
                                          const struct iop_who *who) {
    size_t size = strlen(key) + 1;
    for (size_t i = 0; i < TEXTS; i++)
        size += *text_at(who, i) ? strlen(*text_at(who, i)) + 1 : 0;
    struct iop_tally_entry *entry = take_room(tally, sizeof *entry + size);
    char *next = stpcpy(entry->texts, key) + 1;
    entry->key = entry->texts;
    entry->who = *who;
    for (size_t i = 0; i < TEXTS; i++) {
        if (*text_at(who, i)) {
            *text_at(&entry->who, i) = next;
            next = stpcpy(next, *text_at(who, i)) + 1;
        }
    }
    return entry;
}

struct iop_amounts *iop_tally_get(struct iop_tally *tally, const char *key,
                                  const struct iop_who *who) {
    size_t length = strlen(key);
    struct iop_tally_entry *entry = iop_map_get(&tally->by_key, key, length);
    if (!entry) {
        entry = make_entry(tally, key, who);
        *IOP_PUSH(*tally) = entry;
        tally->by_key.borrows_keys = true;
        iop_map_put(&tally->by_key, entry->key, length, entry);
    }
    return &entry->amounts;
}

static void add_amounts(struct iop_amounts *sum, const struct iop_amounts *more) {
    sum->present |= more->present;
    sum->estimate |= more->estimate;
    IOP_EACH_BIT (i, more->present)
        sum->value[i] += more->value[i];
}

static void add_to_group(struct iop_tally *tally, const char *key, const struct iop_who *who,
                         const struct iop_amounts *amounts) {
    if (key)
        add_amounts(iop_tally_get(tally, key, who), amounts);
}

static void add_to_groups(struct iop_rollup *rollup, const struct iop_tally_entry *entry) {
    const char *user = entry->who.user, *account = entry->who.account;
    const char *program = entry->who.program ? entry->who.program : entry->who.name;
    const struct iop_amounts *amounts = &entry->amounts;
    add_to_group(&rollup->users, user, &(struct iop_who){ .user = user }, amounts);
    add_to_group(&rollup->accounts, account, &(struct iop_who){ .account = account }, amounts);
    add_to_group(&rollup->programs, program, &(struct iop_who){ .program = program }, amounts);
}

void iop_rollup_add(struct iop_rollup *rollup, const struct iop_tally *tally) {
    IOP_EACH (entry, *tally)
        add_to_groups(rollup, *entry);
}

void iop_rollup_free(struct iop_rollup *rollup) {
    iop_tally_free(&rollup->users);
    iop_tally_free(&rollup->accounts);
    iop_tally_free(&rollup->programs);
}

void iop_tally_trim(struct iop_tally *tally) {
    IOP_EACH (entry, *tally) {
        struct iop_amounts *amounts = &(*entry)->amounts;
        IOP_EACH_BIT (i, amounts->present & IOP_META_COUNTERS)
            if (amounts->value[i] == 0 && (amounts->present & IOP_META_COUNTERS) != IOP_BIT(i))
                amounts->present &= ~IOP_BIT(i);
    }
}

/* Halves are common, and must not go up or down with the rounding errors of a sum. */
static double round_amount(double amount) {
    return fmin(floor(amount * (1 + 1e-13) + 0.5), 0x1p62);
}

struct tally_candidate {
    const struct iop_tally_entry *entry;
    double score[IOP_RANKINGS];
    uint64_t rank[IOP_RANKINGS];
};

/* Scores are rounded, and ties go by name, so that the order of the samples does not matter. */
static int compare_in(const struct tally_candidate *a, const struct tally_candidate *b,
                      size_t ranking) {
    int order = IOP_COMPARE(b->score[ranking], a->score[ranking]);
    return order ? order : strcmp(a->entry->key, b->entry->key);
}

static int compare_by_bytes(const void *a, const void *b) {
    return compare_in(a, b, IOP_BY_BYTES);
}

/* `best` is room for top + 1. Most candidates lose against its last one, and cost no more. */
static void rank(struct tally_candidate *candidates, size_t count, size_t ranking, size_t top,
                 struct tally_candidate **best) {
    size_t held = 0;
    for (struct tally_candidate *next = candidates; next < candidates + count; next++) {
        size_t place = held;
        next->rank[ranking] = IOP_NO_COUNT;
        if (next->score[ranking] <= 0)
            continue;
        for (; place > 0 && compare_in(next, best[place - 1], ranking) < 0; place--)
            best[place] = best[place - 1];
        best[place] = next;
        held += held < top;
    }
    for (size_t place = 0; place < held; place++)
        best[place]->rank[ranking] = place + 1;
}

static struct tally_candidate candidate_of(const struct iop_tally_entry *entry,
                                           enum iop_side side) {
    const uint64_t counters[IOP_RANKINGS] = {
        IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES),
        IOP_BIT(IOP_READ_OPS) | IOP_BIT(IOP_WRITE_OPS),
        iop_metadata_counters(side),
    };
    struct tally_candidate candidate = { .entry = entry };
    for (size_t r = 0; r < IOP_RANKINGS; r++)
        candidate.score[r] = round_amount(fmax(0, sum_of(&entry->amounts, counters[r])));
    return candidate;
}

/* Its first score becomes its largest share in any ranking, so that each keeps its heavy ones. */
static void weigh(struct tally_candidate *candidates, size_t count) {
    double total[IOP_RANKINGS] = { 0 };
    for (size_t i = 0; i < count * IOP_RANKINGS; i++)
        total[i % IOP_RANKINGS] += candidates[i / IOP_RANKINGS].score[i % IOP_RANKINGS];
    for (struct tally_candidate *next = candidates; next < candidates + count; next++) {
        double share = 0;
        for (size_t r = 0; r < IOP_RANKINGS; r++)
            share = fmax(share, next->score[r] / fmax(total[r], 1));
        next->score[IOP_BY_BYTES] = share;
    }
}

void iop_tally_fold(struct iop_tally *tally, size_t most, enum iop_side side,
                    struct iop_rollup *rollup) {
    static const char other[] = "(other)";
    struct iop_tally kept = { 0 };
    struct tally_candidate *candidates = iop_alloc(tally->count * sizeof *candidates);
    for (size_t i = 0; i < tally->count; i++)
        candidates[i] = candidate_of(tally->item[i], side);
    weigh(candidates, tally->count);
    qsort(candidates, tally->count, sizeof *candidates, compare_by_bytes);
    for (size_t i = 0, named = 0; i < tally->count; i++) {
        const struct iop_tally_entry *entry = candidates[i].entry;
        bool stays = strcmp(entry->key, other) != 0 && named++ < most;
        if (!stays && rollup)
            add_to_groups(rollup, entry);
        add_amounts(iop_tally_get(&kept, stays ? entry->key : other,
                                  stays ? &entry->who : &(struct iop_who){ .job = other }),
                    &entry->amounts);
    }
    free(candidates);
    iop_tally_free(tally);
    *tally = kept;
}

static void describe(const struct tally_candidate *candidate, struct iop_contributor *out) {
    const struct iop_tally_entry *entry = candidate->entry;
    out->cluster = entry->who.cluster;
    out->job = entry->who.job;
    out->user = entry->who.user;
    out->alias = entry->who.alias;
    out->account = entry->who.account;
    out->name = entry->who.name;
    out->start = entry->who.start;
    out->host = entry->who.host;
    out->program = entry->who.program;
    out->estimate = entry->amounts.estimate;
    memcpy(out->rank, candidate->rank, sizeof out->rank);
    IOP_EACH_BIT (i, entry->amounts.present)
        iop_counters_set(&out->counters, i, (uint64_t)round_amount(entry->amounts.value[i]));
}

struct iop_list iop_tally_top(const struct iop_tally *tally, size_t top, enum iop_side side) {
    struct tally_candidate *candidates = iop_alloc(tally->count * sizeof *candidates);
    struct tally_candidate **best = iop_alloc((top + 1) * sizeof *best);
    size_t count = 0;
    for (size_t i = 0; i < tally->count; i++)
        candidates[i] = candidate_of(tally->item[i], side);
    for (size_t ranking = 0; ranking < IOP_RANKINGS; ranking++)
        rank(candidates, tally->count, ranking, top, best);
    for (size_t i = 0; i < tally->count; i++) {
        const uint64_t *place = candidates[i].rank;
        if (place[IOP_BY_BYTES] <= top || place[IOP_BY_OPS] <= top || place[IOP_BY_META] <= top)
            candidates[count++] = candidates[i];
    }
    qsort(candidates, count, sizeof *candidates, compare_by_bytes);
    struct iop_contributor *list = iop_alloc(count * sizeof *list);
    for (size_t i = 0; i < count; i++)
        describe(&candidates[i], &list[i]);
    free(candidates);
    free(best);
    return (struct iop_list){ list, count };
}

static void persist_who(const char **key, struct iop_who *who, struct iop_state *state) {
    iop_state_text(state, key);
    for (size_t i = 0; i < TEXTS; i++)
        iop_state_text(state, text_at(who, i));
    iop_state_i64(state, &who->start);
    iop_state_u32(state, &who->slot);
}

static void load_entry(struct iop_tally *tally, struct iop_state *state) {
    const char *key = NULL;
    struct iop_who who = { .start = IOP_NO_TIME };
    persist_who(&key, &who, state);
    if (iop_state_require(state, key != NULL))
        iop_amounts_persist(iop_tally_get(tally, key, &who), state);
    free((char *)key);
    for (size_t i = 0; i < TEXTS; i++)
        free((char *)*text_at(&who, i));
}

static void save_entry(struct iop_tally_entry *entry, struct iop_state *state) {
    persist_who(&entry->key, &entry->who, state);
    iop_amounts_persist(&entry->amounts, state);
}

void iop_tally_persist(struct iop_tally *tally, struct iop_state *state) {
    size_t count = iop_state_count(state, tally->count);
    for (size_t i = 0; i < count; i++) {
        if (state->loading)
            load_entry(tally, state);
        else
            save_entry(tally->item[i], state);
    }
}

void iop_tally_free(struct iop_tally *tally) {
    IOP_EACH (block, tally->blocks)
        free(*block);
    free(tally->blocks.item);
    free(tally->item);
    iop_sparse_free(&tally->by_number);
    iop_map_free(&tally->by_key);
}
