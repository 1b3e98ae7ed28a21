/* Counts how often each node's cumulative counters fall. Now and then, that is a restart. If it
 * happens at every other reading, the values are amounts per interval, or those of several nodes
 * under one name, and their differences mean nothing. */
#ifndef IOP_RUNTIME_REPLAY_COUNTER_DROPS_H
#define IOP_RUNTIME_REPLAY_COUNTER_DROPS_H

#include "runtime/series/series.h"

/* Starts out zeroed. */
struct iop_counter_drops {
    IOP_VECTOR(struct iop_node_drops) nodes; /* by the ids of their names */
};

/* `step` and `sample` are what the reading gave. `file` must outlive the counts. */
void iop_counter_drops_note(struct iop_counter_drops *drops, const struct iop_reading *reading,
                            enum iop_step step, const struct iop_sample *sample, const char *file);

/* The same for a reading that iop_series_step_steady took. */
void iop_counter_drops_note_steady(struct iop_counter_drops *drops,
                                   const struct iop_reading *reading, bool has_risen);

/* Fails, with the likely cause, if they are too many. `given` is the name that the user gave to
 * nodes without one, or NULL: for that node it takes fewer. */
int iop_counter_drops_check(const struct iop_counter_drops *drops, const char *given,
                            struct iop_error *err);

void iop_counter_drops_free(struct iop_counter_drops *drops);

#endif
