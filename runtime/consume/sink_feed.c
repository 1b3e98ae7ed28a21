#include "runtime/consume/sink_feed.h"

#include "runtime/base/calendar.h"
#include "runtime/consume/alert_topic.h"
#include "runtime/consume/dedup.h"
#include "runtime/consume/result_topic.h"
#include "runtime/consume/sink_group.h"
#include "runtime/consume/sink_monitor.h"
#include "runtime/kafka/clock_error.h"
#include "runtime/kafka/cursor.h"
#include "runtime/plugin/decoder.h"
#include "runtime/plugin/node_clocks.h"
#include "schemas/formats/result_message.h"

#include <inttypes.h>

/* A commit comes when the topic is quiet, and at least this often. */
#define LONGEST_BATCH (IOP_SECOND / 2)
/* A sink that has no position yet is told of the alerts that came in this time. */
#define RECENT (60 * IOP_MINUTE)

struct place {
    struct iop_cursor cursor;
    int64_t fetched; /* the end that the consumer last came to, if no message followed; else 0 */
    int64_t end;
    bool heard;               /* from the broker, since the start */
    struct iop_position told; /* alerts before it are history */
    struct iop_ordinal latest;
    struct iop_reassembler reassembler;
    struct iop_dedup dedup;
};

struct reader {
    struct iop_sink_instance *sink_instance;
    struct iop_kafka *kafka, *asker;
    enum iop_topic topic;
    char *log; /* the topic and its cluster, in which the offsets have their meaning */
    IOP_VECTOR(struct place) places;
    struct iop_input_decoder decoder;
    struct iop_fs_sides clocks;
    iop_time dirty_since; /* 0 if all is committed */
    bool is_behind;       /* the sink put the last commit off */
    bool is_recalling;    /* the alerts that were there at the start are still being read */
    struct iop_seen_alerts seen;
    struct iop_repeated_error outage;
    char *loss; /* the first that no alert has told of yet */
    iop_time loss_since;
};

static rd_kafka_topic_partition_list_t *list_partitions(const struct reader *reader) {
    rd_kafka_topic_partition_list_t *list =
        rd_kafka_topic_partition_list_new((int)reader->places.count);
    rd_kafka_topic_partition_list_add_range(list, reader->kafka->topic[reader->topic], 0,
                                            (int32_t)reader->places.count - 1);
    return list;
}

static void take_break(struct reader *reader, const struct place *place,
                       const struct iop_log_break *found) {
    if (found->kind == IOP_LOG_WHOLE)
        return;
    char *sink = iop_format("the %s sink", reader->sink_instance->sink->plugin.name);
    char *text = iop_log_break_text(&place->cursor, found, sink);
    iop_log("%s", text);
    free(sink);
    /* What is only printed, or shows only the present, leaves no gap in anything that is kept. */
    if (reader->loss || !found->since || !reader->sink_instance->config ||
        reader->sink_instance->sink->recent) {
        free(text);
        return;
    }
    reader->loss = text;
    reader->loss_since = found->since;
    reader->dirty_since = reader->dirty_since ? reader->dirty_since : iop_steady_clock();
}

/* Once the sink works, since one that fails meets the same gap at each new start. */
static void report_loss(struct reader *reader) {
    struct iop_error passing;
    if (!reader->loss ||
        iop_report_lost_messages(reader->sink_instance->config,
                                 iop_sink_instance_identity(reader->sink_instance).text,
                                 reader->loss_since, reader->loss, &passing) != 0)
        return;
    free(reader->loss);
    reader->loss = NULL;
}

/* Alerts are always read from the start, to know the repeats and what is still firing. */
static void find_history(struct reader *reader, struct place *place, struct iop_position position) {
    if (position.offset < 0)
        position.latest = iop_wall_clock() - RECENT;
    if (position.offset < 0 || position.offset > place->end)
        position.offset = place->end;
    place->told = position;
    reader->is_recalling = true;
}

