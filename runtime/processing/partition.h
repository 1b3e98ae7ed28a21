/* A partition holds all the state that follows from one partition of the input. It decodes each
 * message, drops repeats, and gives the records to a pipeline of processors: one for the live
 * input, and one for each replay. It does no I/O and reads no clock, so its results are a
 * function of its messages. Without Kafka, the spool is its input. */
#ifndef IOP_RUNTIME_PROCESSING_PARTITION_H
#define IOP_RUNTIME_PROCESSING_PARTITION_H

#include "runtime/consume/result_topic.h"
#include "runtime/plugin/pipeline.h"

struct iop_logged {
    int64_t offset;
    iop_time arrival;
    const void *data;
    size_t size;
    iop_time clock_error; /* of its sender */
};

struct iop_partition;

struct iop_partition *iop_partition_create(const struct iop_pipeline_plan *plan, int32_t number);
void iop_partition_destroy(struct iop_partition *partition);

enum { IOP_MOST_PREFETCHED = 32 };

/* Starts to load into the cache what the next messages will need, of which it reads only the data.
 * It changes nothing. */
void iop_partition_prefetch(const struct iop_partition *partition,
                            const struct iop_logged *messages, size_t count);

/* Returns NULL, or why the message or a sample in it was refused, which is valid until the next
 * call. */
const char *iop_partition_take(struct iop_partition *partition, const struct iop_logged *message);

/* Gives results for all open windows. After this the partition can only be destroyed. */
void iop_partition_finish(struct iop_partition *partition);

/* The topic was made anew, or lost its tail. The windows stay, and the offsets go back. */
void iop_partition_change_log(struct iop_partition *partition);

/* The latest arrival of any message so far. */
iop_time iop_partition_latest(const struct iop_partition *partition);

/* The same for live reporters alone; IOP_NO_TIME without a live stream. */
iop_time iop_partition_last_heard(const struct iop_partition *partition);

/* The offset of the next message. */
int64_t iop_partition_offset(const struct iop_partition *partition);

/* Of the result that is being given. */
struct iop_ordinal iop_partition_ordinal(const struct iop_partition *partition);

void iop_partition_save(struct iop_partition *partition, struct iop_state *saver);

/* Into a new partition, which after a failure can only be destroyed. */
int iop_partition_load(struct iop_partition *partition, const struct iop_buffer *saved,
                       struct iop_error *err);

#endif
