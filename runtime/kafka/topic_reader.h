/* Reads the end of a topic, in all partitions. It uses no consumer group, so it moves nobody's
 * position, and needs no right but to read the topic. */
#ifndef IOP_RUNTIME_KAFKA_TOPIC_READER_H
#define IOP_RUNTIME_KAFKA_TOPIC_READER_H

#include "runtime/kafka/client.h"

struct iop_topic_reader {
    struct iop_kafka *kafka;
    rd_kafka_topic_t *topic;
    rd_kafka_queue_t *queue;
    IOP_VECTOR(int64_t) ends; /* of each partition when it was opened; 0 once that is read */
    size_t behind;            /* the partitions that are not read so far */
    rd_kafka_message_t *message;
    bool is_refused; /* it failed because the login may not read the topic */
};

/* Begins with what reached the broker at `since`; IOP_FOREVER is after all that is there. Close it
 * whether or not this succeeds. */
int iop_topic_reader_open(struct iop_topic_reader *tail, const struct iop_config *config,
                          enum iop_topic topic, iop_time since, struct iop_error *err);
void iop_topic_reader_close(struct iop_topic_reader *tail);

/* Sets `message`, to NULL if none came within a moment. */
int iop_topic_reader_next(struct iop_topic_reader *tail, struct iop_error *err);

/* The first offset from `since` on, and the one that comes next. */
int iop_kafka_extent_since(struct iop_kafka *kafka, enum iop_topic topic, int32_t partition,
                           iop_time since, int64_t *first, int64_t *end, struct iop_error *err);

/* Has a consumer with a group id, and nothing assigned, fetch the first message at or after the
 * offset. Sets *message, which the caller destroys, or NULL if there is none. */
int iop_kafka_fetch_one(struct iop_kafka *kafka, enum iop_topic topic, int32_t partition,
                        int64_t offset, rd_kafka_message_t **message, struct iop_error *err);

/* Whether a broker's answer means that the login lacks a right. */
static inline bool iop_is_refusal(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED;
}

#endif
