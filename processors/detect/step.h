/* One step of time on one side of a file system, as the rules see it: the mean rates of the whole,
 * of each job or other source of load, and of each target, and which nodes were heard. */
#ifndef IOP_PROCESSORS_DETECT_STEP_H
#define IOP_PROCESSORS_DETECT_STEP_H

#include "processors/detect/fs_state.h"

struct iop_rates_at {
    IOP_MEASURE_RATES(rate);
};

struct iop_source_list {
    struct iop_load_source **item;
    size_t count, capacity;
};

/* detect.c sets the first group, and iop_step_set the second. */
struct iop_detect_step {
    const struct iop_processor_host *host;
    const struct iop_run_table *runs;
    struct iop_run_flags *flags;
    iop_time length;
    uint64_t warm_after; /* the values that a baseline needs */
    iop_time jobs_known_until;
    struct iop_fs_state *fs_state;

    struct iop_side_state *side_state;
    iop_time from, to;
    IOP_MEASURE_RATES(rate);
    double heard;                            /* below 0 until it is asked for */
    struct iop_source_list sources;          /* those that have a sample of their own */
    IOP_VECTOR(struct iop_rates_at) targets; /* by place; none on the client side */
    struct iop_source_list lesser;           /* room for offenders.c */
};

/* Adds up the side's samples in the step, and counts those that are over in their jobs' activity.
 */
void iop_step_set(struct iop_detect_step *step, struct iop_side_state *side_state, iop_time from,
                  iop_time to);

/* Whether that is enough to speak of the whole file system. */
bool iop_step_is_seen(struct iop_detect_step *step);

bool iop_step_hears(const struct iop_detect_step *step, const struct iop_name *place);

/* With `all`, a node that has never reported on this file system counts as silent too. */
bool iop_step_hears_run(struct iop_detect_step *step, const struct iop_run_row *run, bool all);

/* The limit that a rule sets by a baseline; infinite until that has been learned. */
double iop_limit_by(const struct iop_detect_step *step, const struct iop_baseline *baseline,
                    double factor, double floor);

/* NULL if the run did nothing. */
const struct iop_load_source *iop_step_run(const struct iop_detect_step *step, uint32_t slot);

/* Brings a run's activity up to the end of the step. */
void iop_step_count_job_activity(const struct iop_detect_step *step,
                                 struct iop_job_activity *activity);

/* How much of the step lies between two times, from 0 to 1. */
static inline double iop_part_of_step(const struct iop_detect_step *step, iop_time begin,
                                      iop_time end) {
    iop_time inside = IOP_MIN(end, step->to) - IOP_MAX(begin, step->from),
             length = step->to - step->from;
    return inside == length ? 1 : (double)IOP_MAX(inside, 0) / (double)length;
}

/* The part of the step in which a sample is held against its load source, if that has any. */
static inline double iop_own_part(const struct iop_detect_step *step,
                                  const struct iop_rated_sample *rated) {
    return iop_part_of_step(step, rated->own_begin, rated->own_end);
}

/* The load source's own sample with the highest rate. */
const struct iop_rated_sample *iop_step_busiest(const struct iop_detect_step *step,
                                                struct iop_load_source *source, size_t measure);

/* Keeps the busier of the two in *busiest. */
void iop_step_compare(const struct iop_detect_step *step, const struct iop_rated_sample **busiest,
                      const struct iop_rated_sample *other, size_t measure);

static inline const struct iop_name *iop_step_place(const struct iop_detect_step *step,
                                                    uint32_t place) {
    return step->side_state->presence.name_index.names.item[place];
}

void iop_step_free(struct iop_detect_step *step);

/* The job feed that told of the run is away or behind, so its end would not be known yet. */
static inline bool iop_run_may_be_over(const struct iop_detect_step *step,
                                       const struct iop_run_row *run) {
    return step->to > step->jobs_known_until && run->facts.start <= step->jobs_known_until &&
           run->facts.end == IOP_NO_TIME;
}

#endif
