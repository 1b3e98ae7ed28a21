/* The runs of jobs, as all processors see them. `attribute` keeps the table, and gives each run a
 * number, its slot. Another processor keeps what it knows of a run beside the table, by slot, and
 * hears by a run change when the run's row has changed or is about to go. */
#ifndef IOP_RUNTIME_PLUGIN_RUN_TABLE_H
#define IOP_RUNTIME_PLUGIN_RUN_TABLE_H

#include "runtime/plugin/state.h"
#include "schemas/records/results.h"

struct iop_run_row {
    struct iop_run_facts facts;
    struct iop_hosts nodes; /* only ever grows at the end */
    uint32_t slot;
    bool inferred;     /* it is known only from the job ids of samples */
    bool shared_nodes; /* another run held one of its nodes at the same moment */
};

/* By slot, with NULL for a free one. */
struct iop_run_table {
    struct iop_run_row **item;
    size_t count, capacity;
    const char *strategy; /* by which samples are divided */
};

/* The row of a free slot has no `job`, and has always ended. */
static inline const struct iop_run_row *iop_run_at(const struct iop_run_table *table,
                                                   uint32_t slot) {
    static const struct iop_run_row none;
    return slot < table->count && table->item[slot] ? table->item[slot] : &none;
}

static inline bool iop_run_has_ended(const struct iop_run_row *run, iop_time time) {
    return !run->facts.job || (run->facts.end != IOP_NO_TIME && run->facts.end < time);
}

/* For a copy of the table, on another thread. `run` may be NULL, which frees the slot. */
void iop_run_table_set(struct iop_run_table *copy, uint32_t slot, const struct iop_run_row *run);
void iop_run_table_free(struct iop_run_table *copy);

enum { IOP_FACTS_TEXTS = 9 };

const char **iop_facts_text(const struct iop_run_facts *facts, size_t index);
/* The state of release 0.1 has no allocation: partition, QOS and GPUs. */
void iop_facts_persist(struct iop_run_facts *facts, bool has_allocation, struct iop_state *state);
/* Takes over the texts and GPUs that `from` knows. Returns whether any changed. */
bool iop_facts_learn(struct iop_run_facts *facts, const struct iop_run_facts *from);
void iop_facts_free(struct iop_run_facts *facts);

/* In the state of format 1 each processor had its own copy of a run: its facts, then its nodes if
 * `has_nodes`, and then so many flags. This passes over one. */
void iop_run_copy_skip(struct iop_state *state, bool has_nodes, size_t flags);

#endif
