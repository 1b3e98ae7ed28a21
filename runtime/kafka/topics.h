/* Makes the topics, with the settings that the promises rest on. */
#ifndef IOP_RUNTIME_KAFKA_TOPICS_H
#define IOP_RUNTIME_KAFKA_TOPICS_H

#include "runtime/kafka/client.h"

struct iop_topics {
    int32_t partitions[IOP_ALL_TOPICS];
    bool created[IOP_ALL_TOPICS];
};

/* Makes those that are missing, and waits until they can be used. */
int iop_topics_ensure(struct iop_kafka *kafka, struct iop_topics *topics, struct iop_error *err);

/* After that, the same for the topic of traces. */
int iop_topics_ensure_traces(struct iop_kafka *kafka, struct iop_topics *topics,
                             struct iop_error *err);

#endif
