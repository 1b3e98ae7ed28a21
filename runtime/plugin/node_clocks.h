/* Knows a wrong clock by the times of its live samples, which would go to the jobs of some other
 * time. An agent measures its own error, so this is for senders that do not. The processors and the
 * archive both date their input here, so that a replay gives the live results. */
#ifndef IOP_RUNTIME_PLUGIN_NODE_CLOCKS_H
#define IOP_RUNTIME_PLUGIN_NODE_CLOCKS_H

#include "runtime/plugin/contract.h"
#include "runtime/plugin/fs_side.h"

#define IOP_CLOCK_SLACK IOP_MINUTE

struct iop_clock {
    iop_time believed; /* the latest t1 that was believed */
    iop_time behind;   /* the latest t1 since the clock went back, or 0 */
};

/* Of the nodes of one file system: an item of an iop_fs_sides, or its first member. */
struct iop_clocks {
    struct iop_fs_side key;
    IOP_VECTOR(struct iop_clock) all;
    struct iop_name_index name_index;
};

/* Nothing can be told before it has happened. */
static inline bool iop_is_ahead(iop_time time, iop_time arrival) {
    return time > arrival + IOP_CLOCK_SLACK;
}

/* Late data is old too, but it comes in order. */
static inline bool iop_has_gone_back(iop_time time, iop_time before) {
    return time < before - IOP_CLOCK_SLACK;
}

/* Call it for each sample. Returns that, or `room` with a copy that has better times. */
const struct iop_sample *iop_clocks_date_sample(struct iop_clocks *clocks,
                                                const struct iop_sample *sample, iop_time arrival,
                                                struct iop_sample *room);

/* A node's hooks read its clock too. */
void iop_clocks_date_job(const struct iop_fs_sides *clocks, struct iop_job *job, iop_time arrival);

/* The context of iop_date_record, which does both and passes any record on. */
struct iop_dating {
    struct iop_fs_sides *clocks;
    iop_time arrival;
    struct iop_output out;
};

void iop_date_record(void *dating, const struct iop_record *record);

void iop_clocks_persist(struct iop_clocks *clocks, struct iop_state *state);
void iop_clocks_release(void *item);

#endif
