/* Runs the load as a job, and reads one source twice over: at ticks alone, as an agent does that
 * hears of jobs only from the scheduler, and also at the job's start and end, as one with hooks. */
#ifndef IOP_TOOLS_VERIFY_RUN_H
#define IOP_TOOLS_VERIFY_RUN_H

#include "runtime/agent/oneshot_read.h"
#include "runtime/local/local_host.h"
#include "tools/verify/kafka_roundtrip.h"
#include "tools/verify/known_load.h"

/* One way of reading, and the pipelines that it feeds. */
struct iop_observer {
    struct iop_oneshot_read oneshot_read;
    struct iop_local_host *host;
    struct iop_roundtrip *roundtrip; /* may be NULL */
    /* By the id of a file system's name: the sum of all its samples. */
    IOP_VECTOR(struct iop_counters) sums;
};

struct iop_trial {
    const struct iop_invocation *call;
    struct iop_verify_settings settings;
    const struct iop_producer *source;
    struct iop_names *names;
    struct iop_observer observers[2];
    iop_time next_tick;
    char job[IOP_JOB_ID_LIMIT + 1];
    /* The outcome. */
    struct iop_counters expected;
    const struct iop_name *fs;
    uint64_t counted;                                 /* the counters that the source has there */
    IOP_VECTOR(struct iop_observed_counts) sightings; /* one for each strategy, and then: */
    struct iop_observed_counts *hooks, *kafka;        /* the latter is NULL without brokers */
    bool is_direct;
};

/* Set the first three, and leave the rest zero. Free it whether or not this succeeds. If `fs` is
 * set, there is an outcome, even if a failure followed. */
int iop_trial_run(struct iop_trial *trial, const char *folder, struct iop_error *err);
void iop_trial_free(struct iop_trial *trial);

#endif
