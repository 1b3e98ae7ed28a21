#include "runtime/plugin/run_table.h"

enum { ALLOCATION_TEXTS = 2 }; /* they come last */

const char **iop_facts_text(const struct iop_run_facts *facts, size_t index) {
    const char *const *texts[IOP_FACTS_TEXTS] = { &facts->cluster, &facts->job,       &facts->alias,
                                                  &facts->user,    &facts->account,   &facts->name,
                                                  &facts->state,   &facts->partition, &facts->qos };
    return (const char **)texts[index];
}

bool iop_facts_learn(struct iop_run_facts *facts, const struct iop_run_facts *from) {
    bool changed = from->gpus != IOP_NO_COUNT && from->gpus != facts->gpus;
    if (changed)
        facts->gpus = from->gpus;
    for (size_t i = 0; i < IOP_FACTS_TEXTS; i++)
        changed |= iop_update_text(iop_facts_text(facts, i), *iop_facts_text(from, i));
    return changed;
}

void iop_facts_persist(struct iop_run_facts *facts, bool has_allocation, struct iop_state *state) {
    for (size_t i = 0; i < IOP_FACTS_TEXTS - (has_allocation ? 0 : ALLOCATION_TEXTS); i++)
        iop_state_text(state, iop_facts_text(facts, i));
    iop_state_i64(state, &facts->start);
    iop_state_i64(state, &facts->end);
    iop_state_u64(state, &facts->nodes);
    if (has_allocation)
        iop_state_u64(state, &facts->gpus);
    else
        facts->gpus = IOP_NO_COUNT;
}

void iop_facts_free(struct iop_run_facts *facts) {
    for (size_t i = 0; i < IOP_FACTS_TEXTS; i++)
        free((char *)*iop_facts_text(facts, i));
    *facts = (struct iop_run_facts){ 0 };
}

static void free_row(struct iop_run_row *row) {
    if (!row)
        return;
    iop_facts_free(&row->facts);
    free(row->nodes.item);
    free(row);
}

void iop_run_table_set(struct iop_run_table *copy, uint32_t slot, const struct iop_run_row *run) {
    struct iop_run_row *row = IOP_AT(*copy, slot);
    if (!run) {
        free_row(row);
        copy->item[slot] = NULL;
        return;
    }
    copy->item[slot] = row = row ? row : iop_alloc(sizeof *row);
    iop_facts_learn(&row->facts, &run->facts);
    row->facts.start = run->facts.start;
    row->facts.end = run->facts.end;
    row->facts.nodes = run->facts.nodes;
    row->facts.gpus = run->facts.gpus;
    row->slot = slot;
    row->inferred = run->inferred;
    row->shared_nodes = run->shared_nodes;
    for (size_t i = row->nodes.count; i < run->nodes.count; i++)
        *IOP_APPEND(row->nodes) = run->nodes.item[i];
}

void iop_run_table_free(struct iop_run_table *copy) {
    IOP_EACH (row, *copy)
        free_row(*row);
    free(copy->item);
}

void iop_run_copy_skip(struct iop_state *state, bool has_nodes, size_t flags) {
    struct iop_run_row copy = { 0 };
    iop_facts_persist(&copy.facts, false, state);
    if (has_nodes)
        iop_state_hosts(state, &copy.nodes);
    while (flags-- > 0)
        iop_state_has(state, false);
    iop_facts_free(&copy.facts);
    free(copy.nodes.item);
}
