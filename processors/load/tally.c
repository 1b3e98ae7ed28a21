#include "processors/load/tally.h"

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
    return (struct iop_rates){
        .bytes = { value_of(amounts, IOP_READ_BYTES) / seconds,
                   value_of(amounts, IOP_WRITE_BYTES) / seconds },
        .ops = { value_of(amounts, IOP_READ_OPS) / seconds,
                 value_of(amounts, IOP_WRITE_OPS) / seconds },
        .opens = value_of(amounts, IOP_OPENS) / seconds,
        .closes = value_of(amounts, IOP_CLOSES) / seconds,
        .meta_ops = sum_of(amounts, IOP_META_COUNTERS) / seconds,
    };
}

static double mean_seconds(double microseconds, double operations) {
    return operations > 0 ? microseconds / 1e6 / operations : (double)NAN;
}

struct iop_latency iop_amounts_latency(const struct iop_amounts *amounts) {
    return (struct iop_latency){
        mean_seconds(value_of(amounts, IOP_READ_TIME), value_of(amounts, IOP_READ_OPS)),
        mean_seconds(value_of(amounts, IOP_WRITE_TIME), value_of(amounts, IOP_WRITE_OPS)),
        mean_seconds(value_of(amounts, IOP_META_TIME), sum_of(amounts, IOP_META_COUNTERS)),
    };
}

void iop_amounts_persist(struct iop_amounts *amounts, struct iop_state *state) {
    iop_state_u64(state, &amounts->present);
    amounts->present &= IOP_ALL_COUNTERS;
    IOP_EACH_BIT (i, amounts->present)
        iop_state_reals(state, &amounts->value[i], 1);
}

struct iop_amounts *iop_tally_get(struct iop_tally *tally, const char *key,
                                  const struct iop_run_facts *who) {
    size_t length = strlen(key);
    struct iop_tally_entry *entry = iop_map_get(&tally->by_key, key, length);
    if (!entry) {
        entry = iop_alloc(sizeof *entry);
        entry->key = iop_strdup(key);
        entry->cluster = iop_strdup(who->cluster);
        entry->job = iop_strdup(who->job);
        entry->user = iop_strdup(who->user);
        *IOP_PUSH(*tally) = entry;
        iop_map_put(&tally->by_key, key, length, entry);
    }
    return &entry->amounts;
}

void iop_tally_by_user(const struct iop_tally *jobs, struct iop_tally *users) {
    IOP_EACH (item, *jobs) {
        const struct iop_tally_entry *job = *item;
        if (!job->user)
            continue;
        struct iop_amounts *sum =
            iop_tally_get(users, job->user, &(struct iop_run_facts){ .user = job->user });
        sum->present |= job->amounts.present;
        IOP_EACH_BIT (i, job->amounts.present)
            sum->value[i] += job->amounts.value[i];
    }
}

/* Halves are common, and must not go up or down with the rounding errors of a sum. */
static double round_amount(double amount) {
    return fmin(floor(amount * (1 + 1e-13) + 0.5), 0x1p62);
}

struct candidate {
    const struct iop_tally_entry *entry;
    double score[IOP_RANKINGS];
    uint64_t rank[IOP_RANKINGS];
};

/* Scores are rounded, and ties go by name, so that the order of the samples does not matter. */
static int compare_candidates(const void *a, const void *b, void *ranking) {
    const struct candidate *x = a, *y = b;
    int order = IOP_COMPARE(y->score[*(size_t *)ranking], x->score[*(size_t *)ranking]);
    return order ? order : strcmp(x->entry->key, y->entry->key);
}

static struct candidate candidate_of(const struct iop_tally_entry *entry) {
    static const uint64_t counters[IOP_RANKINGS] = {
        IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES),
        IOP_BIT(IOP_READ_OPS) | IOP_BIT(IOP_WRITE_OPS),
        IOP_META_COUNTERS | IOP_BIT(IOP_OPENS) | IOP_BIT(IOP_CLOSES),
    };
    struct candidate candidate = { .entry = entry };
    for (size_t r = 0; r < IOP_RANKINGS; r++)
        candidate.score[r] = round_amount(fmax(0, sum_of(&entry->amounts, counters[r])));
    return candidate;
}

static void describe(const struct candidate *candidate, struct iop_contributor *out) {
    const struct iop_tally_entry *entry = candidate->entry;
    out->cluster = entry->cluster;
    out->job = entry->job;
    out->user = entry->user;
    memcpy(out->rank, candidate->rank, sizeof out->rank);
    IOP_EACH_BIT (i, entry->amounts.present)
        iop_counters_set(&out->counters, i, (uint64_t)round_amount(entry->amounts.value[i]));
}

struct iop_list iop_tally_top(const struct iop_tally *tally, size_t top) {
    struct candidate *candidates = iop_alloc(tally->count * sizeof *candidates);
    for (size_t i = 0; i < tally->count; i++)
        candidates[i] = candidate_of(tally->item[i]);
    for (size_t r = IOP_RANKINGS; r-- > 0;) { /* bytes last, which leaves the list in that order */
        qsort_r(candidates, tally->count, sizeof *candidates, compare_candidates, &r);
        for (size_t i = 0; i < tally->count; i++)
            candidates[i].rank[r] = i < top && candidates[i].score[r] > 0 ? i + 1 : IOP_NO_COUNT;
    }
    struct iop_contributor *list =
        iop_alloc(IOP_MIN(tally->count, IOP_RANKINGS * top) * sizeof *list);
    size_t count = 0;
    for (size_t i = 0; i < tally->count; i++) {
        const uint64_t *rank = candidates[i].rank;
        if (rank[IOP_BY_BYTES] <= top || rank[IOP_BY_OPS] <= top || rank[IOP_BY_META] <= top)
            describe(&candidates[i], &list[count++]);
    }
    free(candidates);
    return (struct iop_list){ list, count };
}

void iop_tally_persist(struct iop_tally *tally, struct iop_state *state) {
    IOP_STATE_LENGTH(state, *tally);
    IOP_EACH (item, *tally) {
        if (!*item)
            *item = iop_alloc(sizeof **item);
        struct iop_tally_entry *entry = *item;
        iop_state_text(state, &entry->key);
        iop_state_text(state, &entry->cluster);
        iop_state_text(state, &entry->job);
        iop_state_text(state, &entry->user);
        iop_amounts_persist(&entry->amounts, state);
        if (state->loading && iop_state_require(state, entry->key != NULL))
            iop_map_put(&tally->by_key, entry->key, strlen(entry->key), entry);
    }
}

void iop_tally_free(struct iop_tally *tally) {
    IOP_EACH (item, *tally) {
        free((char *)(*item)->key);
        free((char *)(*item)->cluster);
        free((char *)(*item)->job);
        free((char *)(*item)->user);
        free(*item);
    }
    free(tally->item);
    iop_map_free(&tally->by_key);
}
