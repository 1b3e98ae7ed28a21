/* Follows each run of a job from its first event until it is forgotten. The scheduler, the nodes'
 * hooks and the ids in samples may all tell of a run, in any order, and this makes one start and
 * one end of them. Every change goes out as a run change, and the
 * start and the end also go out as results. */
#ifndef IOP_PROCESSORS_ATTRIBUTE_LIFECYCLE_H
#define IOP_PROCESSORS_ATTRIBUTE_LIFECYCLE_H

#include "processors/attribute/runs.h"

struct iop_lifecycle {
    struct iop_runs runs;
    unsigned strategy;
    iop_time max_gap, linger, max_runtime;
    iop_time front; /* the highest watermark: a start or end before it cannot move */
};

void iop_lifecycle_event(struct iop_lifecycle *life, const struct iop_processor_host *host,
                         const struct iop_job *told);

/* The sample tells when its node booted. No job that had its prolog there before has survived, and
 * any other that held it may not have. */
void iop_lifecycle_reboot(struct iop_lifecycle *life, const struct iop_processor_host *host,
                          const struct iop_sample *sample);

/* The run that a sample's job id means, or NULL. With `infer`, a number is always a job.
 * Sets *node to the sample's place among the run's nodes. */
struct iop_run *iop_lifecycle_identify(struct iop_lifecycle *life,
                                       const struct iop_processor_host *host,
                                       const struct iop_attribution *attribution, bool infer,
                                       uint32_t *node);

/* Notes that the run held a node at the same moment as another. */
void iop_lifecycle_share(const struct iop_processor_host *host, struct iop_run *run);

/* `horizon` is the lowest watermark. */
void iop_lifecycle_advance(struct iop_lifecycle *life, const struct iop_processor_host *host,
                           iop_time horizon);

void iop_lifecycle_finish(struct iop_lifecycle *life, const struct iop_processor_host *host);

#endif
