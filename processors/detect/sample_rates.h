/* One sample as the rules see it: rates over a span of time, and whose they surely are. */
#ifndef IOP_PROCESSORS_DETECT_SAMPLE_RATES_H
#define IOP_PROCESSORS_DETECT_SAMPLE_RATES_H

#include "runtime/plugin/contract.h"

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

enum iop_load_source_kind {
    IOP_LOAD_SOURCE_NONE, /* one of two jobs that followed each other on a node */
    IOP_LOAD_SOURCE_RUN,
    IOP_LOAD_SOURCE_ID,    /* that the scheduler does not know */
    IOP_LOAD_SOURCE_PLACE, /* someone on a shared or idle node, or at a target without ids */
    IOP_LOAD_SOURCE_USER,  /* only as a sum of others */
};

struct iop_sample_rates {
    struct iop_link link; /* while it waits for its step */
    iop_time begin, end;
    iop_time own_begin,
        own_end; /* the part that is the load source's, and is not yet in its activity */
    double rate[IOP_MEASURES];
    double operation_rate;
    uint32_t operation; /* the most frequent on metadata */
    uint32_t place;     /* the node or target, as the file system side numbers them */
    uint32_t kind;
    bool is_start_up;    /* a job that had a part began in it, or in the sample before */
    uint32_t slot, node; /* of a run */
    const char *label;   /* an unknown id, or the jobs of a shared node with a line for each */
    const char *user, *host, *program;
    /* In the step at hand. */
    bool is_own; /* it is held against its load source */
    double own_part;
};

/* Used ones, for the next samples. Starts out zeroed. */
struct iop_spare_rate_list {
    struct iop_sample_rates **item;
    size_t count, capacity;
};

/* Sets the times, rates and operation. */
struct iop_sample_rates *iop_sample_rates_create(const struct iop_sample *sample, uint64_t small,
                                                 struct iop_spare_rate_list *spare);
void iop_sample_rates_retire(struct iop_sample_rates *sample_rates,
                             struct iop_spare_rate_list *spare);
void iop_sample_rates_destroy(struct iop_sample_rates *sample_rates);
void iop_sample_rates_persist(struct iop_sample_rates *sample_rates, struct iop_state *state);

#endif
