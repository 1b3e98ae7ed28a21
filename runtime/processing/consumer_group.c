#include "runtime/processing/consumer_group.h"

#include "runtime/base/calendar.h"
#include "runtime/processing/assigned_partition.h"
#include "runtime/processing/idle_heartbeat.h"
#include "runtime/system/signals.h"
#include "runtime/system/watchdog.h"

#define ASKED_AFTER (15 * IOP_SECOND)

struct member {
    const struct iop_processing_settings *settings;
    struct iop_pipeline_plan plan;
    struct iop_sender sender;
    struct iop_kafka *consumer;
    IOP_VECTOR(struct iop_assigned_partition *) owned; /* by slot_of */
    bool reads_traces;
    iop_time next_look_for_traces;
    struct iop_heartbeat heartbeat;
    bool assigned, has_heard; /* the latter since it was last looked after */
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

static int checkpoint(struct member *member, struct iop_error *err) {
    iop_time began = iop_steady_clock();
    int rc = iop_sender_flush(&member->sender, member->sender.kafka->settings.timeout, err);
    IOP_EACH (owned, member->owned)
        rc = rc || !*owned ? rc : iop_assigned_partition_checkpoint(*owned, err);
    /* Saving a large state is not to take more than a tenth of the time. */
    iop_time now = iop_steady_clock(), rest = rc == 0 ? 10 * (now - began) : 0;
    member->next_checkpoint = now + IOP_MAX(member->settings->checkpoint, rest);
    return rc;
}

static void give_up_all(struct member *member) {
    IOP_EACH (owned, member->owned) {
        if (*owned)
            iop_assigned_partition_release(*owned);
        free(*owned);
    }
    member->owned.count = 0;
    member->assigned = false;
}

static int take_over(struct member *member, rd_kafka_topic_partition_list_t *list) {
    struct iop_topic_reader *reader =
        iop_topic_reader_create(member->plan.config, IOP_READS_RANGES, member->err);
    int rc =
        reader ? iop_topics_ensure(member->sender.kafka, &member->sender.topics, member->err) : -1;
    for (int i = 0; i < list->cnt && rc == 0; i++) {
        struct iop_assigned_partition *owned = iop_alloc(sizeof *owned);
        enum iop_topic topic = topic_named(member, list->elems[i].topic);
        size_t number = slot_of(topic, list->elems[i].partition);
        *owned = (struct iop_assigned_partition){ .topic = topic,
                                                  .number = list->elems[i].partition,
                                                  .sender = &member->sender };
        IOP_AT(member->owned, number) = owned;
        rc = iop_assigned_partition_restore(owned, member->plan, reader, member->err);
        owned->heard_at_check = iop_partition_last_heard(owned->partition);
        list->elems[i].offset = owned->first_read;
    }
    iop_topic_reader_destroy(reader);
    member->assigned = rc == 0;
    member->last_heard = iop_steady_clock();
    member->next_check = member->last_heard + member->settings->silence_check;
    return rc;
}

static void rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t event,
                      rd_kafka_topic_partition_list_t *partitions, void *opaque) {
    struct member *member = ((struct iop_kafka *)opaque)->owner;
    struct iop_error passing;
    /* Without this checkpoint the next owner only has more to compute again. */
    if (member->assigned && member->status == 0 && !rd_kafka_assignment_lost(handle))
        checkpoint(member, &passing);
    give_up_all(member);
    if (event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS && member->status == 0)
        member->status = take_over(member, partitions);
    rd_kafka_assign(handle, member->assigned ? partitions : NULL);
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

static void take(struct member *member, const rd_kafka_message_t *message) {
    bool is_placed = message->rkt && message->partition >= 0;
    size_t number = is_placed ? slot_of(topic_named(member, rd_kafka_topic_name(message->rkt)),
                                        message->partition)
                              : SIZE_MAX;
    struct iop_assigned_partition *owned =
        number < member->owned.count ? member->owned.item[number] : NULL;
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
    } else if (owned) {
        owned->heard = true;
        if (message->err)
            owned->end = IOP_MIN(owned->end, owned->cursor.next);
        else if (iop_assigned_partition_take(owned, message, member->err) != 0)
            member->status = -1;
        member->consumer->all_down = false;
        member->has_heard = true;
    }
}

