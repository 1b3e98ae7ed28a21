#include "runtime/plugin/run_table.h"

enum { TEXTS = 7 };

static const char **text_at(const struct iop_run_facts *facts, size_t index) {
    const char *const *texts[TEXTS] = { &facts->cluster, &facts->job,  &facts->alias, &facts->user,
                                        &facts->account, &facts->name, &facts->state };
    return (const char **)texts[index];
}

bool iop_facts_learn(struct iop_run_facts *facts, const struct iop_run_facts *from) {
    bool changed = false;
    for (size_t i = 0; i < TEXTS; i++)
        changed |= iop_update_text(text_at(facts, i), *text_at(from, i));
    return changed;
}

void iop_facts_persist(struct iop_run_facts *facts, struct iop_state *state) {
    for (size_t i = 0; i < TEXTS; i++)
        iop_state_text(state, text_at(facts, i));
    iop_state_i64(state, &facts->start);
    iop_state_i64(state, &facts->end);
    iop_state_u64(state, &facts->nodes);
}

void iop_facts_free(struct iop_run_facts *facts) {
    for (size_t i = 0; i < TEXTS; i++)
        free((char *)*text_at(facts, i));
    *facts = (struct iop_run_facts){ 0 };
}

static void clear(struct iop_run_row *run) {
    iop_facts_free(&run->facts);
    free(run->nodes.item);
    *run = (struct iop_run_row){ 0 };
}

struct iop_run_row *iop_run_table_apply(struct iop_run_table *table,
                                        const struct iop_run_change *change) {
    struct iop_run_row *run = &IOP_AT(*table, change->slot);
    if (change->forgotten) {
        clear(run);
        return run;
    }
    iop_facts_learn(&run->facts, &change->facts);
    run->facts.start = change->facts.start;
    run->facts.end = change->facts.end;
    run->facts.nodes = change->facts.nodes;
    run->inferred = change->inferred;
    run->shared_nodes = change->shared_nodes;
    for (size_t i = run->nodes.count; i < change->facts.nodes; i++)
        *IOP_PUSH(run->nodes) = change->nodes[i];
    return run;
}

void iop_run_table_persist(struct iop_run_table *table, struct iop_state *state) {
    IOP_STATE_LENGTH(state, *table);
    IOP_EACH (run, *table) {
        iop_facts_persist(&run->facts, state);
        iop_state_hosts(state, &run->nodes);
        iop_state_bool(state, &run->inferred);
        iop_state_bool(state, &run->shared_nodes);
    }
}

void iop_run_table_free(struct iop_run_table *table) {
    IOP_EACH (run, *table)
        clear(run);
    free(table->item);
}