static int find_recent(struct reader *reader, rd_kafka_topic_partition_list_t *list,
                       struct iop_error *err) {
    const struct iop_sink_instance *sink_instance = reader->sink_instance;
    struct iop_kafka *kafka = reader->kafka;
    for (int i = 0; i < list->cnt; i++)
        list->elems[i].offset =
            (iop_wall_clock() - sink_instance->sink->recent(sink_instance->self)) / 1000;
    if (rd_kafka_offsets_for_times(kafka->handle, list, iop_milliseconds(kafka->settings.timeout)))
        return iop_kafka_unreachable(kafka, err);
    for (int32_t i = 0; i < list->cnt; i++) {
        struct place *place = &reader->places.item[i];
        int64_t *offset = &list->elems[i].offset;
        if (list->elems[i].err)
            return iop_kafka_unreachable(kafka, err);
        if (iop_kafka_extent(kafka, reader->topic, i, &(int64_t){ 0 }, &place->end, err) != 0)
            return -1;
        place->cursor.next = *offset = *offset < 0 ? place->end : *offset;
    }
    return 0;
}

/* Replaces the group's offset in `entry` by the one to fetch from. */
static int find_offset(struct reader *reader, struct place *place,
                       rd_kafka_topic_partition_t *entry, struct iop_error *err) {
    const struct iop_sink *sink = reader->sink_instance->sink;
    struct iop_sink_note note = iop_sink_note_of(entry);
    struct iop_position position = { reader->log, entry->partition, entry->offset, note.latest };
    struct iop_log_break found;
    place->latest = note.ordinal;
    if (sink->resume && sink->resume(reader->sink_instance->self, &position, err) != 0)
        return -1;
    if (position.offset >= 0 && position.offset != IOP_PRESENT_END) {
        place->cursor.next = position.offset;
        place->cursor.latest = position.latest;
    }
    if (iop_cursor_start(&place->cursor, &entry->offset, &place->end, &found, err) != 0)
        return -1;
    if (position.offset >= 0 && position.offset != IOP_PRESENT_END)
        take_break(reader, place, &found);
    if (!sink->takes_alerts)
        return 0;
    find_history(reader, place, position);
    place->cursor.next = place->cursor.latest = 0;
    return iop_cursor_start(&place->cursor, &entry->offset, &(int64_t){ 0 }, &found, err);
}

static int find_offsets(struct reader *reader, rd_kafka_topic_partition_list_t *list,
                        struct iop_error *err) {
    if (!reader->sink_instance->sink->resume &&
        rd_kafka_committed(reader->kafka->handle, list,
                           iop_milliseconds(3 * reader->kafka->settings.timeout)))
        return iop_kafka_unreachable(reader->kafka, err);
    for (int32_t i = 0; i < list->cnt; i++)
        if (find_offset(reader, &reader->places.item[i], &list->elems[i], err) != 0)
            return -1;
    return 0;
}

static int start(struct reader *reader, const struct iop_config *config, struct iop_error *err) {
    int32_t count = 0;
    reader->asker =
        iop_kafka_open(config, &(struct iop_kafka_role){ .type = RD_KAFKA_CONSUMER }, err);
    if (reader->asker)
        reader->kafka = iop_sink_group_open(
            config, iop_sink_instance_identity(reader->sink_instance).text, NULL, err);
    struct iop_kafka *kafka = reader->kafka;
    if (!kafka ||
        iop_kafka_partitions(kafka, reader->topic, kafka->settings.timeout, &count, err) != 0)
        return -1;
    if (count == 0)
        return iop_fail(err, "there is no topic %s", kafka->topic[reader->topic]);
    char *cluster = rd_kafka_clusterid(kafka->handle, iop_milliseconds(kafka->settings.timeout));
    if (!cluster)
        return iop_kafka_unreachable(kafka, err);
    reader->log = iop_format("%s@%s", kafka->topic[reader->topic], cluster);
    rd_kafka_mem_free(kafka->handle, cluster);
    IOP_EXTEND(reader->places, (size_t)count);
    for (int32_t i = 0; i < count; i++)
        reader->places.item[i].cursor =
            (struct iop_cursor){ reader->asker, reader->topic, .partition = i };

    rd_kafka_topic_partition_list_t *list = list_partitions(reader);
    int rc = (reader->sink_instance->sink->recent ? find_recent : find_offsets)(reader, list, err);
    if (rc == 0)
        rd_kafka_assign(kafka->handle, list);
    rd_kafka_topic_partition_list_destroy(list);
    return rc;
}

/* After a crash, a processor sends again what it had computed since its checkpoint. */
static bool is_repeat(struct place *place, struct iop_ordinal ordinal) {
    const struct iop_ordinal *latest = &place->latest;
    bool is_of_newer_input = latest->latest != 0 && ordinal.latest > latest->latest;
    if (ordinal.origin != 0 && ordinal.origin == latest->origin && !is_of_newer_input &&
        (ordinal.offset < latest->offset ||
         (ordinal.offset == latest->offset && ordinal.index <= latest->index)))
        return true;
    if (ordinal.origin != 0)
        place->latest = ordinal;
    return false;
}

