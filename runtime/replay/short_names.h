/* The scheduler may call a node n1 where its counters say n1.example.org, or the other way round.
 * If only one node can be meant, the job table takes the counters' name. The counters keep theirs,
 * so a node's name in the results does not depend on which jobs a table happens to have. */
#ifndef IOP_RUNTIME_REPLAY_SHORT_NAMES_H
#define IOP_RUNTIME_REPLAY_SHORT_NAMES_H

#include "runtime/replay/input_check.h"

/* Returns whether it changed the table, which a second call does not. */
bool iop_match_short_names(struct iop_job_table *table, const struct iop_extent *extent,
                           struct iop_names *names);

/* Fails if names remain that differ only in a domain or suffix, and may or may not be one node's.
 */
int iop_check_short_names(struct iop_job_table *table, const struct iop_extent *extent,
                          struct iop_error *err);

#endif
