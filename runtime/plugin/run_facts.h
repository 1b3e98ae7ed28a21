/* A processor's own copy of what is known of a run. */
#ifndef IOP_RUNTIME_PLUGIN_RUN_FACTS_H
#define IOP_RUNTIME_PLUGIN_RUN_FACTS_H

#include "runtime/plugin/state.h"

/* Takes over the texts that `from` has. Returns whether any changed. */
bool iop_facts_learn(struct iop_run_facts *facts, const struct iop_run_facts *from);

/* Takes over the texts, the times and the number of nodes. */
void iop_facts_copy(struct iop_run_facts *facts, const struct iop_run_facts *from);

void iop_facts_persist(struct iop_run_facts *facts, struct iop_state *state);
void iop_facts_free(struct iop_run_facts *facts);

#endif
