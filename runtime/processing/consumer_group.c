#include "runtime/processing/consumer_group.h"

#include "runtime/base/calendar.h"
#include "runtime/consume/result_topic.h"
#include "runtime/consume/sink_monitor.h"
#include "runtime/kafka/clock_error.h"
#include "runtime/kafka/cursor.h"
#include "runtime/kafka/topic_reader.h"
#include "runtime/processing/checkpoint.h"
#include "runtime/processing/idle_heartbeat.h"
#include "runtime/processing/partition.h"
#include "runtime/system/signals.h"
#include "runtime/system/watchdog.h"
#include "schemas/formats/msgpack_tree.h"

#include <inttypes.h>
#include <stdio.h>

/* One partition of the input while this process owns it: restored, fed and checkpointed. */
struct assigned_partition {
    enum iop_topic topic; /* the input, or the traces */
    int32_t number;
    struct iop_sender *sender;
    struct iop_partition *partition;
    struct iop_checkpoint_keys keys;
    const struct iop_config *config;
    struct iop_cursor cursor;
    int64_t saved;                 /* the offset of the last checkpoint */
    size_t saved_size, read_since; /* its bytes, and those of the input after it */
    iop_time saved_at;             /* on the steady clock */
    int64_t end;                   /* of the partition when it was taken over */
    int64_t first_read;
    bool heard;              /* from the broker, since it was taken over */
    iop_time heard_at_check; /* its reporters' last arrival, when silence was last looked for */
    uint64_t rejected;
    struct iop_buffer scratch;
};

/* Returned when trying again cannot help. */
enum { FATAL = -2 };

enum { REJECTS_TOLD = 5 };

enum { LARGE_CHECKPOINT = 8 << 20 };

/* This keeps a checkpoint well within the input's retention. */
#define LONGEST_WAIT IOP_HOUR

static const char *input_topic(const struct assigned_partition *assigned) {
    return assigned->sender->kafka->topic[assigned->topic];
}

/* The checkpoints of both topics share one, so those of traces have numbers that no input has. */
static int32_t state_number(const struct assigned_partition *assigned) {
    return assigned->number + (assigned->topic == IOP_TOPIC_TRACES ? 1000000 : 0);
}

static void publish(void *context, const struct iop_record *record) {
    struct assigned_partition *assigned = context;
    /* A partition of the results has one order, which is that of its input. */
    struct iop_ordinal ordinal = assigned->topic == IOP_TOPIC_INPUT
                                     ? iop_partition_ordinal(assigned->partition)
                                     : (struct iop_ordinal){ 0 };
    iop_result_topic_append(assigned->sender, assigned->number, ordinal, record,
                            &assigned->scratch);
}

static int tell_of_loss(const struct assigned_partition *assigned, iop_time since, const char *text,
                        struct iop_error *err) {
    char *subject = iop_format("%s %d", input_topic(assigned), assigned->number);
    iop_log("%s", text);
    /* Without a checkpoint, what retention removed may well have been processed. */
    int rc = since ? iop_report_lost_messages(assigned->config, subject, since, text, err) : 0;
    free(subject);
    return rc;
}

static int take_break(struct assigned_partition *assigned, const struct iop_log_break *found,
                      struct iop_error *err) {
    if (found->kind == IOP_LOG_WHOLE)
        return 0;
    char *text = iop_log_break_text(&assigned->cursor, found, "the processors");
    int rc = tell_of_loss(assigned, found->since, text, err);
    if (found->kind != IOP_LOG_EXPIRED) {
        iop_partition_change_log(assigned->partition);
        assigned->saved = 0;
        assigned->saved_size = 0;
    }
    free(text);
    return rc;
}

static void note_ordinal(void *ordinal, const rd_kafka_message_t *message) {
    *(struct iop_ordinal *)ordinal = iop_ordinal_of(message);
}

