/* This module makes the topics, with the settings that the guarantees rest on, and asks the
 * brokers how existing ones are set up. */
#ifndef IOP_RUNTIME_KAFKA_TOPICS_H
#define IOP_RUNTIME_KAFKA_TOPICS_H

#include "runtime/kafka/client.h"

/* With so many, two have each acknowledged message, and one broker may still be down. */
enum { IOP_FULL_COPIES = 3 };

struct iop_topics {
    int32_t partitions[IOP_ALL_TOPICS];
    bool created[IOP_ALL_TOPICS];
};

/* Makes those that are missing, and waits until they can be used. */
int iop_topics_ensure(struct iop_kafka *kafka, struct iop_topics *topics, struct iop_error *err);

/* After that, the same for one of the topics that are made when they are first needed. */
int iop_topics_ensure_optional(struct iop_kafka *kafka, struct iop_topics *topics,
                               enum iop_topic topic, struct iop_error *err);

/* Such a topic keeps the latest value of each key for ever, and has no retention. */
static inline bool iop_is_compacted(enum iop_topic topic) {
    return topic == IOP_TOPIC_STATE || topic == IOP_TOPIC_NOTIFICATIONS;
}

/* NULL if no broker answers. The caller destroys the result, which has this one topic. */
const rd_kafka_metadata_t *iop_ask_about_topic(struct iop_kafka *kafka, enum iop_topic topic);

/* Those of the partition that has the fewest. */
int iop_copies_of(const rd_kafka_metadata_topic_t *topic);

/* A topic's settings, as the broker applies them. */
struct iop_topic_settings {
    rd_kafka_resp_err_t code; /* why there are none */
    rd_kafka_event_t *answer; /* for rd_kafka_event_destroy; the entries lie in it */
    const rd_kafka_ConfigEntry_t **entries;
    size_t count;
};

struct iop_topic_settings iop_ask_for_settings(struct iop_kafka *kafka, enum iop_topic topic);

/* NULL if it is unknown. */
const char *iop_topic_setting(const struct iop_topic_settings *settings, const char *name);

#endif