static void say_skipped(const struct reader *reader, const rd_kafka_message_t *message,
                        const char *problem) {
    iop_log("%s, partition %d, offset %" PRId64 ": skipped: %s",
            reader->kafka->topic[reader->topic], message->partition, message->offset, problem);
}

static void take_result(struct reader *reader, struct place *place,
                        const rd_kafka_message_t *message) {
    const char *data = NULL;
    size_t size = 0;
    struct iop_record record;
    if (!iop_reassembler_take(&place->reassembler, message, &data, &size))
        return;
    /* A sink that keeps its own position also knows which revision it has. */
    if (!reader->sink_instance->sink->resume && is_repeat(place, iop_ordinal_of(message)))
        return;
    const char *problem = iop_result_decode(data, size, reader->decoder.zone, &record);
    if (problem)
        say_skipped(reader, message, problem);
    else if (record.type != IOP_RECORD_TYPES)
        iop_sink_instance_write(reader->sink_instance, &record);
}

/* Bad messages are the processor's to reject, and a replay's input is in its own files already. */
static void take_input(struct reader *reader, struct place *place,
                       const rd_kafka_message_t *message) {
    struct iop_input_message input;
    struct iop_dating dating = { &reader->clocks, iop_arrival_of(message),
                                 iop_sink_instance_input(reader->sink_instance) };
    struct iop_output sink = { iop_date_record, &dating };
    if (iop_input_decode(&reader->decoder, message->payload, message->len, &input) ||
        input.envelope.stream || !iop_dedup_admit(&place->dedup, &input.envelope))
        return;
    input.clock_error = iop_clock_error_of(message);
    if (input.envelope.fs || message->partition == 0) /* every partition has the jobs */
        iop_input_emit(&reader->decoder, &input, &sink);
}

static void take_alert(struct reader *reader, struct place *place,
                       const rd_kafka_message_t *message) {
    struct iop_sink_instance *sink_instance = reader->sink_instance;
    struct iop_alert alert;
    const char *problem =
        iop_alert_decode(message->payload, message->len, reader->decoder.zone, &alert);
    bool is_history =
        message->offset < place->told.offset && iop_arrival_of(message) <= place->told.latest;
    if (problem)
        say_skipped(reader, message, problem);
    if (problem || !iop_seen_alerts_admit(&reader->seen, &alert))
        return;
    if (!is_history)
        iop_sink_instance_write(sink_instance,
                                &(struct iop_record){ .type = IOP_ALERT, .alert = &alert });
    else if (sink_instance->sink->recall)
        sink_instance->sink->recall(sink_instance->self, &alert);
}

static int commit_to_group(struct reader *reader, const struct iop_position *positions,
                           struct iop_error *err) {
    rd_kafka_topic_partition_list_t *list = list_partitions(reader);
    for (int i = 0; i < list->cnt; i++) {
        list->elems[i].offset = positions[i].offset;
        iop_sink_note_put(&list->elems[i], positions[i].latest, reader->places.item[i].latest);
    }
    rd_kafka_queue_t *answers = rd_kafka_queue_new(reader->kafka->handle);
    rd_kafka_commit_queue(reader->kafka->handle, list, answers, NULL, NULL);
    rd_kafka_event_t *answer =
        rd_kafka_queue_poll(answers, iop_milliseconds(reader->kafka->settings.timeout));
    int rc =
        answer && !rd_kafka_event_error(answer) ? 0 : iop_kafka_unreachable(reader->kafka, err);
    rd_kafka_event_destroy(answer);
    rd_kafka_queue_destroy(answers);
    rd_kafka_topic_partition_list_destroy(list);
    return rc;
}

/* Or else a restart would lose what a new sink could not deliver, once that is no longer recent. */
static int pin_history(struct reader *reader, struct iop_error *err) {
    struct iop_position *positions = iop_alloc(reader->places.count * sizeof *positions);
    for (size_t i = 0; i < reader->places.count; i++)
        positions[i] = reader->places.item[i].told;
    int rc = commit_to_group(reader, positions, err);
    free(positions);
    return rc;
}

