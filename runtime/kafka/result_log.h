/* Results in their topic. Headers give each one's ordinal, and number the parts of a large one. */
#ifndef IOP_RUNTIME_KAFKA_RESULT_LOG_H
#define IOP_RUNTIME_KAFKA_RESULT_LOG_H

#include "runtime/kafka/partition.h"
#include "runtime/kafka/sender.h"

/* An alert also goes to the alerts' own topic. */
void iop_result_log_append(struct iop_sender *sender, int32_t partition, struct iop_ordinal ordinal,
                           const struct iop_record *record, struct iop_buffer *scratch);

/* All zero if the message has none. */
struct iop_ordinal iop_ordinal_of(const rd_kafka_message_t *message);

/* The large results of one partition of which only some parts have been read. Starts out zeroed. */
struct iop_assembly {
    IOP_VECTOR(struct iop_unfinished) unfinished;
    struct iop_buffer whole;
};

/* Returns whether the message completes a result, and then sets its bytes. */
bool iop_assembly_take(struct iop_assembly *assembly, const rd_kafka_message_t *message,
                       const char **data, size_t *size);

/* Where to go on after a restart, if `next` is the next offset to be read. */
int64_t iop_assembly_safe_offset(const struct iop_assembly *assembly, int64_t next);

void iop_assembly_free(struct iop_assembly *assembly);

#endif
