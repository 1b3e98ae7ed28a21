/* Plays the recorded jobs on a machine, today's or a changed one.
 *
 * On both, an interval's I/O starts at its recorded time, or once the node has done what came
 * before it. So the same bursts meet at the storage on both. If a changed machine shifted them,
 * they would leave the samples' common edges and miss each other, and any change would look like a
 * gain. The time that a job gains or loses is added up apart from that clock. Only the buffers need
 * it while the jobs play: between two bursts, they drain for as long as the node computes today. */
#ifndef IOP_TOOLS_SIMULATE_PLAYBACK_H
#define IOP_TOOLS_SIMULATE_PLAYBACK_H

#include "tools/simulate/demand.h"
#include "tools/simulate/machine.h"

struct iop_played_job {
    double io_seconds; /* of its slowest node */
    double shift;      /* how much later it starts than today */
};

/* For each transfer that a node starts, the seconds since its last one ended. They are NAN before
 * I/O that no job did, which waits for no computation. */
struct iop_idle_times {
    double *item;
    size_t count, capacity;
};

struct iop_playback {
    struct iop_played_job *jobs;            /* in the demand's order */
    IOP_VECTOR(struct iop_idle_times) idle; /* by node; only of today */
    double moved[IOP_DIRECTIONS];           /* the bytes that the storage served */
};

/* `today` is NULL for today's machine. All bytes and requests are multiplied by `growth`. */
struct iop_playback iop_play(const struct iop_demand *demand,
                             const struct iop_model_machine *machine, double growth,
                             const struct iop_playback *today);

void iop_playback_free(struct iop_playback *playback);

#endif
