/* Adds up how much each job, unknown id or target did in one interval of load, and rolls that up by
 * user, account and program. */
#ifndef IOP_PROCESSORS_LOAD_TALLY_H
#define IOP_PROCESSORS_LOAD_TALLY_H

#include "processors/load/subject.h"
#include "runtime/base/sparse.h"

struct iop_tally_entry {
    struct iop_load_subject *subject;
    struct iop_amounts amounts;
    iop_amount_pair room[]; /* for the counters that it began with */
};

/* Starts out zeroed. No two entries have the same key. */
struct iop_tally {
    struct iop_tally_entry **item;
    size_t count, capacity, expected;
    IOP_VECTOR(char *) blocks;   /* where the entries are */
    size_t room_left;            /* in the last of those */
    struct iop_map by_key;       /* catches up only when a key is looked for */
    struct iop_sparse by_number; /* a cache, for iop_tally_at */
    bool lacks_numbers;          /* some entry may be missing in that */
};

/* Jobs and unknown ids, added up by group. Starts out zeroed. */
struct iop_rollup {
    struct iop_tally by[IOP_GROUPINGS];
};

/* Tells an empty tally about how many entries will come, and a bound of their numbers. That saves
 * growing it step by step. */
void iop_tally_expect(struct iop_tally *tally, size_t entries, size_t numbers);

/* NULL if there is none. */
struct iop_amounts *iop_tally_find(struct iop_tally *tally, const char *key);

/* Adds a subject whose key is not there yet, with zeros for the counters of `like`. */
struct iop_amounts *iop_tally_add(struct iop_tally *tally, struct iop_load_subject *subject,
                                  const struct iop_amounts *like);

/* Finds the key, or adds a new subject. */
struct iop_amounts *iop_tally_get(struct iop_tally *tally, const char *key,
                                  const struct iop_who *who, const struct iop_amounts *like);

/* A key may have a small number too, which saves looking its text up. This gives NULL until
 * iop_tally_number has been called. */
static inline struct iop_amounts *iop_tally_at(const struct iop_tally *tally, uint32_t number) {
    return iop_sparse_get(&tally->by_number, number);
}

static inline void iop_tally_number(struct iop_tally *tally, uint32_t number,
                                    struct iop_amounts *amounts) {
    iop_sparse_add(&tally->by_number, number, amounts);
}

/* The number may stand for another key from now on. */
void iop_tally_forget(struct iop_tally *tally, uint32_t number);

/* Frees what only serves to find entries, for a tally that is unlikely to change. */
void iop_tally_drop_indexes(struct iop_tally *tally);

/* Gives an entry another subject with the same key. */
void iop_tally_update(struct iop_tally *tally, struct iop_tally_entry *entry,
                      struct iop_load_subject *subject);

/* `copy` is empty. A job keeps its slot as its number. */
void iop_tally_copy(struct iop_tally *copy, const struct iop_tally *tally);

void iop_tally_persist(struct iop_tally *tally, struct iop_state *state);
void iop_tally_free(struct iop_tally *tally);

/* Adds the entries of `tallies`, which ends with NULL, to their groups. `rollup` is empty. */
void iop_rollup_make(struct iop_rollup *rollup, struct iop_load_groups *groups,
                     const struct iop_tally *const *tallies);

/* The same for one entry, and any roll-up. */
void iop_rollup_add(struct iop_rollup *rollup, struct iop_load_groups *groups,
                    const struct iop_tally_entry *entry);

void iop_rollup_free(struct iop_rollup *rollup);

#endif
