/* Who did how much in one interval. */
#ifndef IOP_PROCESSORS_LOAD_TALLY_H
#define IOP_PROCESSORS_LOAD_TALLY_H

#include "runtime/plugin/plugin.h"
#include "runtime/util/map.h"

/* Counters that have been divided among intervals. */
struct iop_amounts {
    uint64_t present;
    double value[IOP_COUNTER_COUNT];
};

struct iop_tally_entry {
    const char *key, *cluster, *job, *user;
    struct iop_amounts amounts;
};

/* Starts out zeroed. */
struct iop_tally {
    struct iop_tally_entry **item;
    size_t count, capacity;
    struct iop_map by_key;
};

static inline void iop_amounts_add(struct iop_amounts *sum, const struct iop_counters *counters,
                                   uint64_t nonzero, double fraction) {
    sum->present |= counters->present;
    IOP_EACH_BIT (i, nonzero)
        sum->value[i] += (double)(int64_t)counters->value[i] * fraction;
}

struct iop_rates iop_amounts_rates(const struct iop_amounts *amounts, double seconds);
struct iop_latency iop_amounts_latency(const struct iop_amounts *amounts);
void iop_amounts_persist(struct iop_amounts *amounts, struct iop_state *state);

/* A new entry copies its texts from `who`. */
struct iop_amounts *iop_tally_get(struct iop_tally *tally, const char *key,
                                  const struct iop_run_facts *who);

/* Adds the jobs of `jobs` up by user. */
void iop_tally_by_user(const struct iop_tally *jobs, struct iop_tally *users);

/* Those who are among the first `top` of any ranking. Free the items after use. */
struct iop_list iop_tally_top(const struct iop_tally *tally, size_t top);

void iop_tally_persist(struct iop_tally *tally, struct iop_state *state);
void iop_tally_free(struct iop_tally *tally);

#endif
