/* The samples that wait for their steps or are in effect on one side of a file system, grouped by
 * who caused them. A sample usually outlasts many steps, so a source's sums are kept until one of
 * its cohorts begins or ends. */
#ifndef IOP_PROCESSORS_DETECT_LOAD_SOURCES_H
#define IOP_PROCESSORS_DETECT_LOAD_SOURCES_H

#include "processors/detect/cohort.h"

enum iop_load_source_kind {
    IOP_LOAD_SOURCE_NONE, /* one of two jobs that followed each other, or a forgotten run */
    IOP_LOAD_SOURCE_RUN,
    IOP_LOAD_SOURCE_ID,    /* that the scheduler does not know */
    IOP_LOAD_SOURCE_PLACE, /* someone on a shared or idle node, or at a target without ids */
    IOP_LOAD_SOURCE_USER,  /* only as a sum of others */
};

/* So many steps make one value of a baseline, and a source remembers its load in so many values. */
enum { IOP_STEPS_PER_VALUE = 6, IOP_RECENT_VALUES = 16 };

struct iop_load_source {
    enum iop_load_source_kind kind;
    uint32_t number;       /* a run's slot, or a place */
    iop_time steady_until; /* a step that ends by then has the same sums as the last one */
    /* In the step at hand. */
    const struct iop_rated_sample *first; /* that is its own; NULL if none is, and for a user */
    const char *user;
    uint64_t user_hash; /* 0 until it was asked for */
    bool is_timed;
    bool is_spent;    /* it has no samples left, and can go */
    bool is_offender; /* by itself, for the rule at hand */
    IOP_MEASURE_RATES(rate);
    IOP_MEASURE_RATES(whole); /* with the parts of its samples that are not its own */
    const struct iop_rated_sample *busiest[IOP_MEASURE_SMALL + 1]; /* once it was asked for */
    iop_pair uncounted; /* by direction, at least the bytes that its activity lacks */
    size_t begun;       /* cohorts */
    size_t members;     /* of a user */

    IOP_VECTOR(struct iop_cohort *) cohorts, spare; /* the first in order of their beginnings */
    iop_time empty_since;                           /* of a run that has no samples; else 0 */
    iop_time counted; /* its activity has the bytes up to then, and those of past cohorts */
    const char *id;   /* that the scheduler does not know */
    /* The sums of its steps' rates, in a ring by the number of the value. */
    double recent[IOP_RECENT_VALUES][IOP_LOADS];
    /* Of a run or id on the server side, for an alert's field of that name; else NULL. */
    const char *lustre_id;
};

/* Starts out zeroed. */
struct iop_load_sources {
    IOP_VECTOR(struct iop_load_source *) all; /* in the order in which they came */
    struct iop_sparse by_slot, by_place;
    struct iop_map by_id;
    struct iop_load_source *nobody;
};

/* Those that are in effect in the step at hand. */
#define IOP_EACH_SAMPLE_OF(rated, source)                                               \
    for (size_t rated##_cohort = 0; rated##_cohort < (source)->begun; rated##_cohort++) \
        IOP_EACH (rated, (source)->cohorts.item[rated##_cohort]->samples)

#define IOP_EACH_RATED_SAMPLE(rated, sources)     \
    IOP_EACH (rated##_load_source, (sources).all) \
        IOP_EACH_SAMPLE_OF (rated, *rated##_load_source)

/* Finds or adds one. `number` is a slot or a place, and `id` is only for IOP_LOAD_SOURCE_ID. */
struct iop_load_source *iop_load_source_of(struct iop_load_sources *sources,
                                           enum iop_load_source_kind kind, uint32_t number,
                                           const char *id);

/* NULL if the run has no sample. */
static inline struct iop_load_source *iop_load_sources_run(const struct iop_load_sources *sources,
                                                           uint32_t slot) {
    return iop_sparse_get(&sources->by_slot, slot);
}

/* Finds or adds the cohort for a sample. */
struct iop_cohort *iop_load_source_cohort(struct iop_load_source *source,
                                          const struct iop_sample *sample, iop_time step,
                                          bool is_mixed);

/* The slot may stand for another run from now on, so its samples become nobody's. */
void iop_load_sources_forget_run(struct iop_load_sources *sources, uint32_t slot);
/* Frees one that has no samples left. The caller takes it out of `all`. */
void iop_load_sources_dismiss(struct iop_load_sources *sources, struct iop_load_source *source);

/* `places` is the number of those that the side has. */
void iop_load_sources_persist(struct iop_load_sources *sources, size_t places,
                              struct iop_state *state);
void iop_load_sources_free(struct iop_load_sources *sources);

#endif