static bool is_at_end(const struct member *member) {
    IOP_EACH (owned, member->owned)
        if (*owned && (!(*owned)->heard || (*owned)->cursor.next < (*owned)->end))
            return false;
    return member->assigned;
}

static bool broker_answers(const struct member *member) {
    struct iop_error ignored;
    return iop_kafka_partitions(member->consumer, IOP_TOPIC_INPUT, 2 * IOP_SECOND, &(int32_t){ 0 },
                                &ignored) == 0;
}

/* Partition 0 judges total silence, so it is told even if it has no live input of its own. */
static void check_silence(struct member *member) {
    bool has_looked = false, knows = true;
    IOP_EACH (item, member->owned) {
        struct iop_assigned_partition *owned = *item;
        if (!owned || owned->topic != IOP_TOPIC_INPUT)
            continue;
        iop_time heard = iop_partition_last_heard(owned->partition);
        bool is_quiet = heard == owned->heard_at_check && (heard != IOP_NO_TIME || !owned->number);
        owned->heard_at_check = heard;
        if (is_quiet && !has_looked) {
            knows = iop_heartbeat_read(&member->heartbeat, member->plan.config);
            has_looked = true;
        }
        if (is_quiet && knows)
            iop_heartbeat_send(&member->heartbeat, &member->sender, owned->number,
                               owned->cursor.next);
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
        checkpoint(member, &trouble);
    if (!member->settings->until_end && iop_steady_clock() >= member->next_check)
        check_silence(member);
    if (member->settings->until_end && iop_steady_clock() - member->last_heard > IOP_MINUTE)
        member->status = iop_kafka_unreachable(member->consumer, member->err);
}

static int consume(struct member *member) {
    bool until_end = member->settings->until_end;
    member->last_heard = iop_steady_clock();
    member->next_checkpoint = member->last_heard + member->settings->checkpoint;
    for (uint64_t turn = 1; member->status == 0 && !iop_stop_requested(); turn++) {
        /* A poll that may wait reads the clock several times, even if it need not. */
        rd_kafka_message_t *message = rd_kafka_consumer_poll(member->consumer->handle, 0);
        message = message ? message : rd_kafka_consumer_poll(member->consumer->handle, 50);
        if (message) {
            take(member, message);
            rd_kafka_message_destroy(message);
        }
        if (!message || turn % 16 == 0)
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
        if (checkpoint(member, &trouble) != 0)
            iop_log("no last checkpoint, so the next start computes a little again: %s",
                    trouble.text);
        return 0;
    }
    if (iop_sender_flush(&member->sender, IOP_MINUTE, member->err) != 0 ||
        checkpoint(member, member->err) != 0)
        return -1;
    int32_t others = member->sender.topics.partitions[IOP_TOPIC_INPUT];
    IOP_EACH (owned, member->owned) {
        /* A trace without its end is still being published, and half of it would mislead. */
        if (*owned && (*owned)->topic == IOP_TOPIC_INPUT)
            iop_partition_finish((*owned)->partition);
        others -= *owned && (*owned)->topic == IOP_TOPIC_INPUT;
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
    iop_heartbeat_free(&member->heartbeat);
    iop_sender_close(&member->sender);
    free(member->owned.item);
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
            .err = err,
            .trouble = &trouble,
        };
        int rc = serve(&member);
        if (rc == 0 || rc == IOP_FATAL || settings->until_end)
            return rc == 0 ? 0 : -1;
        iop_repeated_error_log(&trouble, "processor", err->text);
        if (iop_stop_requested())
            return 0;
        iop_watchdog_feed();
        iop_sleep(IOP_SECOND);
    }
}
