/* Puts a simulation into sentences: what was simulated, which machine will do, and why the results
 * might mislead. */
#ifndef IOP_TOOLS_SIMULATE_ADVICE_H
#define IOP_TOOLS_SIMULATE_ADVICE_H

#include "runtime/base/units.h"
#include "tools/simulate/comparison.h"

/* In bits, as links are sold. */
struct iop_label iop_link_label(double bytes_per_second);

/* Sentences, which the caller frees: the load and today's machine, a changed machine, and which
 * machine will do. */
char *iop_simulation_scope(const struct iop_comparison *comparison);
char *iop_change_phrase(const struct iop_model_change *change);
char *iop_simulation_advice(const struct iop_comparison *comparison);

/* Reasons to distrust the results on this load. The caller frees the texts and `item`. */
struct iop_doubts {
    char **item;
    size_t count, capacity;
};

struct iop_doubts iop_simulation_doubts(const struct iop_comparison *comparison);

#endif