/* The caller frees them. */
static struct iop_position *list_positions(const struct reader *reader) {
    struct iop_position *positions = iop_alloc(reader->places.count * sizeof *positions);
    for (size_t i = 0; i < reader->places.count; i++) {
        const struct place *place = &reader->places.item[i];
        positions[i] = (struct iop_position){ reader->log, (int32_t)i,
                                              iop_reassembler_safe_offset(&place->reassembler,
                                                                          place->cursor.next),
                                              place->cursor.latest };
    }
    return positions;
}

/* A sink that keeps its own position needs no group, so a failure only hides its lag. */
static void show_position(struct reader *reader) {
    struct iop_error passing;
    if (!reader->sink_instance->sink->resume || !reader->sink_instance->config)
        return;
    struct iop_position *positions = list_positions(reader);
    commit_to_group(reader, positions, &passing);
    free(positions);
}

static int commit(struct reader *reader, struct iop_repeated_error *trouble,
                  struct iop_error *err) {
    struct iop_position *positions = list_positions(reader);
    struct iop_error passing;
    int rc = iop_sink_instance_commit(reader->sink_instance, positions, reader->places.count, err);
    if (rc == 0 && reader->dirty_since) {
        report_loss(reader);
        show_position(reader);
    }
    /* The sink has the data, so without the broker it is enough to try again later. */
    bool done = rc == 0 && (!reader->dirty_since || reader->sink_instance->sink->resume ||
                            reader->sink_instance->sink->recent ||
                            commit_to_group(reader, positions, &passing) == 0);
    reader->dirty_since = done ? 0 : iop_steady_clock();
    reader->is_behind = rc == IOP_SINK_LATER;
    if (done || reader->is_behind)
        iop_sink_instance_report(reader->sink_instance, trouble, rc, err);
    free(positions);
    if (rc < 0)
        return rc;
    *err->text = '\0';
    return 0;
}

static int take(struct reader *reader, struct place *place, const rd_kafka_message_t *message,
                struct iop_error *err) {
    struct iop_log_break found;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        place->heard = true;
        place->fetched = message->offset;
    }
    if (message->err)
        return 0;
    int rc = iop_cursor_step(&place->cursor, message, &found, err);
    if (rc <= 0)
        return rc;
    place->heard = true;
    place->fetched = 0;
    take_break(reader, place, &found);
    (reader->topic == IOP_TOPIC_INPUT    ? take_input
     : reader->topic == IOP_TOPIC_ALERTS ? take_alert
                                         : take_result)(reader, place, message);
    msgpack_zone_clear(reader->decoder.zone);
    reader->dirty_since = reader->dirty_since ? reader->dirty_since : iop_steady_clock();
    return 0;
}

/* Returns 1 if there was a message, 0 or -1. */
static int take_next(struct reader *reader, struct iop_error *err) {
    rd_kafka_message_t *message = rd_kafka_consumer_poll(reader->kafka->handle, 50);
    if (!message)
        return 0;
    size_t number = (size_t)message->partition;
    int rc = reader->places.item && number < reader->places.count
                 ? take(reader, &reader->places.item[number], message, err)
                 : 0;
    rd_kafka_message_destroy(message);
    return rc ? rc : 1;
}

static int find_ends(struct reader *reader, struct iop_error *err) {
    for (size_t i = 0; i < reader->places.count; i++)
        if (iop_kafka_extent(reader->kafka, reader->topic, (int32_t)i, &(int64_t){ 0 },
                             &reader->places.item[i].end, err) != 0)
            return -1;
    return 0;
}

static bool is_at_end(const struct reader *reader) {
    IOP_EACH (place, reader->places)
        if (!place->heard || (place->fetched ? place->fetched : place->cursor.next) < place->end)
            return false;
    return true;
}

/* New partitions are taken up by starting again. */
static int check_partitions(struct reader *reader, struct iop_error *err) {
    int32_t count = 0;
    if (iop_kafka_partitions(reader->kafka, reader->topic, IOP_SECOND, &count, err) != 0 ||
        (size_t)count == reader->places.count)
        return 0;
    return iop_fail(err, "%s now has %d partitions", reader->kafka->topic[reader->topic], count);
}

/* `run` hears of this from its processors, but someone who only follows alerts has none. */
static void watch_broker(struct reader *reader) {
    struct iop_kafka *kafka = reader->kafka;
    struct iop_error cause;
    if (!kafka->all_down || reader->sink_instance->config)
        return;
    kafka->all_down =
        iop_kafka_partitions(kafka, reader->topic, IOP_SECOND, &(int32_t){ 0 }, &cause) != 0;
    if (kafka->all_down)
        iop_repeated_error_log(&reader->outage, kafka->topic[reader->topic], cause.text);
    else
        iop_repeated_error_clear(&reader->outage, kafka->topic[reader->topic]);
}

