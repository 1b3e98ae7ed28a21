/* A sender is the Kafka producer of everything but the agent's spool. When the broker is slow,
 * it holds its caller back rather than drop a message or grow. */
#ifndef IOP_RUNTIME_KAFKA_SENDER_H
#define IOP_RUNTIME_KAFKA_SENDER_H

#include "runtime/kafka/topics.h"

struct iop_outgoing {
    enum iop_topic topic;
    int32_t partition; /* taken modulo the topic's number of them */
    const char *key;
    const void *data; /* NULL deletes the key from a compacted topic */
    size_t size;
    const struct iop_property *headers;
};

struct iop_sender {
    struct iop_kafka *kafka;
    struct iop_topics topics;
    struct iop_error failure; /* the first; nothing is sent after it */
};

/* Connects, and makes the topics that are missing. Close it whether or not this succeeds. */
int iop_sender_open(struct iop_sender *sender, const struct iop_config *config,
                    const struct iop_property *properties, struct iop_error *err);
void iop_sender_close(struct iop_sender *sender);

void iop_sender_send(struct iop_sender *sender, const struct iop_outgoing *message);

/* Succeeds once the broker has acknowledged all that was ever sent. */
int iop_sender_flush(struct iop_sender *sender, iop_time timeout, struct iop_error *err);

#endif
