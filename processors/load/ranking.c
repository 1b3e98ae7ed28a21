#include "processors/load/ranking.h"

#include "schemas/records/metadata.h"

#include <math.h>

/* Halves are common, and must not go up or down with the rounding errors of a sum. */
static int64_t round_amount(double amount) {
    double raised = (amount > 0 ? amount : 0) * (1 + 1e-13) + 0.5;
    return (int64_t)(raised < 0x1p62 ? raised : 0x1p62);
}

struct tally_candidate {
    const struct iop_tally_entry *entry;
    double score[IOP_RANKINGS];
    uint64_t rank[IOP_RANKINGS];
};

/* Scores are rounded, and ties go by name, so that the order of the samples does not matter. */
static int compare_in(const struct tally_candidate *a, const struct tally_candidate *b,
                      size_t ranking) {
    if (a->score[ranking] != b->score[ranking])
        return a->score[ranking] < b->score[ranking] ? 1 : -1;
    return strcmp(a->entry->subject->key, b->entry->subject->key);
}

static int compare_by_bytes(const void *a, const void *b) {
    return compare_in(a, b, IOP_BY_BYTES);
}

/* `best` is room for top + 1. Most candidates lose against its last one, and cost no more. */
static void rank(struct tally_candidate *candidates, size_t count, size_t ranking, size_t top,
                 struct tally_candidate **best) {
    size_t held = 0;
    double least = 1; /* that may still get a place */
    for (struct tally_candidate *next = candidates; next < candidates + count; next++) {
        size_t place = held;
        if (next->score[ranking] < least)
            continue;
        for (; place > 0 && compare_in(next, best[place - 1], ranking) < 0; place--)
            best[place] = best[place - 1];
        best[place] = next;
        held += held < top;
        least = held < top ? 1 : best[top - 1]->score[ranking];
    }
    for (size_t place = 0; place < held; place++)
        best[place]->rank[ranking] = place + 1;
}

/* Which of the values of a set count in each ranking. */
struct scored_places {
    uint64_t present;
    uint64_t mask[IOP_RANKINGS];
};

static struct scored_places find_places(uint64_t present, enum iop_side side) {
    const uint64_t counters[IOP_RANKINGS] = {
        IOP_BIT(IOP_READ_BYTES) | IOP_BIT(IOP_WRITE_BYTES),
        IOP_BIT(IOP_READ_OPS) | IOP_BIT(IOP_WRITE_OPS),
        iop_metadata_counters(side),
    };
    struct scored_places places = { .present = present };
    size_t place = 0;
    IOP_EACH_BIT (i, present) {
        for (size_t r = 0; r < IOP_RANKINGS; r++)
            places.mask[r] |= (counters[r] >> i & 1) << place;
        place++;
    }
    return places;
}

/* One for each entry, without ranks. The caller frees them. */
static struct tally_candidate *candidates_of(const struct iop_tally *tally, enum iop_side side) {
    struct tally_candidate *candidates = iop_alloc(tally->count * sizeof *candidates);
    struct scored_places places = { 0 };
    for (size_t i = 0; i < tally->count; i++) {
        const struct iop_amounts *amounts = &tally->item[i]->amounts;
        if (amounts->present != places.present)
            places = find_places(amounts->present, side);
        candidates[i].entry = tally->item[i];
        for (size_t r = 0; r < IOP_RANKINGS; r++) {
            double sum = 0;
            IOP_EACH_BIT (place, places.mask[r])
                sum += amounts->value[place];
            candidates[i].score[r] = (double)round_amount(sum);
        }
    }
    return candidates;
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
                    struct iop_rollup *rollup, struct iop_load_groups *groups) {
    static const char other[] = "(other)";
    struct iop_tally kept = { 0 };
    struct tally_candidate *candidates = candidates_of(tally, side);
    weigh(candidates, tally->count);
    qsort(candidates, tally->count, sizeof *candidates, compare_by_bytes);
    for (size_t i = 0, named = 0; i < tally->count; i++) {
        const struct iop_tally_entry *entry = candidates[i].entry;
        const struct iop_amounts *amounts = &entry->amounts;
        bool stays = strcmp(entry->subject->key, other) != 0 && named++ < most;
        if (!stays && rollup)
            iop_rollup_add(rollup, groups, entry);
        iop_amounts_merge(
            stays ? iop_tally_add(&kept, entry->subject, amounts)
                  : iop_tally_get(&kept, other, &(struct iop_who){ .job = other }, amounts),
            amounts);
    }
    free(candidates);
    iop_tally_free(tally);
    *tally = kept;
}

static void describe(const struct tally_candidate *candidate, bool trims,
                     struct iop_contributor *out) {
    const struct iop_amounts *amounts = &candidate->entry->amounts;
    const struct iop_who *who = &candidate->entry->subject->who;
    const double *value = amounts->value;
    out->cluster = who->cluster;
    out->job = who->job;
    out->user = who->user;
    out->alias = who->alias;
    out->account = who->account;
    out->name = who->name;
    out->start = who->start;
    out->host = who->host;
    out->program = who->program;
    out->estimate = amounts->estimate;
    for (size_t r = 0; r < IOP_RANKINGS; r++)
        out->rank[r] = candidate->rank[r] ? candidate->rank[r] : IOP_NO_COUNT;
    out->counters.present = amounts->present;
    IOP_EACH_BIT (i, amounts->present) {
        uint64_t operations = out->counters.present & IOP_META_COUNTERS;
        if (trims && *value == 0 && operations & IOP_BIT(i) && operations != IOP_BIT(i))
            out->counters.present &= ~IOP_BIT(i);
        out->counters.value[i] = (uint64_t)round_amount(*value++);
    }
}

struct iop_list iop_tally_top(const struct iop_tally *tally, size_t top, enum iop_side side,
                              bool trims) {
    struct tally_candidate *candidates = candidates_of(tally, side);
    struct tally_candidate **best = iop_alloc((top + 1) * sizeof *best);
    size_t count = 0;
    for (size_t ranking = 0; ranking < IOP_RANKINGS; ranking++)
        rank(candidates, tally->count, ranking, top, best);
    for (size_t i = 0; i < tally->count; i++) {
        const uint64_t *place = candidates[i].rank;
        if (place[IOP_BY_BYTES] || place[IOP_BY_OPS] || place[IOP_BY_META])
            candidates[count++] = candidates[i];
    }
    qsort(candidates, count, sizeof *candidates, compare_by_bytes);
    struct iop_contributor *list = iop_alloc(count * sizeof *list);
    for (size_t i = 0; i < count; i++)
        describe(&candidates[i], trims, &list[i]);
    free(candidates);
    free(best);
    return (struct iop_list){ list, count };
}
