/* The results of a replay, kept back until it is certain that no disorder will change them. */
#ifndef IOP_RUNTIME_REPLAY_RESULTS_H
#define IOP_RUNTIME_REPLAY_RESULTS_H

#include "runtime/util/pile.h"
#include "schemas/record.h"

/* Set `detail`, and leave the rest zero. */
struct iop_kept_results {
    bool detail;
    struct iop_scratch scratch;
    struct iop_buffer flat; /* the result at hand */
    struct iop_pile index;
    struct iop_error failure;
    uint64_t mark;       /* where the provisional ones begin in `scratch`, plus one; or 0 */
    bool is_provisional; /* the result that is being given */
};

struct iop_output iop_kept_results_input(struct iop_kept_results *kept);

/* Those that come from now on are provisional. */
void iop_kept_results_mark(struct iop_kept_results *kept);

/* May be called again. Gives the last revision of each, by type and then by time, whatever order
 * they came in. */
int iop_kept_results_read(struct iop_kept_results *kept, const struct iop_output *out,
                          struct iop_error *err);

void iop_kept_results_free(struct iop_kept_results *kept);

#endif
