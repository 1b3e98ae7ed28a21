/* The rules, by what they look at. */
#ifndef IOP_PROCESSORS_DETECT_RULES_H
#define IOP_PROCESSORS_DETECT_RULES_H

#include "processors/detect/evaluation.h"
#include "processors/detect/run_history.h"

/* Who is loading the file system now: metadata_storm, small_io and heavy_io. */
void iop_judge_offenders(struct iop_step_sums *step_sums);

/* How the servers bear it: load_spike, slow_server and hot_target. With `learns`, the baselines
 * do. */
void iop_judge_strain(struct iop_step_sums *step_sums, bool learns);

/* The limit that the rule sets by a baseline; infinite until that has been learned. */
double iop_limit_by(const struct iop_step_sums *step_sums, const struct iop_baseline *baseline,
                    double factor, double floor);

/* What running jobs have been doing: serial_io and stalled. */
void iop_judge_job_activities(struct iop_step_sums *step_sums);

/* A final profile: io_bound, bursty and, unless `history` is NULL, unusual_run. */
void iop_judge_outcome(const struct iop_step_sums *step_sums, struct iop_history *history,
                       const struct iop_profile *profile);

/* The site's own rules, on an interim or final profile, or on load. */
void iop_judge_own(const struct iop_step_sums *step_sums, const struct iop_record *record);

/* nearly_full. The gauges of one time are judged together, when something later comes. */
void iop_take_gauge(const struct iop_step_sums *step_sums, const struct iop_gauge *gauge);
void iop_judge_space(const struct iop_step_sums *step_sums, iop_time now);

/* What a job did on a shared node without job ids is an estimate, by which nobody is judged. */
static inline bool iop_profile_is_sure(const struct iop_profile *profile) {
    const struct iop_transfer *read = &profile->transfer[IOP_READ],
                              *write = &profile->transfer[IOP_WRITE];
    return !profile->shared_nodes ||
           ((double)read->bytes_low >= 0.9 * (double)read->bytes &&
            (double)write->bytes_low >= 0.9 * (double)write->bytes && (read->bytes | write->bytes));
}

static inline enum iop_side iop_side_named(const char *name) {
    return strcmp(name, "server") == 0 ? IOP_SERVER : IOP_CLIENT;
}

/* After all rules have judged the step. */
void iop_close_step(struct iop_step_sums *step_sums);

#endif
