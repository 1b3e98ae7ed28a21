/* A processor's own copy of the runs of jobs. `attribute` gives each run a number, its slot, and
 * sends a run change whenever it learns more. Each processor applies those to a table of its own,
 * because a replay runs processors on different threads. What else it keeps of a run goes in
 * vectors beside the table, by slot. */
#ifndef IOP_RUNTIME_PLUGIN_RUN_TABLE_H
#define IOP_RUNTIME_PLUGIN_RUN_TABLE_H

#include "runtime/plugin/contract.h"

struct iop_run_row {
    struct iop_run_facts facts; /* without `job` if the slot is free */
    struct iop_hosts nodes;
    bool inferred;     /* it is known only from the job ids of samples */
    bool shared_nodes; /* another run held one of its nodes at the same moment */
};

/* By slot. Starts out zeroed. */
struct iop_run_table {
    struct iop_run_row *item;
    size_t count, capacity;
};

/* Returns the run's row, which is empty if the change says to forget it. */
struct iop_run_row *iop_run_table_apply(struct iop_run_table *table,
                                        const struct iop_run_change *change);

/* NULL if the slot is free. */
static inline const struct iop_run_row *iop_run_table_at(const struct iop_run_table *table,
                                                         uint32_t slot) {
    return slot < table->count && table->item[slot].facts.job ? &table->item[slot] : NULL;
}

static inline bool iop_run_has_ended(const struct iop_run_row *run, iop_time time) {
    return !run->facts.job || (run->facts.end != IOP_NO_TIME && run->facts.end < time);
}

void iop_run_table_persist(struct iop_run_table *table, struct iop_state *state);
void iop_run_table_free(struct iop_run_table *table);

/* Takes over the texts that `from` has. Returns whether any changed. */
bool iop_facts_learn(struct iop_run_facts *facts, const struct iop_run_facts *from);

void iop_facts_persist(struct iop_run_facts *facts, struct iop_state *state);
void iop_facts_free(struct iop_run_facts *facts);

#endif
