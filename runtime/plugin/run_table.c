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

void iop_run_copy_skip(struct iop_state *state, bool has_nodes, size_t flags) {
    struct iop_run_row copy = { 0 };
    iop_facts_persist(&copy.facts, state);
    if (has_nodes)
        iop_state_hosts(state, &copy.nodes);
    while (flags-- > 0)
        iop_state_has(state, false);
    iop_facts_free(&copy.facts);
    free(copy.nodes.item);
}
