#include "runtime/kafka/owned.h"

#include "runtime/kafka/result_log.h"
#include "schemas/pack.h"

#include <inttypes.h>
#include <stdio.h>

enum { REJECTS_TOLD = 5 };

static const char *input_topic(const struct iop_owned *owned) {
    return owned->sender->kafka->topic[owned->topic];
}

/* The checkpoints of both topics share one, so those of traces have numbers that no input has. */
static int32_t state_number(const struct iop_owned *owned) {
    return owned->number + (owned->topic == IOP_TOPIC_TRACES ? 1000000 : 0);
}

static void publish(void *context, const struct iop_record *record) {
    struct iop_owned *owned = context;
    /* A partition of the results has one order, which is that of its input. */
    struct iop_ordinal ordinal = owned->topic == IOP_TOPIC_INPUT
                                     ? iop_partition_ordinal(owned->partition)
                                     : (struct iop_ordinal){ 0 };
    iop_result_log_append(owned->sender, owned->number, ordinal, record, &owned->scratch);
}

static void change_log(struct iop_owned *owned) {
    iop_say("%s, partition %d: the topic was made anew, so it is read from its start; whatever the "
            "old one held from offset %" PRId64 " on is missing",
            input_topic(owned), owned->number, owned->next);
    iop_partition_change_log(owned->partition);
    owned->next = owned->saved = 0;
}

static void check_against_log(struct iop_owned *owned, const struct iop_checkpoint *saved) {
    int32_t partitions = owned->sender->topics.partitions[IOP_TOPIC_INPUT];
    if (saved->offset > owned->end)
        change_log(owned);
    if (owned->topic == IOP_TOPIC_INPUT && saved->partitions != partitions)
        iop_say("%s had %d partitions at the checkpoint of partition %d, and now has %d. File "
                "systems move to other partitions, where the jobs that are running are unknown or "
                "seen only in part. Finished jobs are not affected",
                input_topic(owned), saved->partitions, owned->number, partitions);
}

static void skip_removed(struct iop_owned *owned, int64_t first) {
    iop_say("%s, partition %d: retention removed offsets %" PRId64 " to %" PRId64
            " before they were processed, so their I/O and job events are missing; keep the "
            "topic for longer than a processor may be down",
            input_topic(owned), owned->number, owned->next, first - 1);
    owned->next = first;
}

int iop_owned_restore(struct iop_owned *owned, struct iop_pipeline_plan plan,
                      struct iop_kafka *reader, struct iop_error *err) {
    struct iop_checkpoint saved = { 0 };
    int64_t first = 0;
    plan.results = (struct iop_output){ publish, owned };
    owned->partition = iop_partition_create(&plan, owned->number);
    int rc = iop_checkpoint_load(reader, state_number(owned),
                                 owned->sender->topics.partitions[IOP_TOPIC_STATE], &saved,
                                 &owned->keys, err);
    rc = rc ? rc : iop_kafka_extent(reader, owned->topic, owned->number, &first, &owned->end, err);
    if (rc == 0 && saved.offset > 0) {
        owned->next = owned->saved = saved.offset;
        if (iop_partition_load(owned->partition, &saved.state, err) != 0) {
            iop_error_prefix(err, "%s, partition %d", input_topic(owned), owned->number);
            rc = IOP_HOPELESS;
        } else {
            check_against_log(owned, &saved);
        }
    }
    if (rc == 0 && first > owned->next)
        skip_removed(owned, first);
    /* The last message is read again, to see that it is still the same log. */
    owned->first_read = IOP_MAX(first, owned->next - 1);
    iop_buffer_free(&saved.state);
    return rc;
}

void iop_owned_release(struct iop_owned *owned) {
    iop_partition_destroy(owned->partition);
    iop_checkpoint_keys_free(&owned->keys);
    iop_buffer_free(&owned->scratch);
}

static void reject(struct iop_owned *owned, const rd_kafka_message_t *message, const char *reason) {
    char place[48];
    snprintf(place, sizeof place, "%d/%" PRId64, owned->number, message->offset);
    iop_sender_send(owned->sender,
                    &(struct iop_outgoing){
                        IOP_TOPIC_REJECTS, 0, place, message->payload ? message->payload : "",
                        IOP_MIN(message->len, IOP_MESSAGE_LIMIT),
                        (struct iop_property[]){ { "reason", reason }, { 0 } } });
    if (++owned->rejected <= REJECTS_TOLD)
        iop_say("%s, partition %d, offset %" PRId64 ": rejected: %s; %s %s", input_topic(owned),
                owned->number, message->offset, reason,
                owned->rejected < REJECTS_TOLD ? "it is in" : "it and any more are in",
                owned->sender->kafka->topic[IOP_TOPIC_REJECTS]);
}

void iop_owned_take(struct iop_owned *owned, const rd_kafka_message_t *message) {
    if (iop_is_of_new_log(message, owned->next, iop_partition_latest(owned->partition))) {
        change_log(owned);
        iop_read_from_start(message);
        return;
    }
    if (message->offset < owned->next)
        return;
    if (message->offset > owned->next) {
        int64_t first = 0, end = 0;
        struct iop_error ignored;
        /* Transactions leave gaps too, but only retention moves the start of the log. */
        if (iop_kafka_extent(owned->sender->kafka, owned->topic, owned->number, &first, &end,
                             &ignored) == 0 &&
            first > owned->next)
            skip_removed(owned, message->offset);
    }
    owned->next = message->offset + 1;
    const char *problem = iop_partition_take(
        owned->partition, &(struct iop_logged){ message->offset, iop_arrival_of(message),
                                                message->payload, message->len });
    if (problem)
        reject(owned, message, problem);
}

int iop_owned_checkpoint(struct iop_owned *owned, struct iop_error *err) {
    int64_t offset = iop_partition_offset(owned->partition);
    if (offset == owned->saved)
        return 0;
    int rc = iop_checkpoint_store(owned->sender, state_number(owned), owned->partition,
                                  &owned->keys, err);
    if (rc == 0)
        owned->saved = offset;
    return rc;
}