/* A tail that was lost after the checkpoint shows only in the results that were made from it. */
static int check_last_result(const struct assigned_partition *assigned,
                             struct iop_topic_reader *reader, struct iop_error *err) {
    struct iop_kafka *kafka = iop_topic_reader_kafka(reader);
    struct iop_ordinal last = { 0 };
    int64_t first = 0, end = 0, unread = 0;
    int rc = iop_kafka_extent(kafka, IOP_TOPIC_RESULTS, assigned->number, &first, &end, err);
    struct iop_offset_range range = { IOP_TOPIC_RESULTS, assigned->number, end - 1, end };
    if (rc == 0 && end > first)
        rc = iop_topic_reader_read(reader, range, 0, note_ordinal, &last, err);
    if (rc != 0 || last.latest <= assigned->cursor.latest)
        return rc;
    rc = iop_kafka_extent_since(kafka, assigned->topic, assigned->number,
                                last.latest + IOP_SECOND / 1000, &unread, &end, err);
    if (rc != 0 || unread > last.offset)
        return rc;
    char *text = iop_format("%s, partition %d: the log has lost offsets %" PRId64 " to %" PRId64
                            ", which no checkpoint covers, so their I/O and job events are missing",
                            input_topic(assigned), assigned->number, unread, last.offset);
    rc = tell_of_loss(assigned, last.latest, text, err);
    free(text);
    return rc;
}

static void check_partitions(const struct assigned_partition *assigned,
                             const struct iop_checkpoint *saved) {
    int32_t partitions = assigned->sender->topics.partitions[IOP_TOPIC_INPUT];
    if (assigned->topic == IOP_TOPIC_INPUT && saved->partitions != partitions)
        iop_log("%s had %d partitions at the checkpoint of partition %d, and now has %d. File "
                "systems move to other partitions, where the jobs that are running are unknown or "
                "seen only in part. Finished jobs are not affected",
                input_topic(assigned), saved->partitions, assigned->number, partitions);
}

/* Set `topic`, `number` and `sender` first. Release it whether or not this succeeds. */
static int restore_partition(struct assigned_partition *assigned, struct iop_pipeline_plan plan,
                             struct iop_topic_reader *reader, struct iop_error *err) {
    struct iop_checkpoint saved = { 0 };
    struct iop_log_break found;
    plan.results = (struct iop_output){ publish, assigned };
    assigned->config = plan.config;
    assigned->partition = iop_partition_create(&plan, assigned->number);
    int rc = iop_checkpoint_load(reader, state_number(assigned),
                                 assigned->sender->topics.partitions[IOP_TOPIC_STATE], &saved,
                                 &assigned->keys, err);
    if (rc == 0 && saved.offset > 0) {
        assigned->saved = saved.offset;
        assigned->saved_size = saved.state.size;
        assigned->saved_at = iop_steady_clock();
        if (iop_partition_load(assigned->partition, &saved.state, err) != 0) {
            iop_error_prefix(err, "%s, partition %d", input_topic(assigned), assigned->number);
            rc = FATAL;
        } else {
            check_partitions(assigned, &saved);
        }
    }
    iop_buffer_free(&saved.state);
    assigned->cursor =
        (struct iop_cursor){ assigned->sender->kafka, assigned->topic, assigned->number,
                             assigned->saved, .latest = iop_partition_latest(assigned->partition) };
    rc = rc ? rc
            : iop_cursor_start(&assigned->cursor, &assigned->first_read, &assigned->end, &found,
                               err);
    if (rc == 0 && assigned->topic == IOP_TOPIC_INPUT && assigned->first_read == assigned->saved)
        rc = check_last_result(assigned, reader, err);
    return rc ? rc : take_break(assigned, &found, err);
}

static void release_partition(struct assigned_partition *assigned) {
    iop_partition_destroy(assigned->partition);
    iop_checkpoint_keys_free(&assigned->keys);
    iop_buffer_free(&assigned->scratch);
}

static void reject(struct assigned_partition *assigned, const rd_kafka_message_t *message,
                   const char *reason) {
    char place[48];
    snprintf(place, sizeof place, "%d/%" PRId64, assigned->number, message->offset);
    iop_sender_send(assigned->sender,
                    &(struct iop_outgoing){
                        IOP_TOPIC_REJECTS, 0, place, message->payload ? message->payload : "",
                        IOP_MIN(message->len, IOP_MESSAGE_LIMIT),
                        (struct iop_property[]){ { "reason", reason }, { 0 } } });
    if (++assigned->rejected <= REJECTS_TOLD)
        iop_log("%s, partition %d, offset %" PRId64 ": rejected: %s; %s %s", input_topic(assigned),
                assigned->number, message->offset, reason,
                assigned->rejected < REJECTS_TOLD ? "it is in" : "it and any more are in",
                assigned->sender->kafka->topic[IOP_TOPIC_REJECTS]);
}

