/* A log that has stopped cannot show that time passes. So the owner of a quiet partition writes a
 * note into it, of the latest progress in any partition. Silence is then judged from the log like
 * all else: once, whoever owns the partition and however often that changes. */
#ifndef IOP_RUNTIME_PROCESSING_IDLE_HEARTBEAT_H
#define IOP_RUNTIME_PROCESSING_IDLE_HEARTBEAT_H

#include "runtime/kafka/sender.h"
#include "runtime/kafka/topic_reader.h"
#include "schemas/formats/input_message.h"

/* Starts out zeroed. */
struct iop_heartbeat {
    struct iop_topic_reader *reader;
    IOP_VECTOR(int64_t) ends;   /* of the input's partitions, at the last look */
    struct iop_progress latest; /* its `time` is its arrival */
};

/* Returns false if it cannot tell what has come since the last look. */
bool iop_heartbeat_read(struct iop_heartbeat *heartbeat, const struct iop_config *config);

/* Does nothing if the partition had more than `next` at the look, or nobody was ever heard. */
void iop_heartbeat_send(const struct iop_heartbeat *heartbeat, struct iop_sender *sender,
                        int32_t partition, int64_t next);

void iop_heartbeat_free(struct iop_heartbeat *heartbeat);

bool iop_is_heartbeat(const struct iop_input_message *input);
struct iop_host_notice iop_heartbeat_notice(const struct iop_input_message *note);

#endif
