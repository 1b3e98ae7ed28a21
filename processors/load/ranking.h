/* Ranks the entries of a tally by bytes, by operations and by metadata. That gives the lists of a
 * load record. It also bounds the number of unknown ids, because a login node can make a new one
 * for every process. */
#ifndef IOP_PROCESSORS_LOAD_RANKING_H
#define IOP_PROCESSORS_LOAD_RANKING_H

#include "processors/load/tally.h"

/* Those who are among the first `top` of any ranking. Free the items after use. `trims` leaves out
 * the metadata operations that are zero. One stays if all are, so that their sum is. */
struct iop_list iop_tally_top(const struct iop_tally *tally, size_t top, enum iop_side side,
                              bool trims);

/* Keeps the `most` that count most in any ranking, and adds the others up as "(other)", and
 * in `rollup` unless that is NULL. */
void iop_tally_fold(struct iop_tally *tally, size_t most, enum iop_side side,
                    struct iop_rollup *rollup, struct iop_load_groups *groups);

#endif