static int process_message(struct assigned_partition *assigned, const rd_kafka_message_t *message,
                           struct iop_error *err) {
    struct iop_log_break found;
    int rc = iop_cursor_step(&assigned->cursor, message, &found, err);
    if (rc <= 0)
        return rc;
    if (take_break(assigned, &found, err) != 0)
        return -1;
    assigned->read_since += message->len;
    const char *problem = iop_partition_take(
        assigned->partition,
        &(struct iop_logged){ message->offset, iop_arrival_of(message), message->payload,
                              message->len, iop_clock_error_of(message) });
    if (problem)
        reject(assigned, message, problem);
    return 0;
}

/* A checkpoint only spares the next owner from reading some input again. So a large one is not
 * worth writing until there is as much of that as of itself. */
static bool can_wait(const struct assigned_partition *assigned) {
    return assigned->saved_size > LARGE_CHECKPOINT && assigned->read_since < assigned->saved_size &&
           iop_steady_clock() - assigned->saved_at < LONGEST_WAIT;
}

/* Call it only when the results so far are acknowledged. Does nothing if nothing has changed. */
static int checkpoint_partition(struct assigned_partition *assigned, bool is_last,
                                struct iop_error *err) {
    int64_t offset = iop_partition_offset(assigned->partition);
    if (offset == assigned->saved || (!is_last && can_wait(assigned)))
        return 0;
    int rc = iop_checkpoint_store(assigned->sender, state_number(assigned), assigned->partition,
                                  &assigned->keys, &assigned->saved_size, err);
    if (rc == 0) {
        assigned->saved = offset;
        assigned->read_since = 0;
        assigned->saved_at = iop_steady_clock();
    }
    return rc;
}

#define ASKED_AFTER (15 * IOP_SECOND)

struct member {
    const struct iop_processing_settings *settings;
    struct iop_pipeline_plan plan;
    struct iop_sender sender;
    struct iop_kafka *consumer;
    IOP_VECTOR(struct assigned_partition *) assigned; /* by slot_of */
    rd_kafka_message_t *fetched[IOP_MOST_PREFETCHED]; /* and not yet taken */
    size_t fetched_count;
    bool reads_traces;
    iop_time next_look_for_traces;
    struct iop_heartbeat *heartbeat;
    bool has_assignment, has_heard; /* the latter since it was last looked after */
    iop_time next_checkpoint, next_check, last_heard, last_asked;
    int status; /* of what happened in a callback */
    struct iop_error *err;
    struct iop_repeated_error *trouble;
};

static enum iop_topic topic_named(const struct member *member, const char *name) {
    return strcmp(name, member->sender.kafka->topic[IOP_TOPIC_TRACES]) == 0 ? IOP_TOPIC_TRACES
                                                                            : IOP_TOPIC_INPUT;
}

static size_t slot_of(enum iop_topic topic, int32_t partition) {
    return 2 * (size_t)partition + (topic == IOP_TOPIC_TRACES);
}

static int checkpoint(struct member *member, bool is_last, struct iop_error *err) {
    iop_time began = iop_steady_clock();
    int rc = iop_sender_flush(&member->sender, member->sender.kafka->settings.timeout, err);
    IOP_EACH (assigned, member->assigned)
        rc = rc || !*assigned ? rc : checkpoint_partition(*assigned, is_last, err);
    /* Saving a large state is not to take more than a tenth of the time. */
    iop_time now = iop_steady_clock(), rest = rc == 0 ? 10 * (now - began) : 0;
    member->next_checkpoint = now + IOP_MAX(member->settings->checkpoint, rest);
    return rc;
}

static void drop_fetched(struct member *member) {
    while (member->fetched_count > 0)
        rd_kafka_message_destroy(member->fetched[--member->fetched_count]);
}

static void give_up_all(struct member *member) {
    drop_fetched(member);
    IOP_EACH (assigned, member->assigned) {
        if (*assigned)
            release_partition(*assigned);
        free(*assigned);
    }
    member->assigned.count = 0;
    member->has_assignment = false;
}

