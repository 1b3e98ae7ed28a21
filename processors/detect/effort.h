/* One sample as the rules see it: rates over a span of time, and whose they surely are. */
#ifndef IOP_PROCESSORS_DETECT_EFFORT_H
#define IOP_PROCESSORS_DETECT_EFFORT_H

#include "runtime/plugin/plugin.h"

enum iop_measure {
    /* What a file system can be loaded with. */
    IOP_MEASURE_BYTES,
    IOP_MEASURE_OPS,
    IOP_MEASURE_META, /* with opens and closes */
    IOP_LOADS,
    IOP_MEASURE_SMALL = IOP_LOADS,
    IOP_MEASURE_WRITTEN,
    /* Reads, writes and metadata operations whose time is known, and then those times in seconds.
     */
    IOP_MEASURE_TIMED,
    IOP_MEASURE_TIME = IOP_MEASURE_TIMED + 3,
    IOP_MEASURES = IOP_MEASURE_TIME + 3,
};

enum iop_actor_kind {
    IOP_ACTOR_NONE, /* one of two jobs that followed each other on a node */
    IOP_ACTOR_RUN,
    IOP_ACTOR_ID,    /* that the scheduler does not know */
    IOP_ACTOR_PLACE, /* someone on a shared or idle node, or at a target without ids */
    IOP_ACTOR_USER,  /* only as a sum of others */
};

struct iop_effort {
    struct iop_link link; /* while it waits for its step */
    iop_time begin, end;
    iop_time own_begin, own_end; /* the part that is the actor's, and is not yet in its habit */
    double rate[IOP_MEASURES];
    double operation_rate;
    uint32_t operation; /* the most frequent on metadata */
    uint32_t place;     /* the node or target, as the lane numbers them */
    uint32_t kind;
    bool is_start_up;    /* a job that had a part began in it, or in the sample before */
    uint32_t slot, node; /* of a run */
    const char *label;   /* an unknown id, or the jobs of a shared node with a line for each */
    const char *user, *host, *program;
    /* In the step at hand. */
    bool is_own; /* it is held against its actor */
    double own_part;
};

/* Used ones, for the next samples. Starts out zeroed. */
struct iop_spare_efforts {
    struct iop_effort **item;
    size_t count, capacity;
};

/* Sets the times, rates and operation. */
struct iop_effort *iop_effort_create(const struct iop_sample *sample, uint64_t small,
                                     struct iop_spare_efforts *spare);
void iop_effort_retire(struct iop_effort *effort, struct iop_spare_efforts *spare);
void iop_effort_destroy(struct iop_effort *effort);
void iop_effort_persist(struct iop_effort *effort, struct iop_state *state);

#endif
