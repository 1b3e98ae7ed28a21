/* The sample rates in effect on one file system side, by whose they are. A sample usually outlasts
 * many steps, so an load source's sums are kept until one of its sample rates begins or ends. */
#ifndef IOP_PROCESSORS_DETECT_LOAD_SOURCES_H
#define IOP_PROCESSORS_DETECT_LOAD_SOURCES_H

#include "processors/detect/sample_rates.h"
#include "runtime/base/map.h"

struct iop_load_source {
    enum iop_load_source_kind kind;
    uint32_t number; /* a run's slot, or a place */
    const char *id;  /* that the scheduler does not know */
    IOP_VECTOR(struct iop_sample_rates *) rate_list;
    iop_time steady_until; /* a step that ends by then has the same sums as the last one */

    double whole[IOP_MEASURES]; /* with the parts of its samples that are not its own */
    double rate[IOP_MEASURES];
    const struct iop_sample_rates *first; /* that is its own; NULL if none is, and for a user */
    const struct iop_sample_rates
        *busiest[IOP_MEASURE_SMALL + 1]; /* by measure, once it was asked for */
    const char *user;
    uint64_t user_hash;               /* 0 until it was asked for */
    double uncounted[IOP_DIRECTIONS]; /* the bytes of its sample rates that its activity lacks */
    size_t members;                   /* of a user */
};

/* Starts out zeroed. */
struct iop_load_sources {
    IOP_VECTOR(struct iop_load_source *) all; /* in the order in which they came */
    struct iop_sparse by_slot, by_place;
    struct iop_map by_id;
    struct iop_load_source *nobody;
};

#define IOP_EACH_SAMPLE_RATES(sample_rates, load_sources)     \
    IOP_EACH (sample_rates##_load_source, (load_sources).all) \
        IOP_EACH (sample_rates, (*sample_rates##_load_source)->rate_list)

/* Takes the rated sample over. */
void iop_load_sources_add(struct iop_load_sources *load_sources,
                          struct iop_sample_rates *sample_rates);

/* Frees one that has no sample rates left. The caller takes it out of `all`. */
void iop_load_sources_dismiss(struct iop_load_sources *load_sources,
                              struct iop_load_source *load_source);

/* NULL if the run has no rated sample in effect. */
static inline struct iop_load_source *
iop_load_sources_run(const struct iop_load_sources *load_sources, uint32_t slot) {
    return iop_sparse_get(&load_sources->by_slot, slot);
}

void iop_load_sources_free(struct iop_load_sources *load_sources);

#endif
