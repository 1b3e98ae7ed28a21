/* A finished job did far more or far less I/O than the earlier runs of its user and name. */
#include "processors/detect/evaluation.h"
#include "runtime/base/map.h"
#include "runtime/base/units.h"
#include "runtime/plugin/state.h"
#include "schemas/records/metadata.h"

#include <math.h>

/* The last runs of each user and job name. Names that have not run for long are dropped. */

/* Where jobs share a node or a sample, amounts are known only between bounds. */
enum trait {
    TRAIT_READ, /* at least */
    TRAIT_WRITTEN,
    TRAIT_META,
    TRAIT_AT_MOST, /* added to one of those three */
    TRAIT_SECONDS = 2 * TRAIT_AT_MOST,
    TRAIT_NODES,
    TRAITS
};

enum { RUNS_KEPT = 5 };

struct lineage {
    const char *key;
    uint64_t runs;
    double trait[RUNS_KEPT][TRAITS]; /* of run n at n modulo their number */
};

struct generation {
    IOP_VECTOR(struct lineage *) all;
    struct iop_map by_key;
};

/* Starts out zeroed. */
struct history {
    struct generation young, old;
};

enum { GENERATION = 10000 };

static void free_generation(struct generation *generation) {
    IOP_EACH (lineage, generation->all) {
        free((char *)(*lineage)->key);
        free(*lineage);
    }
    free(generation->all.item);
    iop_map_free(&generation->by_key);
}

/* Adds it if it is not there. */
static struct lineage *history_get(struct history *history, const char *key) {
    struct lineage *lineage = iop_map_get(&history->young.by_key, key, strlen(key));
    if (lineage)
        return lineage;
    const struct lineage *old = iop_map_get(&history->old.by_key, key, strlen(key));
    lineage = iop_alloc(sizeof *lineage);
    if (old)
        *lineage = *old;
    lineage->key = iop_strdup(key);
    if (history->young.all.count == GENERATION) {
        free_generation(&history->old);
        history->old = history->young;
        history->young = (struct generation){ 0 };
    }
    *IOP_PUSH(history->young.all) = lineage;
    iop_map_put(&history->young.by_key, key, strlen(key), lineage);
    return lineage;
}

static void persist_generation(struct generation *generation, struct iop_state *state) {
    IOP_STATE_LENGTH(state, generation->all);
    IOP_EACH (item, generation->all) {
        struct lineage *lineage = *item = *item ? *item : iop_alloc(sizeof *lineage);
        iop_state_text(state, &lineage->key);
        iop_state_u64(state, &lineage->runs);
        for (size_t i = 0; i < IOP_MIN(lineage->runs, RUNS_KEPT); i++) {
            iop_state_reals(state, lineage->trait[i], TRAITS);
            /* These counts had a client's getxattr and lacked the closes, so they are only bounds.
             */
            if (state->version < 4) {
                lineage->trait[i][TRAIT_META] = 0;
                lineage->trait[i][TRAIT_META + TRAIT_AT_MOST] *= 2;
            }
        }
        if (state->loading && iop_state_require(state, lineage->key != NULL))
            iop_map_put(&generation->by_key, lineage->key, strlen(lineage->key), lineage);
    }
}

static void persist_history(void *item, struct iop_state *state) {
    struct history *history = item;
    persist_generation(&history->young, state);
    persist_generation(&history->old, state);
}

static void free_history(void *item) {
    struct history *history = item;
    free_generation(&history->young);
    free_generation(&history->old);
}

static const double well_observed = 0.9, nearly_as_long = 0.8;

static int compare_reals(const void *a, const void *b) {
    return IOP_COMPARE(*(const double *)a, *(const double *)b);
}

struct spread {
    double least, median, most;
};

static struct spread spread_of(const struct lineage *lineage, enum trait trait) {
    double value[RUNS_KEPT];
    size_t count = IOP_MIN(lineage->runs, RUNS_KEPT);
    for (size_t i = 0; i < count; i++)
        value[i] = lineage->trait[i][trait];
    qsort(value, count, sizeof *value, compare_reals);
    return (struct spread){ value[0], value[count / 2], value[count - 1] };
}

struct oddity {
    double factor, now, before;
    enum trait trait;
};

