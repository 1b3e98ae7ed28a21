/* The last runs of each user and job name. Names that have not run for long are dropped. */
#ifndef IOP_PROCESSORS_DETECT_RUN_HISTORY_H
#define IOP_PROCESSORS_DETECT_RUN_HISTORY_H

#include "runtime/base/map.h"
#include "runtime/plugin/state.h"

/* Where jobs share a node or a sample, amounts are known only between bounds. */
enum iop_trait {
    IOP_TRAIT_READ, /* at least */
    IOP_TRAIT_WRITTEN,
    IOP_TRAIT_META,
    IOP_TRAIT_AT_MOST, /* added to one of those three */
    IOP_TRAIT_SECONDS = 2 * IOP_TRAIT_AT_MOST,
    IOP_TRAIT_NODES,
    IOP_TRAITS
};

enum { IOP_RUNS_KEPT = 5 };

struct iop_lineage {
    const char *key;
    uint64_t runs;
    double trait[IOP_RUNS_KEPT][IOP_TRAITS]; /* of run n at n modulo their number */
};

struct iop_generation {
    IOP_VECTOR(struct iop_lineage *) all;
    struct iop_map by_key;
};

/* Starts out zeroed. */
struct iop_history {
    struct iop_generation young, old;
};

/* Adds it if it is not there. */
struct iop_lineage *iop_history_get(struct iop_history *history, const char *key);

void iop_history_persist(struct iop_history *history, struct iop_state *state);
void iop_history_free(struct iop_history *history);

#endif
