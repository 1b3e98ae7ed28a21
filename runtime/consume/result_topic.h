/* Results in their topic. Headers give each one's ordinal, and number the parts of a large one. */
#ifndef IOP_RUNTIME_CONSUME_RESULT_TOPIC_H
#define IOP_RUNTIME_CONSUME_RESULT_TOPIC_H

#include "runtime/kafka/sender.h"
#include "schemas/records/record.h"

/* Where a result stands among those of its partition. A recomputed result has the same one. */
struct iop_ordinal {
    uint64_t origin; /* tells one history of the partition from another */
    int64_t offset;  /* of the input message that caused it */
    uint64_t index;
    iop_time latest; /* of the input's arrivals; it rises even where a lost tail's offsets repeat */
};

/* An alert also goes to the alerts' own topic. */
void iop_result_log_append(struct iop_sender *sender, int32_t partition, struct iop_ordinal ordinal,
                           const struct iop_record *record, struct iop_buffer *scratch);

/* All zero if the message has none. */
struct iop_ordinal iop_ordinal_of(const rd_kafka_message_t *message);

/* The large results of one partition of which only some parts have been read. Starts out zeroed. */
struct iop_reassembler {
    IOP_VECTOR(struct iop_unfinished) unfinished;
    struct iop_buffer whole;
};

/* Returns whether the message completes a result, and then sets its bytes. */
bool iop_reassembler_take(struct iop_reassembler *reassembler, const rd_kafka_message_t *message,
                          const char **data, size_t *size);

/* Where to go on after a restart, if `next` is the next offset to be read. */
int64_t iop_reassembler_safe_offset(const struct iop_reassembler *reassembler, int64_t next);

void iop_reassembler_free(struct iop_reassembler *reassembler);

#endif