static int take_over(struct member *member, rd_kafka_topic_partition_list_t *list) {
    struct iop_topic_reader *reader =
        iop_topic_reader_create(member->plan.config, IOP_READS_RANGES, member->err);
    int rc =
        reader ? iop_topics_ensure(member->sender.kafka, &member->sender.topics, member->err) : -1;
    for (int i = 0; i < list->cnt && rc == 0; i++) {
        struct assigned_partition *assigned = iop_alloc(sizeof *assigned);
        enum iop_topic topic = topic_named(member, list->elems[i].topic);
        size_t number = slot_of(topic, list->elems[i].partition);
        *assigned = (struct assigned_partition){ .topic = topic,
                                                 .number = list->elems[i].partition,
                                                 .sender = &member->sender };
        IOP_AT(member->assigned, number) = assigned;
        rc = restore_partition(assigned, member->plan, reader, member->err);
        assigned->heard_at_check = iop_partition_last_heard(assigned->partition);
        list->elems[i].offset = assigned->first_read;
    }
    iop_topic_reader_destroy(reader);
    member->has_assignment = rc == 0;
    member->last_heard = iop_steady_clock();
    member->next_check = member->last_heard + member->settings->silence_check;
    return rc;
}

static void rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t event,
                      rd_kafka_topic_partition_list_t *partitions, void *opaque) {
    struct member *member = ((struct iop_kafka *)opaque)->owner;
    struct iop_error passing;
    /* Without this checkpoint the next owner only has more to compute again. */
    if (member->has_assignment && member->status == 0 && !rd_kafka_assignment_lost(handle))
        checkpoint(member, true, &passing);
    give_up_all(member);
    if (event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS && member->status == 0)
        member->status = take_over(member, partitions);
    rd_kafka_assign(handle, member->has_assignment ? partitions : NULL);
}

/* A site that publishes none needs neither the topic nor the right to read it. */
static bool has_traces(struct member *member) {
    int32_t count = 0;
    struct iop_error ignored;
    member->next_look_for_traces = iop_steady_clock() + ASKED_AFTER;
    return iop_kafka_partitions(member->consumer, IOP_TOPIC_TRACES, 2 * IOP_SECOND, &count,
                                &ignored) == 0 &&
           count > 0;
}

static int subscribe(struct member *member) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, member->consumer->topic[IOP_TOPIC_INPUT],
                                      RD_KAFKA_PARTITION_UA);
    if (member->reads_traces)
        rd_kafka_topic_partition_list_add(list, member->consumer->topic[IOP_TOPIC_TRACES],
                                          RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(member->consumer->handle, list);
    rd_kafka_topic_partition_list_destroy(list);
    return code ? iop_fail(member->err, "cannot join the group: %s", rd_kafka_err2str(code)) : 0;
}

static int join(struct member *member) {
    const char *instance = member->settings->instance;
    /* The group's offsets only show the lag: a new owner goes on from the checkpoint. */
    const struct iop_property properties[] = {
        { "enable.auto.commit", "true" },
        { "auto.commit.interval.ms", "1000" },
        { "partition.assignment.strategy", "roundrobin" },
        { "session.timeout.ms", "6000" },
        { "heartbeat.interval.ms", "1000" },
        { "topic.metadata.refresh.interval.ms", "10000" },
        { instance ? "group.instance.id" : NULL, instance },
        { 0 },
    };
    member->consumer = iop_kafka_open(member->plan.config,
                                      &(struct iop_kafka_role){ .type = RD_KAFKA_CONSUMER,
                                                                .group = IOP_PROCESSOR_GROUP,
                                                                .properties = properties,
                                                                .owner = member,
                                                                .rebalance = rebalance },
                                      member->err);
    if (!member->consumer)
        return -1;
    member->reads_traces = has_traces(member);
    return subscribe(member);
}

/* NULL if the message is of no partition that this process has. */
static struct assigned_partition *partition_of(const struct member *member,
                                               const rd_kafka_message_t *message) {
    if (!message->rkt || message->partition < 0)
        return NULL;
    size_t number =
        slot_of(topic_named(member, rd_kafka_topic_name(message->rkt)), message->partition);
    return number < member->assigned.count ? member->assigned.item[number] : NULL;
}

static void take(struct member *member, struct assigned_partition *assigned,
                 const rd_kafka_message_t *message) {
    if (message->err == RD_KAFKA_RESP_ERR__FATAL) {
        char reason[512];
        rd_kafka_fatal_error(member->consumer->handle, reason, sizeof reason);
        /* A restart of the broker can fence a named member too, so joining again may help. */
        member->status = iop_fail(member->err, "dropped from the group%s: %s",
                                  member->settings->instance
                                      ? ", perhaps because another process has the same --instance"
                                      : "",
                                  reason);
    } else if (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        iop_repeated_error_log(member->trouble, "processor", rd_kafka_message_errstr(message));
    } else if (assigned) {
        assigned->heard = true;
        if (message->err)
            assigned->end = IOP_MIN(assigned->end, assigned->cursor.next);
        else if (process_message(assigned, message, member->err) != 0)
            member->status = -1;
        member->consumer->all_down = false;
        member->has_heard = true;
    }
}

