/* This is the main loop of `iopulse run` with Kafka: a member of the consumer group that turns
 * the input topic into the results topic. It restores each partition that it is assigned from
 * its checkpoint, gives it its messages (partition.h), publishes the results, and saves a new
 * checkpoint once those are acknowledged. So after a kill, whoever takes over computes the same
 * results again. */
#ifndef IOP_RUNTIME_PROCESSING_CONSUMER_GROUP_H
#define IOP_RUNTIME_PROCESSING_CONSUMER_GROUP_H

#include "runtime/plugin/pipeline.h"

struct iop_processing_settings {
    bool until_end;
    iop_time checkpoint, silence_check, sink_check;
    const char *instance;
};

/* Returns when a stop is requested, or with `until_end` when its partitions are done. After any
 * passing trouble it goes back to its checkpoints. */
int iop_consumer_group_run(const struct iop_processor *const *processors,
                           const struct iop_config *config,
                           const struct iop_processing_settings *settings, struct iop_error *err);

#endif
