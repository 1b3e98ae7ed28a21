/* This module writes and reads the messages of the results topic and the alerts topic. A result
 * is MessagePack. Its headers give its ordinal, and number its parts if it is too large for one
 * message. An alert goes to both topics, and in its own it is JSON, keyed by its id, so that any
 * subscriber can read it. */
#ifndef IOP_RUNTIME_CONSUME_RESULT_TOPIC_H
#define IOP_RUNTIME_CONSUME_RESULT_TOPIC_H

#include "runtime/kafka/sender.h"
#include "schemas/formats/msgpack_tree.h"
#include "schemas/records/record.h"

/* Where a result stands among those of its partition. A recomputed result has the same one. */
struct iop_ordinal {
    uint64_t origin; /* tells one history of the partition from another */
    int64_t offset;  /* of the input message that caused it */
    uint64_t index;
    iop_time latest; /* of the input's arrivals; it rises even where a lost tail's offsets repeat */
};

/* An alert also goes to the alerts' own topic. */
void iop_result_topic_append(struct iop_sender *sender, int32_t partition,
                             struct iop_ordinal ordinal, const struct iop_record *record,
                             struct iop_buffer *scratch);

/* All zero if the message has none. */
struct iop_ordinal iop_ordinal_of(const rd_kafka_message_t *message);

/* Returns NULL and fills *alert with memory from `zone`, or returns why not. */
const char *iop_alert_decode(const char *data, size_t size, msgpack_zone *zone,
                             struct iop_alert *alert);

/* Turns the messages of both topics into records. It joins the parts of large results, and drops
 * the repeats in the alerts topic, which a processor sends after a crash. */
struct iop_result_decoder;

struct iop_result_decoder *iop_result_decoder_create(void);
void iop_result_decoder_destroy(struct iop_result_decoder *decoder);

/* Returns the record that the message completes, which lasts until the next call, or else NULL.
 * Sets *problem, unless that is NULL, to why the message cannot be read, or to NULL. */
const struct iop_record *iop_result_decoder_take(struct iop_result_decoder *decoder,
                                                 enum iop_topic topic,
                                                 const rd_kafka_message_t *message,
                                                 const char **problem);

/* Where to go on after a restart, if `next` is the partition's next offset to be read. */
int64_t iop_result_decoder_safe_offset(const struct iop_result_decoder *decoder, int32_t partition,
                                       int64_t next);

#endif
