/* This finds out what the topics hold, and how far the processors and the sinks are behind. It
 * serves `iopulse topics`, `doctor` and `verify`, and moves nobody's position. */
#ifndef IOP_RUNTIME_CONSUME_STATUS_H
#define IOP_RUNTIME_CONSUME_STATUS_H

#include "runtime/kafka/client.h"

struct iop_partition_status {
    const char *topic;
    int32_t partition;
    int64_t first, end;
    uint64_t sink_lag; /* of the sink that is furthest behind */
    const char *sinks; /* "NAME@HOST=LAG" for each, or NULL */
    /* Only for the input: */
    uint64_t lag;
    const char *file_systems; /* those among its latest messages */
};

typedef void (*iop_status_taker)(void *context, const struct iop_partition_status *status);

/* `kafka` is a consumer with the processors' group id. It does not join them. */
int iop_topics_status(struct iop_kafka *kafka, const struct iop_config *config,
                      iop_status_taker take, void *context, struct iop_error *err);

/* The members of the processors' group; none if the login may not see it. */
int iop_count_processors(struct iop_kafka *kafka, int *count, struct iop_error *err);

#endif
