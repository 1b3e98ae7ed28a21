/* The topic reader is the one way to read Kafka outside the processors' consumer group. It is
 * told its partitions and offsets, and has no group id. So it moves nobody's position, and needs
 * no right but to read the topic.
 *
 * A caller either reads one range to its end with iop_topic_reader_read, or adds partitions and
 * then follows them with iop_topic_reader_next. */
#ifndef IOP_RUNTIME_KAFKA_TOPIC_READER_H
#define IOP_RUNTIME_KAFKA_TOPIC_READER_H

#include "runtime/kafka/client.h"

/* The offsets of one partition from `first` on, and before `end`. With an end of INT64_MAX, it goes
 * as far as the partition does when the reader gets there. */
struct iop_offset_range {
    enum iop_topic topic;
    int32_t partition;
    int64_t first, end;
};

/* A follower lets the broker hold a fetch back until there is something new. A reader of ranges
 * does not, because its next question would wait behind that fetch. */
enum iop_reader_use { IOP_READS_RANGES, IOP_FOLLOWS };

struct iop_topic_reader;

struct iop_topic_reader *iop_topic_reader_create(const struct iop_config *config,
                                                 enum iop_reader_use use, struct iop_error *err);
void iop_topic_reader_destroy(struct iop_topic_reader *reader); /* accepts NULL */

/* Its connection, for questions to the brokers. */
struct iop_kafka *iop_topic_reader_kafka(const struct iop_topic_reader *reader);

typedef void (*iop_message_taker)(void *context, const rd_kafka_message_t *message);

/* Gives each message of the range to `take`; or if compaction has left none, the next one. It fails
 * when nothing has come for `patience`, or with 0 for three of Kafka's time-outs. */
int iop_topic_reader_read(struct iop_topic_reader *reader, struct iop_offset_range range,
                          iop_time patience, iop_message_taker take, void *context,
                          struct iop_error *err);

/* Follows a partition from `range.first` on. The reader is behind until it gets to `range.end`. */
void iop_topic_reader_add(struct iop_topic_reader *reader, struct iop_offset_range range);

/* Adds all partitions, from what reached the broker at `since`, but with their last `fewest`
 * messages in any case. IOP_FOREVER is after all that is there. */
int iop_topic_reader_add_topic(struct iop_topic_reader *reader, enum iop_topic topic,
                               iop_time since, int64_t fewest, struct iop_error *err);

/* A message, which lasts until the next call. If it is NULL, the reader has come to the present end
 * of the partition, which is at `offset`. */
struct iop_fetched {
    const rd_kafka_message_t *message;
    enum iop_topic topic;
    int32_t partition;
    int64_t offset;
};

/* Returns 1 if something came within a moment, 0 if not, or -1, after which it may be called again.
 * While the reader is behind, a long silence is a failure. */
int iop_topic_reader_next(struct iop_topic_reader *reader, struct iop_fetched *fetched,
                          struct iop_error *err);

bool iop_topic_reader_is_behind(const struct iop_topic_reader *reader);

/* Whether it failed because the login may not read the topic. Accepts NULL. */
bool iop_topic_reader_was_refused(const struct iop_topic_reader *reader);

#endif
