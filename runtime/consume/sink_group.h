/* Each sink has a consumer group of its own, which nobody joins. It keeps the sink's position, or a
 * copy of one that the sink keeps itself, so that others can see how far the sink is behind. */
#ifndef IOP_RUNTIME_CONSUME_SINK_GROUP_H
#define IOP_RUNTIME_CONSUME_SINK_GROUP_H

#include "runtime/consume/result_topic.h"
#include "runtime/host/sink_instance.h"
#include "runtime/kafka/client.h"

/* After the prefix and a dot, the sink's identity follows this in its group's name. */
#define IOP_SINK_GROUPS "sink."

static inline enum iop_topic iop_topic_of_sink(const struct iop_sink *sink) {
    return sink->input == IOP_SINK_SAMPLES  ? IOP_TOPIC_INPUT
           : sink->input == IOP_SINK_ALERTS ? IOP_TOPIC_ALERTS
                                            : IOP_TOPIC_RESULTS;
}

/* A consumer with the group of that identity.  */
struct iop_kafka *iop_sink_group_open(const struct iop_config *config, const char *identity,
                                      struct iop_error *err);

/* What the group keeps beside an offset. What an older release did not write is zero. */
struct iop_sink_note {
    iop_time latest;            /* of the arrivals that were read */
    struct iop_ordinal ordinal; /* the latest */
    struct iop_host_name host;
};

struct iop_sink_note iop_sink_note_of(const rd_kafka_topic_partition_t *entry);
void iop_sink_note_put(rd_kafka_topic_partition_t *entry, iop_time latest,
                       struct iop_ordinal ordinal);

/* The group's offsets, negative where it has none, in all partitions of a topic; or NULL. */
rd_kafka_topic_partition_list_t *
iop_sink_group_offsets(struct iop_kafka *group, enum iop_topic topic, struct iop_error *err);

#endif
