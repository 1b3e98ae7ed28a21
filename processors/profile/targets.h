/* Which of a file system's targets were being watched, over time. A server says nothing of a job
 * that is idle, so a job counts as observed on every target that is heard at all. */
#ifndef IOP_PROCESSORS_PROFILE_TARGETS_H
#define IOP_PROCESSORS_PROFILE_TARGETS_H

#include "processors/profile/segment.h"

struct iop_target_span {
    iop_time begin, end, interval;
    uint32_t target;
};

struct iop_target {
    uint32_t observers;            /* spans in effect */
    bool counted;                  /* among the data targets that have reported */
    iop_time covered;              /* the end of its latest sample */
    struct iop_target_span latest; /* not saved; it spares a span for each job of one reading */
};

/* What windows go by. It seldom changes, since each reading begins where the last one ended. */
struct iop_target_counts {
    uint64_t observed, known; /* data targets */
    iop_time interval;        /* the longest */
    iop_time since;
    struct iop_sum seconds; /* for which each target was observed, added up until `since` */
};

/* Starts out zeroed. */
struct iop_targets {
    IOP_VECTOR(struct iop_target) all;
    struct iop_name_index name_index;
    struct iop_heap spans; /* by their next event */
    struct iop_target_counts counts;
};

uint32_t iop_target_number(struct iop_targets *targets, const struct iop_name *name);

/* The sum of the seconds for which each target has been observed by then. */
static inline struct iop_sum iop_target_seconds(const struct iop_target_counts *counts,
                                                iop_time time) {
    struct iop_sum seconds = counts->seconds;
    iop_sum_add(&seconds,
                (double)counts->observed * (double)IOP_MAX(time - counts->since, 0) / 1e6);
    return seconds;
}

/* Takes a data target's sample. Returns where its part before `swept` begins that the target's
 * earlier samples did not cover. */
iop_time iop_targets_hear(struct iop_targets *targets, const struct iop_sample *sample,
                          iop_time swept);
/* Queues one for its next event. */
void iop_targets_queue(struct iop_targets *targets, struct iop_target_span span, bool has_begun);

/* Finds the next change of the counts before `time`. The caller brings the windows up to its
 * `since`, and then stores it in `counts`. */
bool iop_targets_next_change(struct iop_targets *targets, iop_time time,
                             struct iop_target_counts *changed);

void iop_targets_persist(struct iop_targets *targets, struct iop_state *state);
void iop_targets_free(struct iop_targets *targets);

#endif