/* Returns 1 if anything came, 0 or -1. A sink that is full is given time instead. */
static int read_some(struct reader *reader, struct iop_error *err) {
    if (reader->sink_instance->is_full) {
        iop_sleep(IOP_SINK_PULSE);
        return 0;
    }
    int busy = take_next(reader, err);
    reader->is_recalling &= !is_at_end(reader) && !reader->sink_instance->is_full;
    if (!busy && reader->topic == IOP_TOPIC_ALERTS)
        watch_broker(reader);
    return busy;
}

static bool is_commit_due(const struct reader *reader, bool busy) {
    if (reader->is_recalling)
        return false;
    if (!reader->dirty_since)
        return reader->sink_instance->sink->keeps_time;
    return !busy || iop_steady_clock() - reader->dirty_since > LONGEST_BATCH;
}

static int commit_last(struct reader *reader, const _Atomic enum iop_sink_order *order,
                       struct iop_repeated_error *trouble, struct iop_error *err) {
    int rc = is_commit_due(reader, false) ? commit(reader, trouble, err) : 0;
    while (rc == 0 && reader->is_behind && *order != IOP_SINK_STOP) {
        iop_sleep(IOP_SINK_PULSE);
        rc = commit(reader, trouble, err);
    }
    return rc;
}

static int read_on(struct reader *reader, const _Atomic enum iop_sink_order *order,
                   struct iop_repeated_error *trouble, struct iop_error *err) {
    struct iop_sink_instance *sink_instance = reader->sink_instance;
    bool ending = false;
    int rc = 0;
    iop_time last_heard = iop_steady_clock(), last_check = last_heard;
    while (rc == 0 && *order != IOP_SINK_STOP && !(ending && is_at_end(reader))) {
        if (!ending && *order == IOP_SINK_READ_TO_END) {
            sink_instance->host.is_ending = ending = true;
            last_heard = iop_steady_clock();
            rc = check_partitions(reader, err) ? -1 : find_ends(reader, err);
            continue;
        }
        int came = read_some(reader, err);
        if (came < 0)
            return -1;
        bool busy = came > 0;
        iop_time now = iop_steady_clock();
        last_heard = busy || sink_instance->is_full ? now : last_heard;
        if (is_commit_due(reader, busy))
            rc = commit(reader, trouble, err);
        if (rc == 0 && (ending || reader->is_recalling) && !is_at_end(reader) &&
            now - last_heard > 3 * reader->kafka->settings.timeout) {
            rc = iop_kafka_unreachable(reader->kafka, err);
        } else if (rc == 0 && !reader->dirty_since && now - last_check > IOP_MINUTE) {
            last_check = now;
            rd_kafka_poll(reader->asker->handle, 0);
            rc = check_partitions(reader, err);
            /* Alerts can be so rare that the broker would forget the position. */
            reader->dirty_since = reader->topic == IOP_TOPIC_ALERTS ? now : 0;
        }
    }
    return rc ? rc : commit_last(reader, order, trouble, err);
}

int iop_feed_sink(struct iop_sink_instance *sink_instance, const struct iop_config *config,
                  const _Atomic enum iop_sink_order *order, struct iop_repeated_error *trouble,
                  struct iop_error *err) {
    struct reader reader = {
        .sink_instance = sink_instance,
        .topic = iop_topic_of_sink(sink_instance->sink),
        .decoder = iop_decoder_for(iop_names_create()),
    };
    int rc = start(&reader, config, err);
    if (rc == 0 && reader.is_recalling && !sink_instance->sink->resume)
        rc = pin_history(&reader, err);
    if (rc == 0)
        show_position(&reader);
    rc = rc ? rc : read_on(&reader, order, trouble, err);
    iop_kafka_close(reader.kafka);
    iop_kafka_close(reader.asker);
    free(reader.loss);
    IOP_EACH (place, reader.places) {
        iop_reassembler_free(&place->reassembler);
        iop_dedup_free(&place->dedup);
    }
    free(reader.places.item);
    iop_fs_sides_free(&reader.clocks, iop_clocks_release);
    iop_seen_alerts_free(&reader.seen);
    free(reader.log);
    msgpack_zone_free(reader.decoder.zone);
    iop_names_destroy(reader.decoder.names);
    return rc;
}