static bool is_at_end(const struct member *member) {
    IOP_EACH (assigned, member->assigned)
        if (*assigned && (!(*assigned)->heard || (*assigned)->cursor.next < (*assigned)->end))
            return false;
    return member->has_assignment;
}

static bool broker_answers(const struct member *member) {
    struct iop_error ignored;
    return iop_kafka_partitions(member->consumer, IOP_TOPIC_INPUT, 2 * IOP_SECOND, &(int32_t){ 0 },
                                &ignored) == 0;
}

/* Partition 0 judges total silence, so it is told even if it has no live input of its own. */
static void check_silence(struct member *member) {
    bool has_looked = false, knows = true;
    IOP_EACH (item, member->assigned) {
        struct assigned_partition *assigned = *item;
        if (!assigned || assigned->topic != IOP_TOPIC_INPUT)
            continue;
        iop_time heard = iop_partition_last_heard(assigned->partition);
        bool is_quiet =
            heard == assigned->heard_at_check && (heard != IOP_NO_TIME || !assigned->number);
        assigned->heard_at_check = heard;
        if (is_quiet && !has_looked) {
            knows = iop_heartbeat_read(member->heartbeat);
            has_looked = true;
        }
        if (is_quiet && knows)
            iop_heartbeat_send(member->heartbeat, &member->sender, assigned->number,
                               assigned->cursor.next);
    }
    member->next_check = iop_steady_clock() + member->settings->silence_check;
}

static void look_after(struct member *member) {
    struct iop_error trouble;
    iop_watchdog_feed();
    if (member->has_heard) {
        member->has_heard = false;
        member->last_heard = iop_steady_clock();
        iop_repeated_error_clear(member->trouble, "processor");
    }
    /* A broker that is frozen, rather than gone, breaks no connection. */
    if (iop_steady_clock() - IOP_MAX(member->last_heard, member->last_asked) > ASKED_AFTER) {
        member->consumer->all_down |= !broker_answers(member);
        member->last_asked = iop_steady_clock();
    }
    rd_kafka_poll(member->sender.kafka->handle, 0);
    if (member->consumer->all_down) {
        member->consumer->all_down = false;
        iop_kafka_unreachable(member->consumer, &trouble);
        iop_repeated_error_log(member->trouble, "processor", trouble.text);
    }
    if (!member->reads_traces && !member->settings->until_end && member->status == 0 &&
        iop_steady_clock() >= member->next_look_for_traces) {
        member->reads_traces = has_traces(member);
        member->status = member->reads_traces ? subscribe(member) : 0;
    }
    if (iop_steady_clock() >= member->next_checkpoint)
        checkpoint(member, false, &trouble);
    if (!member->settings->until_end && iop_steady_clock() >= member->next_check)
        check_silence(member);
    if (member->settings->until_end && iop_steady_clock() - member->last_heard > IOP_MINUTE)
        member->status = iop_kafka_unreachable(member->consumer, member->err);
}

static bool are_of_one_partition(const rd_kafka_message_t *a, const rd_kafka_message_t *b) {
    return a->rkt == b->rkt && a->partition == b->partition;
}

/* Takes what is there, or waits for one message. Only the last can be of another partition. */
static void fetch(struct member *member) {
    while (member->fetched_count < IOP_MOST_PREFETCHED) {
        /* A poll that may wait reads the clock several times, even if it need not. */
        rd_kafka_message_t *message = rd_kafka_consumer_poll(member->consumer->handle, 0);
        if (!message && member->fetched_count == 0)
            message = rd_kafka_consumer_poll(member->consumer->handle, 50);
        if (!message)
            return;
        member->fetched[member->fetched_count++] = message;
        if (!are_of_one_partition(message, member->fetched[0]))
            return;
    }
}

static void prefetch(const struct member *member, const struct assigned_partition *assigned) {
    struct iop_logged messages[IOP_MOST_PREFETCHED];
    for (size_t i = 0; i < member->fetched_count; i++)
        messages[i] = (struct iop_logged){ .data = member->fetched[i]->payload,
                                           .size = member->fetched[i]->len };
    iop_partition_prefetch(assigned->partition, messages, member->fetched_count);
}