/* By how much the run is surely off, beyond the earlier ones' range and what its size explains. */
static struct oddity oddity_of(const struct lineage *lineage, const double *now, enum trait trait,
                               double floor) {
    struct spread low = spread_of(lineage, trait), high = spread_of(lineage, trait + TRAIT_AT_MOST),
                  seconds = spread_of(lineage, TRAIT_SECONDS);
    double least = now[trait], most = now[trait + TRAIT_AT_MOST];
    double size = now[TRAIT_SECONDS] / seconds.median *
                  (now[TRAIT_NODES] / spread_of(lineage, TRAIT_NODES).median);
    double more = least / fmax(high.median, floor / 100),
           less = low.median / fmax(most, floor / 100);
    if (least >= floor && least > 3 * high.most && more > 3 * size)
        return (struct oddity){ more, least, high.median, trait };
    /* A run that was cut short may not have come to its output. */
    if (now[TRAIT_SECONDS] >= nearly_as_long * seconds.least && low.least >= floor &&
        3 * most < low.least && less * size > 3)
        return (struct oddity){ less, most, low.median, trait };
    return (struct oddity){ 0 };
}

static void compare_with(const struct iop_detect_step *step, const struct iop_profile *profile,
                         const struct lineage *lineage, const double *now) {
    struct iop_evaluation it = { .step = step };
    static const char *const verbs[] = { "read", "wrote", "did" };
    const struct iop_rule *rule = &step->fs_state->rule[IOP_UNUSUAL_RUN];
    struct oddity odd = { 0 };
    for (enum trait trait = TRAIT_READ; trait <= TRAIT_META; trait++) {
        struct oddity one =
            oddity_of(lineage, now, trait, trait == TRAIT_META ? rule->ops_floor : rule->floor);
        odd = one.factor > odd.factor ? one : odd;
    }
    bool is_meta = odd.trait == TRAIT_META;
    struct iop_label (*label)(double) = is_meta ? iop_count_label : iop_size_label;
    if (odd.factor >= rule->threshold &&
        iop_evaluation_judge_run(&it, IOP_UNUSUAL_RUN, profile, odd.factor, rule->threshold,
                                 "times"))
        iop_evaluation_fire(
            &it, "Check whether a change of input, settings or code explains the difference.",
            "%s %s %s%s on %s, against %s or %s in most earlier runs of \"%s\".",
            iop_run_title(&profile->run).text, verbs[odd.trait], label(odd.now).text,
            is_meta ? " metadata operations" : "", profile->fs, label(odd.before).text,
            odd.now > odd.before ? "less" : "more", profile->run.name);
}

static void measure_traits(const struct iop_profile *profile, double *trait) {
    double meta = fmax(0, iop_metadata_count(&profile->counters, iop_side_of(profile->side)));
    bool is_sure = iop_profile_is_sure(profile);
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        const struct iop_transfer *transfer = &profile->transfer[d];
        /* Only runs that were well observed come here, so little can be missing. */
        double unbounded = is_sure ? iop_count_or_zero(transfer->bytes) : (double)INFINITY;
        trait[TRAIT_READ + d] = iop_count_or_zero(transfer->bytes_low);
        trait[TRAIT_READ + d + TRAIT_AT_MOST] =
            transfer->bytes_high == IOP_NO_COUNT ? unbounded : (double)transfer->bytes_high;
    }
    trait[TRAIT_META] = is_sure ? meta : 0;
    trait[TRAIT_META + TRAIT_AT_MOST] = is_sure ? meta : (double)INFINITY;
    trait[TRAIT_SECONDS] = profile->seconds;
    trait[TRAIT_NODES] = fmax(1, iop_count_or_zero(profile->run.nodes));
}

static void judge(const struct iop_detect_step *step, const struct iop_profile *profile,
                  bool is_first, void *state) {
    const struct iop_rule *rule = &step->fs_state->rule[IOP_UNUSUAL_RUN];
    if (!is_first || !rule->enabled || !profile->run.user || !profile->run.name ||
        !(profile->observed >= well_observed) || profile->seconds <= 0)
        return;
    double now[TRAITS];
    measure_traits(profile, now);
    char *key = iop_format("%s\n%s\n%s\n%s", profile->side, profile->fs, profile->run.user,
                           profile->run.name);
    struct lineage *lineage = history_get(state, key);
    if ((double)lineage->runs >= fmax(rule->count, 1))
        compare_with(step, profile, lineage, now);
    memcpy(lineage->trait[lineage->runs++ % RUNS_KEPT], now, sizeof now);
    free(key);
}

const struct iop_detect_rule iop_rule_unusual_run = {
    .kind = { "unusual_run", "severity=info threshold=10 count=3 floor=1GiB ops_floor=100k",
              "A finished job did `threshold` times more or less I/O than its user's last "
              "runs of the same name. It needs `count` earlier runs." },
    .for_local_disks = true,
    .judge_profile = judge,
    .state_size = sizeof(struct history),
    .persist = persist_history,
    .release = free_history,
};
