/* The job feeds, and how far the jobs are known. Windows wait for a feed only as they do for any
 * reporter. But one that is away or behind will yet tell whose the samples of that time were, so
 * those are kept for it much longer. */
#ifndef IOP_PROCESSORS_ATTRIBUTE_JOB_FEEDS_H
#define IOP_PROCESSORS_ATTRIBUTE_JOB_FEEDS_H

#include "processors/attribute/reporters.h"

/* Each time is IOP_FOREVER if there is no such feed. Set them with iop_feeds_review. */
struct iop_feeds {
    struct iop_reporters reporters;
    iop_time awaited; /* the least progress of the feeds that windows wait for */
    iop_time known;   /* the same with those that are expected back */
    iop_time lost;    /* of those that have been given up */
    bool tell_jobs;   /* one of the first two kinds has told of a job */
    /* The latest job, which the progress that comes with it shows to be a feed's. */
    uint64_t cluster;
    iop_time job_arrival;
};

void iop_feeds_note_job(struct iop_feeds *feeds, const struct iop_processor_host *host,
                        const struct iop_job *job);
void iop_feeds_hear(struct iop_feeds *feeds, struct iop_wait_limits *wait_limits,
                    const struct iop_processor_host *host, const struct iop_progress *progress);

/* A feed is given up after `give_up_after` on the waiting clock. */
void iop_feeds_review(struct iop_feeds *feeds, const struct iop_wait_limits *wait_limits,
                      iop_time watermark, iop_time give_up_after);

void iop_feeds_persist(struct iop_feeds *feeds, struct iop_state *state);

#endif
