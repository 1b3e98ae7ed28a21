#include "runtime/processing/assigned_partition.h"

#include "runtime/consume/result_topic.h"
#include "runtime/consume/sink_monitor.h"
#include "runtime/kafka/clock_error.h"
#include "runtime/kafka/topic_reader.h"
#include "schemas/formats/msgpack_tree.h"

#include <inttypes.h>
#include <stdio.h>

enum { REJECTS_TOLD = 5 };

static const char *input_topic(const struct iop_assigned_partition *owned) {
    return owned->sender->kafka->topic[owned->topic];
}

/* The checkpoints of both topics share one, so those of traces have numbers that no input has. */
static int32_t state_number(const struct iop_assigned_partition *owned) {
    return owned->number + (owned->topic == IOP_TOPIC_TRACES ? 1000000 : 0);
}

static void publish(void *context, const struct iop_record *record) {
    struct iop_assigned_partition *owned = context;
    /* A partition of the results has one order, which is that of its input. */
    struct iop_ordinal ordinal = owned->topic == IOP_TOPIC_INPUT
                                     ? iop_partition_ordinal(owned->partition)
                                     : (struct iop_ordinal){ 0 };
    iop_result_log_append(owned->sender, owned->number, ordinal, record, &owned->scratch);
}

static int tell_of_loss(const struct iop_assigned_partition *owned, iop_time since,
                        const char *text, struct iop_error *err) {
    char *subject = iop_format("%s %d", input_topic(owned), owned->number);
    iop_log("%s", text);
    /* Without a checkpoint, what retention removed may well have been processed. */
    int rc = since ? iop_report_lost_messages(owned->config, subject, since, text, err) : 0;
    free(subject);
    return rc;
}

static int take_break(struct iop_assigned_partition *owned, const struct iop_log_break *found,
                      struct iop_error *err) {
    if (found->kind == IOP_LOG_WHOLE)
        return 0;
    char *text = iop_log_break_text(&owned->cursor, found, "the processors");
    int rc = tell_of_loss(owned, found->since, text, err);
    if (found->kind != IOP_LOG_EXPIRED) {
        iop_partition_change_log(owned->partition);
        owned->saved = 0;
    }
    free(text);
    return rc;
}

static void note_ordinal(void *ordinal, const rd_kafka_message_t *message) {
    *(struct iop_ordinal *)ordinal = iop_ordinal_of(message);
}

/* A tail that was lost after the checkpoint shows only in the results that were made from it. */
static int check_last_result(const struct iop_assigned_partition *owned,
                             struct iop_topic_reader *reader, struct iop_error *err) {
    struct iop_kafka *kafka = iop_topic_reader_kafka(reader);
    struct iop_ordinal last = { 0 };
    int64_t first = 0, end = 0, unread = 0;
    int rc = iop_kafka_extent(kafka, IOP_TOPIC_RESULTS, owned->number, &first, &end, err);
    struct iop_offset_range range = { IOP_TOPIC_RESULTS, owned->number, end - 1, end };
    if (rc == 0 && end > first)
        rc = iop_topic_reader_read(reader, range, 0, note_ordinal, &last, err);
    if (rc != 0 || last.latest <= owned->cursor.latest)
        return rc;
    rc = iop_kafka_extent_since(kafka, owned->topic, owned->number, last.latest + IOP_SECOND / 1000,
                                &unread, &end, err);
    if (rc != 0 || unread > last.offset)
        return rc;
    char *text = iop_format("%s, partition %d: the log has lost offsets %" PRId64 " to %" PRId64
                            ", which no checkpoint covers, so their I/O and job events are missing",
                            input_topic(owned), owned->number, unread, last.offset);
    rc = tell_of_loss(owned, last.latest, text, err);
    free(text);
    return rc;
}

