/* The saved form of a sweep. That of version 3, in format 1, had one queue for all of a file
 * system's segments. They are handed to their windows as it is loaded. */
#ifndef IOP_PROCESSORS_PROFILE_SWEEP_STATE_H
#define IOP_PROCESSORS_PROFILE_SWEEP_STATE_H

#include "processors/profile/sweep.h"

void iop_sweep_persist(void *fs_side, struct iop_state *state);

#endif
