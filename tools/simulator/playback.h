/* Plays the recorded jobs on a machine. On a changed one, each node computes between two intervals'
 * I/O for as long as it does today, and a job starts once the last of its nodes is free. */
#ifndef IOP_TOOLS_SIMULATOR_PLAYBACK_H
#define IOP_TOOLS_SIMULATOR_PLAYBACK_H

#include "tools/simulator/demand.h"
#include "tools/simulator/machine.h"

struct iop_played_job {
    double io_seconds; /* of its slowest node */
    double shift;      /* how much later it starts than today */
};

struct iop_playback {
    struct iop_played_job *jobs;  /* in the demand's order */
    struct iop_io_spell *spells;  /* only of today: when each interval's I/O began and ended */
    double moved[IOP_DIRECTIONS]; /* the bytes that the storage served */
};

/* `today` is NULL for today's machine. */
struct iop_playback iop_play(const struct iop_demand *demand,
                             const struct iop_model_machine *machine,
                             const struct iop_playback *today);

void iop_playback_free(struct iop_playback *playback);

#endif