static void check_partitions(const struct iop_assigned_partition *owned,
                             const struct iop_checkpoint *saved) {
    int32_t partitions = owned->sender->topics.partitions[IOP_TOPIC_INPUT];
    if (owned->topic == IOP_TOPIC_INPUT && saved->partitions != partitions)
        iop_log("%s had %d partitions at the checkpoint of partition %d, and now has %d. File "
                "systems move to other partitions, where the jobs that are running are unknown or "
                "seen only in part. Finished jobs are not affected",
                input_topic(owned), saved->partitions, owned->number, partitions);
}

int iop_assigned_partition_restore(struct iop_assigned_partition *owned,
                                   struct iop_pipeline_plan plan, struct iop_topic_reader *reader,
                                   struct iop_error *err) {
    struct iop_checkpoint saved = { 0 };
    struct iop_log_break found;
    plan.results = (struct iop_output){ publish, owned };
    owned->config = plan.config;
    owned->partition = iop_partition_create(&plan, owned->number);
    int rc = iop_checkpoint_load(reader, state_number(owned),
                                 owned->sender->topics.partitions[IOP_TOPIC_STATE], &saved,
                                 &owned->keys, err);
    if (rc == 0 && saved.offset > 0) {
        owned->saved = saved.offset;
        if (iop_partition_load(owned->partition, &saved.state, err) != 0) {
            iop_error_prefix(err, "%s, partition %d", input_topic(owned), owned->number);
            rc = IOP_FATAL;
        } else {
            check_partitions(owned, &saved);
        }
    }
    iop_buffer_free(&saved.state);
    owned->cursor =
        (struct iop_cursor){ owned->sender->kafka, owned->topic, owned->number, owned->saved,
                             .latest = iop_partition_latest(owned->partition) };
    rc = rc ? rc : iop_cursor_start(&owned->cursor, &owned->first_read, &owned->end, &found, err);
    if (rc == 0 && owned->topic == IOP_TOPIC_INPUT && owned->first_read == owned->saved)
        rc = check_last_result(owned, reader, err);
    return rc ? rc : take_break(owned, &found, err);
}

void iop_assigned_partition_release(struct iop_assigned_partition *owned) {
    iop_partition_destroy(owned->partition);
    iop_checkpoint_keys_free(&owned->keys);
    iop_buffer_free(&owned->scratch);
}

static void reject(struct iop_assigned_partition *owned, const rd_kafka_message_t *message,
                   const char *reason) {
    char place[48];
    snprintf(place, sizeof place, "%d/%" PRId64, owned->number, message->offset);
    iop_sender_send(owned->sender,
                    &(struct iop_outgoing){
                        IOP_TOPIC_REJECTS, 0, place, message->payload ? message->payload : "",
                        IOP_MIN(message->len, IOP_MESSAGE_LIMIT),
                        (struct iop_property[]){ { "reason", reason }, { 0 } } });
    if (++owned->rejected <= REJECTS_TOLD)
        iop_log("%s, partition %d, offset %" PRId64 ": rejected: %s; %s %s", input_topic(owned),
                owned->number, message->offset, reason,
                owned->rejected < REJECTS_TOLD ? "it is in" : "it and any more are in",
                owned->sender->kafka->topic[IOP_TOPIC_REJECTS]);
}

int iop_assigned_partition_take(struct iop_assigned_partition *owned,
                                const rd_kafka_message_t *message, struct iop_error *err) {
    struct iop_log_break found;
    int rc = iop_cursor_step(&owned->cursor, message, &found, err);
    if (rc <= 0)
        return rc;
    if (take_break(owned, &found, err) != 0)
        return -1;
    const char *problem = iop_partition_take(
        owned->partition,
        &(struct iop_logged){ message->offset, iop_arrival_of(message), message->payload,
                              message->len, iop_clock_error_of(message) });
    if (problem)
        reject(owned, message, problem);
    return 0;
}

int iop_assigned_partition_checkpoint(struct iop_assigned_partition *owned, struct iop_error *err) {
    int64_t offset = iop_partition_offset(owned->partition);
    if (offset == owned->saved)
        return 0;
    int rc = iop_checkpoint_store(owned->sender, state_number(owned), owned->partition,
                                  &owned->keys, err);
    if (rc == 0)
        owned->saved = offset;
    return rc;
}
