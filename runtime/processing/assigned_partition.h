/* One partition of the input while this process owns it: restored, fed and checkpointed. */
#ifndef IOP_RUNTIME_PROCESSING_ASSIGNED_PARTITION_H
#define IOP_RUNTIME_PROCESSING_ASSIGNED_PARTITION_H

#include "runtime/kafka/cursor.h"
#include "runtime/processing/checkpoint.h"
#include "runtime/processing/partition.h"

struct iop_assigned_partition {
    enum iop_topic topic; /* the input, or the traces */
    int32_t number;
    struct iop_sender *sender;
    struct iop_partition *partition;
    struct iop_checkpoint_keys keys;
    const struct iop_config *config;
    struct iop_cursor cursor;
    int64_t saved; /* the offset of the last checkpoint */
    int64_t end;   /* of the partition when it was taken over */
    int64_t first_read;
    bool heard;              /* from the broker, since it was taken over */
    iop_time heard_at_check; /* its reporters' last arrival, when silence was last looked for */
    uint64_t rejected;
    struct iop_buffer scratch;
};

/* Returned when trying again cannot help. */
enum { IOP_FATAL = -2 };

/* Set `topic`, `number` and `sender` first. Release it whether or not this succeeds. */
int iop_assigned_partition_restore(struct iop_assigned_partition *owned,
                                   struct iop_pipeline_plan plan, struct iop_topic_reader *reader,
                                   struct iop_error *err);
void iop_assigned_partition_release(struct iop_assigned_partition *owned);

int iop_assigned_partition_take(struct iop_assigned_partition *owned,
                                const rd_kafka_message_t *message, struct iop_error *err);

/* Call it only when the results so far are acknowledged. Does nothing if nothing has changed. */
int iop_assigned_partition_checkpoint(struct iop_assigned_partition *owned, struct iop_error *err);

#endif