/* After a seek, those that were fetched from the old place are no longer wanted. */
static void take_fetched(struct member *member) {
    const rd_kafka_message_t *first = member->fetched[0];
    struct assigned_partition *assigned = partition_of(member, first);
    uint64_t seeks = assigned ? assigned->cursor.seeks : 0;
    if (assigned && member->fetched_count > 1)
        prefetch(member, assigned);
    for (size_t i = 0; i < member->fetched_count && member->status == 0; i++) {
        const rd_kafka_message_t *message = member->fetched[i];
        if (!are_of_one_partition(message, first))
            take(member, partition_of(member, message), message);
        else if (!assigned || assigned->cursor.seeks == seeks)
            take(member, assigned, message);
        if (member->settings->until_end && is_at_end(member))
            break;
    }
    drop_fetched(member);
}

static int consume(struct member *member) {
    bool until_end = member->settings->until_end;
    member->last_heard = iop_steady_clock();
    member->next_checkpoint = member->last_heard + member->settings->checkpoint;
    while (member->status == 0 && !iop_stop_requested()) {
        fetch(member);
        if (member->fetched_count > 0)
            take_fetched(member);
        look_after(member);
        if (*member->sender.failure.text)
            member->status = iop_fail(member->err, "%s", member->sender.failure.text);
        if (until_end && is_at_end(member))
            break;
    }
    return member->status;
}

/* The open windows are saved first, so that a later run goes on as if this one had not ended. */
static int conclude(struct member *member) {
    bool finish = member->settings->until_end && !iop_stop_requested();
    if (!finish) {
        struct iop_error trouble;
        if (checkpoint(member, true, &trouble) != 0)
            iop_log("the last checkpoint was not saved, so the next start continues from the one "
                    "before: %s",
                    trouble.text);
        return 0;
    }
    if (iop_sender_flush(&member->sender, IOP_MINUTE, member->err) != 0 ||
        checkpoint(member, true, member->err) != 0)
        return -1;
    int32_t others = member->sender.topics.partitions[IOP_TOPIC_INPUT];
    IOP_EACH (assigned, member->assigned) {
        /* A trace without its end is still being published, and half of it would mislead. */
        if (*assigned && (*assigned)->topic == IOP_TOPIC_INPUT)
            iop_partition_finish((*assigned)->partition);
        others -= *assigned && (*assigned)->topic == IOP_TOPIC_INPUT;
    }
    if (others > 0)
        iop_log("%d partitions belong to another \"iopulse run\", so their results are only as far "
                "as that one has sent them",
                others);
    return iop_sender_flush(&member->sender, IOP_MINUTE, member->err);
}

static int serve(struct member *member) {
    /* librdkafka 2.0 spins while a message has waited for an answer to others for longer than it
     * may linger. A queue this short is sent in less. */
    static const struct iop_property properties[] = { { "linger.ms", "100" },
                                                      { "queue.buffering.max.kbytes", "4096" },
                                                      { 0 } };
    int rc = iop_sender_open(&member->sender, member->plan.config, properties, member->err);
    rc = rc ? rc : join(member);
    rc = rc ? rc : consume(member);
    rc = rc ? rc : conclude(member);
    give_up_all(member);
    member->status = -1; /* so that leaving takes nothing over */
    /* Leaving the group lets others take over at once, but would wait for ever for a broker. */
    if (member->consumer && broker_answers(member))
        rd_kafka_consumer_close(member->consumer->handle);
    iop_kafka_close(member->consumer);
    iop_heartbeat_destroy(member->heartbeat);
    iop_sender_close(&member->sender);
    free(member->assigned.item);
    return rc;
}

int iop_consumer_group_run(const struct iop_processor *const *processors,
                           const struct iop_config *config,
                           const struct iop_processing_settings *settings, struct iop_error *err) {
    struct iop_repeated_error trouble = { 0 };
    for (;;) {
        struct member member = {
            .settings = settings,
            .plan = { .processors = processors,
                      .config = config,
                      .needs = { IOP_RESULT_TYPES, true } },
            .heartbeat = iop_heartbeat_create(config),
            .err = err,
            .trouble = &trouble,
        };
        int rc = serve(&member);
        if (rc == 0 || rc == FATAL || settings->until_end)
            return rc == 0 ? 0 : -1;
        iop_repeated_error_log(&trouble, "processor", err->text);
        if (iop_stop_requested())
            return 0;
        iop_watchdog_feed();
        iop_sleep(IOP_SECOND);
    }
}
