/* The saved form of a window, for checkpoints and for packing finished ones. */
#ifndef IOP_PROCESSORS_PROFILE_WINDOW_STATE_H
#define IOP_PROCESSORS_PROFILE_WINDOW_STATE_H

#include "processors/profile/window.h"

enum { IOP_PROFILE_STATE_VERSION = 4 };

/* Without its segments, which the second one adds. */
void iop_window_persist(struct iop_window *window, struct iop_state *state);
void iop_window_persist_segments(struct iop_window *window, struct iop_segment_pool *pool,
                                 struct iop_state *state);

/* One of two sums. */
void iop_rate_sum_persist(struct iop_rate_sums *sums, size_t which, struct iop_state *state);

#endif
