/* The samples that are in effect on one side of a file system, grouped by who caused them. A sample
 * usually outlasts many steps, so a source's sums are kept until one of its samples begins or
 * ends. */
#ifndef IOP_PROCESSORS_DETECT_LOAD_SOURCES_H
#define IOP_PROCESSORS_DETECT_LOAD_SOURCES_H

#include "runtime/base/map.h"
#include "runtime/plugin/contract.h"

/* One sample as the rules see it: rates over a span of time, and whose they surely are. */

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
    IOP_MEASURE_PAIRS = (IOP_MEASURES + 1) / 2,
    IOP_UNTIMED_PAIRS = (IOP_MEASURE_TIMED + 1) / 2, /* all that a source without times needs */
};

/* The rates of all measures, which are added up two at a time. */
#define IOP_MEASURE_RATES(name) _Alignas(iop_pair) double name[2 * IOP_MEASURE_PAIRS]

static inline void iop_measures_add(double *sum, const double *rate, double part) {
    for (size_t i = 0; i < IOP_MEASURE_PAIRS; i++)
        ((iop_pair *)sum)[i] += ((const iop_pair *)rate)[i] * part;
}

enum iop_load_source_kind {
    IOP_LOAD_SOURCE_NONE, /* one of two jobs that followed each other on a node */
    IOP_LOAD_SOURCE_RUN,
    IOP_LOAD_SOURCE_ID,    /* that the scheduler does not know */
    IOP_LOAD_SOURCE_PLACE, /* someone on a shared or idle node, or at a target without ids */
    IOP_LOAD_SOURCE_USER,  /* only as a sum of others */
};

struct iop_rated_sample {
    struct iop_link link; /* while it waits for its step, or is spare */
    iop_time begin, end;
    /* The part that is the load source's, and is not yet in its activity. */
    iop_time own_begin, own_end;
    double own_part;   /* of the step at hand */
    bool is_own;       /* in that step it is held against its load source */
    bool is_timed;     /* it has rates beyond IOP_UNTIMED_PAIRS */
    bool is_start_up;  /* a job that had a part began in it, or in the sample before */
    uint8_t operation; /* the most frequent on metadata */
    uint32_t kind;
    IOP_MEASURE_RATES(rate);
    double operation_rate;
    uint32_t place;      /* the node or target, as its side numbers them */
    uint32_t slot, node; /* of a run */
    const char *label;   /* an unknown id, or the jobs of a shared node with a line for each */
    const char *user, *host, *program;
};

/* Used ones, for the next samples. Starts out zeroed. */
struct iop_spare_samples {
    struct iop_link *first;
};

/* Sets the times, rates and operation, and no texts. */
struct iop_rated_sample *iop_rated_sample_create(const struct iop_attribution *attribution,
                                                 uint64_t small, struct iop_spare_samples *spare);
void iop_rated_sample_retire(struct iop_rated_sample *rated, struct iop_spare_samples *spare);
void iop_spare_samples_free(struct iop_spare_samples *spare);
void iop_rated_sample_destroy(struct iop_rated_sample *rated);
void iop_rated_sample_persist(struct iop_rated_sample *rated, struct iop_state *state);

struct iop_load_source {
    enum iop_load_source_kind kind;
    uint32_t number; /* a run's slot, or a place */
    const char *id;  /* that the scheduler does not know */
    IOP_VECTOR(struct iop_rated_sample *) samples;
    iop_time steady_until; /* a step that ends by then has the same sums as the last one */

    IOP_MEASURE_RATES(whole); /* with the parts of its samples that are not its own */
    IOP_MEASURE_RATES(rate);
    const struct iop_rated_sample *first; /* that is its own; NULL if none is, and for a user */
    const struct iop_rated_sample
        *busiest[IOP_MEASURE_SMALL + 1]; /* by measure, once it was asked for */
    const char *user;
    uint64_t user_hash; /* 0 until it was asked for */
    iop_pair uncounted; /* by direction, the bytes of its samples that its activity lacks */
    bool is_offender;   /* by itself, for the rule at hand */
    size_t members;     /* of a user */
};

/* Starts out zeroed. */
struct iop_load_sources {
    IOP_VECTOR(struct iop_load_source *) all; /* in the order in which they came */
    struct iop_sparse by_slot, by_place;
    struct iop_map by_id;
    struct iop_load_source *nobody;
};

/* The bytes that its activity lacks of a sample up to a time, by direction. */
static inline iop_pair iop_uncounted_bytes(const struct iop_rated_sample *rated, iop_time until) {
    double seconds = (double)IOP_MAX(0, IOP_MIN(until, rated->own_end) - rated->own_begin) / 1e6;
    double written = rated->rate[IOP_MEASURE_WRITTEN] * seconds;
    return (iop_pair){ rated->rate[IOP_MEASURE_BYTES] * seconds - written, written };
}

#define IOP_EACH_RATED_SAMPLE(rated, sources)     \
    IOP_EACH (rated##_load_source, (sources).all) \
        IOP_EACH (rated, (*rated##_load_source)->samples)

/* Takes the sample over. */
void iop_load_sources_add(struct iop_load_sources *sources, struct iop_rated_sample *rated);

/* Frees one that has no samples left. The caller takes it out of `all`. */
void iop_load_sources_dismiss(struct iop_load_sources *sources, struct iop_load_source *source);

/* NULL if the run has no sample in effect. */
static inline struct iop_load_source *iop_load_sources_run(const struct iop_load_sources *sources,
                                                           uint32_t slot) {
    return iop_sparse_get(&sources->by_slot, slot);
}

void iop_load_sources_free(struct iop_load_sources *sources);

#endif
