/* Every connection to Kafka is made here, from the sections [kafka] and [librdkafka]. A client
 * knows the names of the topics, can ask for their partitions and offsets, and can say why it is
 * not getting through. */
#ifndef IOP_RUNTIME_KAFKA_CLIENT_H
#define IOP_RUNTIME_KAFKA_CLIENT_H

#include "runtime/plugin/contract.h"

#include <librdkafka/rdkafka.h>
#include <pthread.h>

enum iop_topic {
    IOP_TOPIC_INPUT,
    IOP_TOPIC_RESULTS,
    IOP_TOPIC_STATE,
    IOP_TOPIC_REJECTS,
    IOP_TOPIC_ALERTS,
    IOP_TOPICS,                    /* those above are always there */
    IOP_TOPIC_TRACES = IOP_TOPICS, /* made when a trace is first published */
    IOP_TOPIC_NOTIFICATIONS,       /* made for the first silence or mail */
    IOP_ALL_TOPICS
};

#define IOP_PROCESSOR_GROUP "processors"

struct iop_kafka_settings {
    const char *brokers, *prefix;
    iop_time timeout, retention, alert_retention, partition_check;
    uint64_t partitions, replicas;
};

extern const struct iop_option iop_kafka_options[];

/* A list of these ends with one without a name. */
struct iop_property {
    const char *name, *value;
};

struct iop_kafka_role {
    rd_kafka_type_t type;
    const char *group;                     /* a consumer's, after the prefix and a dot */
    const struct iop_property *properties; /* the user's replace them */
    void *owner; /* for the callbacks, whose `opaque` is the struct iop_kafka */
    void (*delivered)(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque);
    void (*rebalance)(rd_kafka_t *handle, rd_kafka_resp_err_t event,
                      rd_kafka_topic_partition_list_t *partitions, void *opaque);
};

struct iop_kafka {
    rd_kafka_t *handle;
    struct iop_kafka_settings settings;
    char *topic[IOP_ALL_TOPICS];
    void *owner;
    bool all_down; /* set while polling; its owner clears it on hearing from a broker */
    pthread_mutex_t lock;
    struct iop_error last_failure; /* of a connection, from librdkafka's threads */
};

/* Finds mistakes in the settings without connecting. */
int iop_kafka_check_config(const struct iop_config *config, struct iop_error *err);

struct iop_kafka *iop_kafka_open(const struct iop_config *config, const struct iop_kafka_role *role,
                                 struct iop_error *err);
void iop_kafka_close(struct iop_kafka *kafka);

/* Fails with why no broker answers. */
int iop_kafka_unreachable(struct iop_kafka *kafka, struct iop_error *err);

/* Sets *count to the topic's number of partitions, or 0 if it does not exist. */
int iop_kafka_partitions(struct iop_kafka *kafka, enum iop_topic topic, iop_time timeout,
                         int32_t *count, struct iop_error *err);

/* The first offset that a partition still has, and the one that comes next. */
int iop_kafka_extent(struct iop_kafka *kafka, enum iop_topic topic, int32_t partition,
                     int64_t *first, int64_t *end, struct iop_error *err);

/* The same, but `first` is the first offset that reached the broker at `since` or later. */
int iop_kafka_extent_since(struct iop_kafka *kafka, enum iop_topic topic, int32_t partition,
                           iop_time since, int64_t *first, int64_t *end, struct iop_error *err);

/* `wanted` is a time in milliseconds, RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END. The offset
 * is negative if no message is as late as that time. */
int iop_kafka_offset(struct iop_kafka *kafka, enum iop_topic topic, int32_t partition,
                     int64_t wanted, int64_t *offset, struct iop_error *err);

/* Whether a broker's answer means that the login lacks a right. */
static inline bool iop_is_refusal(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED;
}

/* When the broker took the message. */
iop_time iop_arrival_of(const rd_kafka_message_t *message);

/* Where a file system's input goes: murmur2, as Java clients do it. */
int32_t iop_partition_of(const char *fs, int32_t partitions);

static inline int iop_milliseconds(iop_time duration) {
    return (int)IOP_MIN(duration / 1000, INT32_MAX);
}

#endif
