/* Plays the jobs on each changed machine and compares their times with today's. From that it finds
 * which machines keep within the limit, and which of those are the cheapest. */
#ifndef IOP_TOOLS_SIMULATE_COMPARISON_H
#define IOP_TOOLS_SIMULATE_COMPARISON_H

#include "tools/simulate/fit.h"
#include "tools/simulate/playback.h"
#include "tools/simulate/settings.h"
#include "tools/simulate/verification.h"

struct iop_job_change {
    const struct iop_demand_job *job;
    double io_seconds, new_io_seconds, io_ratio; /* the ratio is NAN without I/O */
    double runtime, new_runtime, runtime_ratio;
    double shift;
};

/* The ratio that the thesis counts the jobs above. */
#define IOP_NOTABLE_RATIO 1.1

enum { IOP_RATIO_BINS = 8 };
extern const char *const iop_ratio_bin_names[IOP_RATIO_BINS];

/* Of the jobs that have I/O. NAN if there are none. */
struct iop_ratio_summary {
    double mean, deviation, median, max, notable;
    double bins[IOP_RATIO_BINS]; /* shares of the jobs */
};

struct iop_job_changes {
    struct iop_job_change *item;
    size_t count, capacity;
};

struct iop_machine_verdict {
    struct iop_model_change change;
    uint64_t jobs, over_limit;
    struct iop_ratio_summary io, runtime;
    double node_time_ratio; /* of all jobs' nodes times run time */
    double moved[IOP_DIRECTIONS];
    double cost; /* NAN without prices */
    bool is_within_limit, is_cheapest;
    struct iop_job_changes worst, best; /* of the jobs that lose time, and of those that gain */
};

/* Read the settings, record the demand, and leave the rest zero. */
struct iop_comparison {
    struct iop_model_settings settings;
    struct iop_demand demand;
    struct iop_model_machine today;
    struct iop_model_fit fit; /* only with `settings.fit` */
    struct iop_verification verification;
    IOP_VECTOR(struct iop_machine_verdict) verdicts;
};

/* Sees every job of every changed machine. May be zeroed. */
struct iop_change_watcher {
    void (*take)(void *context, const struct iop_model_change *change,
                 const struct iop_job_change *job);
    void *context;
};

/* Arranges the demand, settles what today's machine is, and verifies the model of it. */
int iop_model_present(struct iop_comparison *comparison, struct iop_error *err);

/* After that, makes the verdicts. Without samples there are none. */
void iop_compare_machines(struct iop_comparison *comparison, struct iop_change_watcher watcher);

/* The one to show in full: a cheapest, or else the nearest to the limit. NULL if there is none. */
const struct iop_machine_verdict *iop_best_verdict(const struct iop_comparison *comparison);

void iop_comparison_free(struct iop_comparison *comparison);

#endif
