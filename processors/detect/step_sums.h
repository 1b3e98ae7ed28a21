/* One step of one file system side: who did how much, and where. */
#ifndef IOP_PROCESSORS_DETECT_STEP_SUMS_H
#define IOP_PROCESSORS_DETECT_STEP_SUMS_H

#include "processors/detect/fs_state.h"

struct iop_rates_at {
    double rate[IOP_MEASURES];
};

/* Set the first five, and leave the rest zero. It can be used for any number of steps. */
struct iop_step_sums {
    const struct iop_processor_host *host;
    struct iop_known_runs *runs;
    uint64_t warm_after; /* the values that a baseline needs */
    iop_time jobs_known_until;
    struct iop_fs_state *fs_state;

    struct iop_side_state *side_state;
    iop_time from, to;
    double rate[IOP_MEASURES];
    double heard; /* below 0 until it is asked for */
    IOP_VECTOR(struct iop_load_source *)
    load_sources;                            /* those that have a rated sample of their own */
    IOP_VECTOR(struct iop_rates_at) targets; /* by place; none on the client side */
};

/* Adds up the side state's sample rates in the step, and adds those that are over to their jobs'
 * activities. */
void iop_step_sums_set(struct iop_step_sums *step_sums, struct iop_side_state *side_state,
                       iop_time from, iop_time to);

/* The share of the nodes or targets. */
double iop_step_sums_heard(struct iop_step_sums *step_sums);

/* Whether that is enough to speak of the whole file system. */
bool iop_step_sums_is_seen(struct iop_step_sums *step_sums);

bool iop_step_sums_hears(const struct iop_step_sums *step_sums, const struct iop_name *place);

/* NULL if the run did nothing. */
const struct iop_load_source *iop_step_sums_run(const struct iop_step_sums *step_sums,
                                                uint32_t slot);

/* Brings a run's activity up to the end of the step. */
void iop_step_sums_count_job_activity(const struct iop_step_sums *step_sums,
                                      struct iop_job_activity *job_activity);

/* The load source's own rated sample with the highest rate. */
const struct iop_sample_rates *iop_step_sums_busiest(const struct iop_step_sums *step_sums,
                                                     struct iop_load_source *load_source,
                                                     size_t measure);

/* Keeps the busier of the two in *busiest. */
void iop_step_sums_compare(const struct iop_step_sums *step_sums,
                           const struct iop_sample_rates **busiest,
                           const struct iop_sample_rates *other, size_t measure);

static inline const struct iop_name *iop_step_sums_place(const struct iop_step_sums *step_sums,
                                                         uint32_t place) {
    return step_sums->side_state->presence.name_index.names.item[place];
}

void iop_step_sums_free(struct iop_step_sums *step_sums);

/* The job feed that told of the run is away or behind, so its end would not be known yet. */
static inline bool iop_run_may_be_over(const struct iop_step_sums *step_sums,
                                       const struct iop_known_run *run) {
    return step_sums->to > step_sums->jobs_known_until &&
           run->facts.start <= step_sums->jobs_known_until && run->facts.end == IOP_NO_TIME;
}

#endif
