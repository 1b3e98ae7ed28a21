/* Keeps the latest readings and samples of a replay back, so that its state can be saved a little
 * before its end, with those that were kept.
 *
 * Nodes do not rotate their logs at one instant, and a job table is not made at the instant of the
 * last reading. So the next replay can bring news of this one's last minutes. It takes them in as
 * a single replay would have, because the saved state has not seen those minutes yet. */
#ifndef IOP_RUNTIME_REPLAY_HOLDBACK_H
#define IOP_RUNTIME_REPLAY_HOLDBACK_H

#include "runtime/input/packed_reading.h"
#include "runtime/plugin/state.h"

/* How long a reading is kept back, where the memory for it suffices. Both anacron and systemd
 * start logrotate at a random time within about an hour. */
#define IOP_HOLDBACK (90 * IOP_MINUTE)

/* It starts out with `max_gap`, and with IOP_NO_TIME for `cut` and `horizon`. */
struct iop_holdback {
    iop_time max_gap;
    iop_time cut;     /* the latest time, or a sample's t0, that was let through; or IOP_NO_TIME */
    iop_time horizon; /* the same with a sample's t1: what happened later has changed nothing yet */
    iop_time newest;
    struct iop_held_block *first, *last; /* a queue, so that nothing is ever moved up */
    struct iop_held_block *spare;
    size_t head; /* of the oldest item, in the first block */
    size_t size; /* of all items */
};

/* Keeps a copy, and gives `take` those that are due, in the order in which they came. */
int iop_holdback_add(struct iop_holdback *held, const struct iop_found *found, iop_found_taker take,
                     void *context, struct iop_error *err);

/* Gives those that are not after the cut, so that all that stay are. */
int iop_holdback_settle(struct iop_holdback *held, iop_found_taker take, void *context,
                        struct iop_error *err);

/* Gives all that stay, and keeps them. */
int iop_holdback_read(const struct iop_holdback *held, iop_found_taker take, void *context,
                      struct iop_error *err);

void iop_holdback_persist(struct iop_holdback *held, struct iop_state *state);

void iop_holdback_free(struct iop_holdback *held);

#endif
