/* Adds up how much each job, unknown id or target did in one interval of load, rolls that up by
 * user, account and program, and ranks them. The number of unknown ids is bounded, because a login
 * node can make a new one for every process. */
#ifndef IOP_PROCESSORS_LOAD_TALLY_H
#define IOP_PROCESSORS_LOAD_TALLY_H

#include "runtime/base/map.h"
#include "runtime/plugin/contract.h"

/* Counters that have been divided among intervals. */
struct iop_amounts {
    uint64_t present;
    bool estimate; /* some of it may be somebody else's */
    double value[IOP_COUNTER_LIMIT];
};

struct iop_who {
    const char *cluster, *job, *user, *host, *program;
    const char *alias, *account, *name; /* these and the rest only of a job */
    iop_time start;
    uint32_t slot;
};

struct iop_tally_entry {
    const char *key;
    struct iop_who who;
    struct iop_amounts amounts;
    char texts[];
};

/* Starts out zeroed. */
struct iop_tally {
    struct iop_tally_entry **item;
    size_t count, capacity;
    struct iop_map by_key;
    IOP_VECTOR(char *) blocks;   /* where the entries are */
    size_t room_left;            /* in the last of those */
    struct iop_sparse by_number; /* a cache, for iop_tally_at */
};

/* Jobs and unknown ids, added up. A job's program is its name. Starts out zeroed. */
struct iop_rollup {
    struct iop_tally users, accounts, programs;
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
                                  const struct iop_who *who);

/* A key may have a small number too, which saves looking its text up again. This gives NULL until
 * iop_tally_number has been called. */
static inline struct iop_amounts *iop_tally_at(const struct iop_tally *tally, uint32_t number) {
    return iop_sparse_get(&tally->by_number, number);
}

static inline struct iop_amounts *iop_tally_number(struct iop_tally *tally, uint32_t number,
                                                   const char *key, struct iop_who who) {
    struct iop_amounts *amounts = iop_tally_get(tally, key, &who);
    iop_sparse_add(&tally->by_number, number, amounts);
    return amounts;
}

/* The number may stand for another key from now on. */
static inline void iop_tally_forget(struct iop_tally *tally, uint32_t number) {
    iop_sparse_remove(&tally->by_number, number);
}

/* Keeps the `most` that count most in any ranking, and adds the others up as "(other)", and
 * in `rollup` unless that is NULL. */
void iop_tally_fold(struct iop_tally *tally, size_t most, enum iop_side side,
                    struct iop_rollup *rollup);

/* Adds each entry to those of the groups that it names. */
void iop_rollup_add(struct iop_rollup *rollup, const struct iop_tally *tally);
void iop_rollup_free(struct iop_rollup *rollup);

/* Leaves out the metadata operations that are zero. One stays if all are, so that their sum is. */
void iop_tally_trim(struct iop_tally *tally);

/* Those who are among the first `top` of any ranking. Free the items after use. */
struct iop_list iop_tally_top(const struct iop_tally *tally, size_t top, enum iop_side side);

void iop_tally_persist(struct iop_tally *tally, struct iop_state *state);
void iop_tally_free(struct iop_tally *tally);

#endif
