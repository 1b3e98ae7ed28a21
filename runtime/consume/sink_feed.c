#include "runtime/consume/sink_feed.h"

#include "runtime/base/calendar.h"
#include "runtime/consume/dedup.h"
#include "runtime/consume/result_topic.h"
#include "runtime/consume/sink_group.h"
#include "runtime/consume/sink_monitor.h"
#include "runtime/kafka/clock_error.h"
#include "runtime/kafka/cursor.h"
#include "runtime/kafka/topic_reader.h"
#include "runtime/plugin/decoder.h"
#include "runtime/plugin/node_clocks.h"

#include <inttypes.h>

/* A commit comes when the topic is quiet, and at least this often. */
#define LONGEST_BATCH (IOP_SECOND / 2)
/* A sink that has no position yet is told of the alerts that came in this time. */
#define RECENT (60 * IOP_MINUTE)

struct feed_partition {
    struct iop_cursor cursor;
    int64_t fetched; /* the end that the consumer last came to, if no message followed; else 0 */
    int64_t end;
    bool heard;               /* from the broker, since the start */
    struct iop_position told; /* alerts before it are history */
    struct iop_ordinal latest;
    struct iop_dedup dedup;
};

struct feed {
    struct iop_sink_task *task;
    struct iop_sink_instance *instance;
    struct iop_topic_reader *reader;
    struct iop_kafka *kafka; /* has the sink's group, and fetches nothing */
    enum iop_topic topic;
    char *log; /* the topic and its cluster, in which the offsets have their meaning */
    IOP_VECTOR(struct feed_partition) partitions;
    struct iop_input_decoder decoder;
    struct iop_fs_sides clocks;
    iop_time dirty_since; /* 0 if all is committed */
    bool is_behind;       /* the sink put the last commit off */
    bool is_recalling;    /* the alerts that were there at the start are still being read */
    struct iop_result_decoder *results;
    struct iop_repeated_error outage;
    char *loss; /* the first that no alert has told of yet */
    iop_time loss_since;
    bool has_told_loss; /* since it looked for the ends */
};

static rd_kafka_topic_partition_list_t *list_partitions(const struct feed *feed) {
    rd_kafka_topic_partition_list_t *list =
        rd_kafka_topic_partition_list_new((int)feed->partitions.count);
    rd_kafka_topic_partition_list_add_range(list, feed->kafka->topic[feed->topic], 0,
                                            (int32_t)feed->partitions.count - 1);
    return list;
}

static bool keeps_own_position(const struct feed *feed) {
    return feed->instance->sink->position == IOP_POSITION_OWN;
}

static void take_break(struct feed *feed, const struct feed_partition *partition,
                       const struct iop_log_break *found) {
    if (found->kind == IOP_LOG_WHOLE)
        return;
    char *sink = iop_format("the %s sink", feed->instance->sink->plugin.name);
    char *text = iop_log_break_text(&partition->cursor, found, sink);
    iop_log("%s", text);
    free(sink);
    /* What is only printed, or shows only the present, leaves no gap in anything that is kept. */
    if (feed->loss || !found->since || feed->instance->is_stdout ||
        feed->instance->sink->position == IOP_POSITION_RECENT) {
        free(text);
        return;
    }
    feed->loss = text;
    feed->loss_since = found->since;
    feed->dirty_since = feed->dirty_since ? feed->dirty_since : iop_steady_clock();
}

/* Once the sink works, since one that fails meets the same gap at each new start. */
static void report_loss(struct feed *feed) {
    struct iop_error passing;
    if (!feed->loss || iop_report_lost_messages(feed->instance->config,
                                                iop_sink_instance_identity(feed->instance).text,
                                                feed->loss_since, feed->loss, &passing) != 0)
        return;
    free(feed->loss);
    feed->loss = NULL;
    feed->has_told_loss = true;
}

/* Alerts are always read from the start, to know the repeats and what is still firing. */
static void find_history(struct feed *feed, struct feed_partition *partition,
                         struct iop_position position) {
    if (position.offset < 0)
        position.latest = iop_wall_clock() - RECENT;
    if (position.offset < 0 || position.offset > partition->end)
        position.offset = partition->end;
    partition->told = position;
    feed->is_recalling = true;
}

static int find_recent(struct feed *feed, rd_kafka_topic_partition_list_t *list,
                       struct iop_error *err) {
    iop_time since = iop_wall_clock() - feed->instance->sink->recent(feed->instance->self);
    for (int32_t i = 0; i < list->cnt; i++) {
        struct feed_partition *partition = &feed->partitions.item[i];
        if (iop_kafka_extent_since(feed->kafka, feed->topic, i, since, &partition->cursor.next,
                                   &partition->end, err) != 0)
            return -1;
        list->elems[i].offset = partition->cursor.next;
    }
    return 0;
}

/* Replaces the group's offset in `entry` by the one to fetch from. */
static int find_offset(struct feed *feed, struct feed_partition *partition,
                       rd_kafka_topic_partition_t *entry, struct iop_error *err) {
    const struct iop_sink *sink = feed->instance->sink;
    struct iop_sink_note note = iop_sink_note_of(entry);
    struct iop_position position = { feed->log, entry->partition, entry->offset, note.latest };
    struct iop_log_break found;
    partition->latest = note.ordinal;
    if (sink->position == IOP_POSITION_OWN &&
        sink->resume(feed->instance->self, &position, err) != 0)
        return -1;
    if (position.offset >= 0 && position.offset != IOP_PRESENT_END) {
        partition->cursor.next = position.offset;
        partition->cursor.latest = position.latest;
    }
    if (iop_cursor_start(&partition->cursor, &entry->offset, &partition->end, &found, err) != 0)
        return -1;
    if (position.offset >= 0 && position.offset != IOP_PRESENT_END)
        take_break(feed, partition, &found);
    if (sink->input != IOP_SINK_ALERTS)
        return 0;
    find_history(feed, partition, position);
    partition->cursor.next = partition->cursor.latest = 0;
    return iop_cursor_start(&partition->cursor, &entry->offset, &(int64_t){ 0 }, &found, err);
}

static int find_offsets(struct feed *feed, rd_kafka_topic_partition_list_t *list,
                        struct iop_error *err) {
    if (!keeps_own_position(feed) &&
        rd_kafka_committed(feed->kafka->handle, list,
                           iop_milliseconds(3 * feed->kafka->settings.timeout)))
        return iop_kafka_unreachable(feed->kafka, err);
    for (int32_t i = 0; i < list->cnt; i++)
        if (find_offset(feed, &feed->partitions.item[i], &list->elems[i], err) != 0)
            return -1;
    return 0;
}

static int start(struct feed *feed, struct iop_error *err) {
    const struct iop_sink_instance *instance = feed->instance;
    int32_t count = 0;
    feed->reader = iop_topic_reader_create(instance->config, IOP_FOLLOWS, err);
    if (feed->reader)
        feed->kafka =
            iop_sink_group_open(instance->config, iop_sink_instance_identity(instance).text, err);
    struct iop_kafka *kafka = feed->kafka;
    if (!kafka ||
        iop_kafka_partitions(kafka, feed->topic, kafka->settings.timeout, &count, err) != 0)
        return -1;
    if (count == 0)
        return iop_fail(err, "there is no topic %s", kafka->topic[feed->topic]);
    char *cluster = rd_kafka_clusterid(kafka->handle, iop_milliseconds(kafka->settings.timeout));
    if (!cluster)
        return iop_kafka_unreachable(kafka, err);
    feed->log = iop_format("%s@%s", kafka->topic[feed->topic], cluster);
    rd_kafka_mem_free(kafka->handle, cluster);
    IOP_EXTEND(feed->partitions, (size_t)count);
    for (int32_t i = 0; i < count; i++)
        feed->partitions.item[i].cursor = (struct iop_cursor){ kafka, feed->topic, .partition = i };

    rd_kafka_topic_partition_list_t *list = list_partitions(feed);
    int rc = (instance->sink->position == IOP_POSITION_RECENT ? find_recent
                                                              : find_offsets)(feed, list, err);
    /* The cursors know better than the topic reader when a partition has been read to its end. */
    for (int32_t i = 0; i < count && rc == 0; i++)
        iop_topic_reader_add(feed->reader, (struct iop_offset_range){
                                               feed->topic, i, .first = list->elems[i].offset });
    rd_kafka_topic_partition_list_destroy(list);
    return rc;
}

/* After a crash, a processor sends again what it had computed since its checkpoint. */
static bool is_repeat(struct feed_partition *partition, struct iop_ordinal ordinal) {
    const struct iop_ordinal *latest = &partition->latest;
    bool is_of_newer_input = latest->latest != 0 && ordinal.latest > latest->latest;
    if (ordinal.origin != 0 && ordinal.origin == latest->origin && !is_of_newer_input &&
        (ordinal.offset < latest->offset ||
         (ordinal.offset == latest->offset && ordinal.index <= latest->index)))
        return true;
    if (ordinal.origin != 0)
        partition->latest = ordinal;
    return false;
}

static void take_result(struct feed *feed, struct feed_partition *partition,
                        const rd_kafka_message_t *message) {
    struct iop_sink_instance *instance = feed->instance;
    const char *problem = NULL;
    const struct iop_record *record =
        iop_result_decoder_take(feed->results, feed->topic, message, &problem);
    if (problem)
        iop_log("%s, partition %d, offset %" PRId64 ": skipped: %s",
                feed->kafka->topic[feed->topic], message->partition, message->offset, problem);
    if (!record)
        return;
    if (feed->topic == IOP_TOPIC_RESULTS) {
        /* A sink that keeps its own position also knows which revision it has. */
        if (keeps_own_position(feed) || !is_repeat(partition, iop_ordinal_of(message)))
            iop_sink_instance_write(instance, record);
    } else if (message->offset >= partition->told.offset ||
               iop_arrival_of(message) > partition->told.latest) {
        instance->arrival = iop_arrival_of(message);
        iop_sink_instance_write(instance, record);
    } else {
        iop_sink_instance_recall(instance, record->alert);
    }
}

/* Bad messages are the processor's to reject, and a replay's input is in its own files already. */
static void take_input(struct feed *feed, struct feed_partition *partition,
                       const rd_kafka_message_t *message) {
    struct iop_input_message input;
    struct iop_dating dating = { &feed->clocks, iop_arrival_of(message),
                                 iop_sink_instance_input(feed->instance) };
    struct iop_output sink = { iop_date_record, &dating };
    if (iop_input_decode(&feed->decoder, message->payload, message->len, &input) ||
        input.envelope.stream || !iop_dedup_admit(&partition->dedup, &input.envelope))
        return;
    input.clock_error = iop_clock_error_of(message);
    if (input.envelope.fs || message->partition == 0) /* every partition has the jobs */
        iop_input_emit(&feed->decoder, &input, &sink);
}

static int commit_to_group(struct feed *feed, const struct iop_position *positions,
                           struct iop_error *err) {
    rd_kafka_topic_partition_list_t *list = list_partitions(feed);
    for (int i = 0; i < list->cnt; i++) {
        list->elems[i].offset = positions[i].offset;
        iop_sink_note_put(&list->elems[i], positions[i].latest, feed->partitions.item[i].latest);
    }
    rd_kafka_queue_t *answers = rd_kafka_queue_new(feed->kafka->handle);
    rd_kafka_commit_queue(feed->kafka->handle, list, answers, NULL, NULL);
    rd_kafka_event_t *answer =
        rd_kafka_queue_poll(answers, iop_milliseconds(feed->kafka->settings.timeout));
    int rc = answer && !rd_kafka_event_error(answer) ? 0 : iop_kafka_unreachable(feed->kafka, err);
    rd_kafka_event_destroy(answer);
    rd_kafka_queue_destroy(answers);
    rd_kafka_topic_partition_list_destroy(list);
    return rc;
}

/* Or else a restart would lose what a new sink could not deliver, once that is no longer recent. */
static int pin_history(struct feed *feed, struct iop_error *err) {
    struct iop_position *positions = iop_alloc(feed->partitions.count * sizeof *positions);
    for (size_t i = 0; i < feed->partitions.count; i++)
        positions[i] = feed->partitions.item[i].told;
    int rc = commit_to_group(feed, positions, err);
    free(positions);
    return rc;
}

/* The caller frees them. */
static struct iop_position *list_positions(const struct feed *feed) {
    struct iop_position *positions = iop_alloc(feed->partitions.count * sizeof *positions);
    for (size_t i = 0; i < feed->partitions.count; i++) {
        const struct feed_partition *partition = &feed->partitions.item[i];
        positions[i] =
            (struct iop_position){ feed->log, (int32_t)i,
                                   iop_result_decoder_safe_offset(feed->results, (int32_t)i,
                                                                  partition->cursor.next),
                                   partition->cursor.latest };
    }
    return positions;
}

/* A sink that keeps its own position needs no group, so a failure only hides its lag. */
static void show_position(struct feed *feed) {
    struct iop_error passing;
    if (!keeps_own_position(feed) || feed->instance->is_stdout)
        return;
    struct iop_position *positions = list_positions(feed);
    commit_to_group(feed, positions, &passing);
    free(positions);
}

static int commit(struct feed *feed, struct iop_error *err) {
    struct iop_position *positions = list_positions(feed);
    struct iop_error passing;
    int rc = iop_sink_instance_commit(feed->instance, positions, feed->partitions.count, err);
    if (rc == 0 && feed->dirty_since) {
        report_loss(feed);
        show_position(feed);
    }
    /* The sink has the data, so without the broker it is enough to try again later. */
    bool done =
        rc == 0 && (!feed->dirty_since || feed->instance->sink->position != IOP_POSITION_KAFKA ||
                    commit_to_group(feed, positions, &passing) == 0);
    feed->dirty_since = done ? 0 : iop_steady_clock();
    feed->is_behind = rc == IOP_SINK_LATER;
    if (done || feed->is_behind)
        iop_sink_instance_report(feed->instance, &feed->task->trouble, rc, err);
    free(positions);
    if (rc < 0)
        return rc;
    *err->text = '\0';
    return 0;
}

static int take(struct feed *feed, struct feed_partition *partition,
                const rd_kafka_message_t *message, struct iop_error *err) {
    struct iop_log_break found;
    int rc = iop_cursor_step(&partition->cursor, message, &found, err);
    if (rc <= 0)
        return rc;
    partition->heard = true;
    partition->fetched = 0;
    take_break(feed, partition, &found);
    (feed->topic == IOP_TOPIC_INPUT ? take_input : take_result)(feed, partition, message);
    msgpack_zone_clear(feed->decoder.zone);
    feed->dirty_since = feed->dirty_since ? feed->dirty_since : iop_steady_clock();
    return 0;
}

/* Returns 1 if anything came, 0 or -1. librdkafka itself tries a failed fetch again. */
static int take_next(struct feed *feed, struct iop_error *err) {
    struct iop_fetched fetched;
    struct iop_error passing;
    if (iop_topic_reader_next(feed->reader, &fetched, &passing) <= 0)
        return 0;
    struct feed_partition *partition = &feed->partitions.item[fetched.partition];
    if (fetched.message)
        return take(feed, partition, fetched.message, err) != 0 ? -1 : 1;
    partition->heard = true;
    partition->fetched = fetched.offset;
    return 1;
}

static int find_ends(struct feed *feed, struct iop_error *err) {
    feed->has_told_loss = false;
    for (size_t i = 0; i < feed->partitions.count; i++)
        if (iop_kafka_extent(feed->kafka, feed->topic, (int32_t)i, &(int64_t){ 0 },
                             &feed->partitions.item[i].end, err) != 0)
            return -1;
    return 0;
}

static bool is_at_end(const struct feed *feed) {
    IOP_EACH (partition, feed->partitions)
        if (!partition->heard ||
            (partition->fetched ? partition->fetched : partition->cursor.next) < partition->end)
            return false;
    return true;
}

/* New partitions are taken up by starting again. */
static int check_partitions(struct feed *feed, struct iop_error *err) {
    int32_t count = 0;
    if (iop_kafka_partitions(feed->kafka, feed->topic, IOP_SECOND, &count, err) != 0 ||
        (size_t)count == feed->partitions.count)
        return 0;
    return iop_fail(err, "%s now has %d partitions", feed->kafka->topic[feed->topic], count);
}

/* `run` hears of this from its processors, but someone who only follows alerts has none. */
static void watch_broker(struct feed *feed) {
    struct iop_kafka *kafka = iop_topic_reader_kafka(feed->reader);
    struct iop_error cause;
    if (!kafka->all_down || !feed->instance->is_stdout)
        return;
    kafka->all_down =
        iop_kafka_partitions(kafka, feed->topic, IOP_SECOND, &(int32_t){ 0 }, &cause) != 0;
    if (kafka->all_down)
        iop_repeated_error_log(&feed->outage, kafka->topic[feed->topic], cause.text);
    else
        iop_repeated_error_clear(&feed->outage, kafka->topic[feed->topic]);
}

/* Returns 1 if anything came, 0 or -1. A sink that is full is given time instead. */
static int read_some(struct feed *feed, struct iop_error *err) {
    if (feed->instance->is_full) {
        iop_sleep(IOP_SINK_PULSE);
        return 0;
    }
    int busy = take_next(feed, err);
    feed->is_recalling &= !is_at_end(feed) && !feed->instance->is_full;
    if (!busy && feed->topic == IOP_TOPIC_ALERTS)
        watch_broker(feed);
    return busy;
}

static bool is_commit_due(const struct feed *feed, bool busy) {
    if (feed->is_recalling)
        return false;
    if (!feed->dirty_since)
        return feed->instance->sink->keeps_time;
    return !busy || iop_steady_clock() - feed->dirty_since > LONGEST_BATCH;
}

static int commit_last(struct feed *feed, struct iop_error *err) {
    int rc = is_commit_due(feed, false) ? commit(feed, err) : 0;
    while (rc == 0 && feed->is_behind && feed->task->order != IOP_SINK_STOP) {
        iop_sleep(IOP_SINK_PULSE);
        rc = commit(feed, err);
    }
    return rc;
}

static int read_on(struct feed *feed, struct iop_error *err) {
    struct iop_sink_instance *instance = feed->instance;
    bool ending = false;
    int rc = 0;
    iop_time last_heard = iop_steady_clock(), last_check = last_heard;
    while (rc == 0 && feed->task->order != IOP_SINK_STOP && !(ending && is_at_end(feed))) {
        if (!ending && feed->task->order == IOP_SINK_READ_TO_END) {
            instance->host.is_ending = ending = true;
            last_heard = iop_steady_clock();
            rc = check_partitions(feed, err) ? -1 : find_ends(feed, err);
            continue;
        }
        int came = read_some(feed, err);
        if (came < 0)
            return -1;
        bool busy = came > 0;
        iop_time now = iop_steady_clock();
        last_heard = busy || instance->is_full ? now : last_heard;
        if (is_commit_due(feed, busy))
            rc = commit(feed, err);
        if (rc == 0 && (ending || feed->is_recalling) && !is_at_end(feed) &&
            now - last_heard > 3 * feed->kafka->settings.timeout) {
            rc = iop_kafka_unreachable(feed->kafka, err);
        } else if (rc == 0 && !feed->dirty_since && now - last_check > IOP_MINUTE) {
            last_check = now;
            rd_kafka_poll(feed->kafka->handle, 0);
            rc = check_partitions(feed, err);
            /* Alerts can be so rare that the broker would forget the position. */
            feed->dirty_since = feed->topic == IOP_TOPIC_ALERTS ? now : 0;
        }
    }
    return rc ? rc : commit_last(feed, err);
}

int iop_feed_sink_from_kafka(void *unused, struct iop_sink_task *task, struct iop_error *err) {
    struct feed feed = {
        .task = task,
        .instance = task->instance,
        .topic = iop_topic_of_sink(task->instance->sink),
        .decoder = iop_decoder_for(iop_names_create()),
        .results = iop_result_decoder_create(),
    };
    (void)unused;
    int rc = start(&feed, err);
    if (rc == 0 && feed.is_recalling && !keeps_own_position(&feed))
        rc = pin_history(&feed, err);
    if (rc == 0)
        show_position(&feed);
    rc = rc ? rc : read_on(&feed, err);
    /* Its own alert about a loss can lie beyond the ends that it has read to. */
    if (rc == 0 && feed.has_told_loss && task->order == IOP_SINK_READ_TO_END)
        rc = read_on(&feed, err);
    iop_kafka_close(feed.kafka);
    iop_topic_reader_destroy(feed.reader);
    free(feed.loss);
    IOP_EACH (partition, feed.partitions)
        iop_dedup_free(&partition->dedup);
    free(feed.partitions.item);
    iop_fs_sides_free(&feed.clocks, iop_clocks_release);
    iop_result_decoder_destroy(feed.results);
    free(feed.log);
    msgpack_zone_free(feed.decoder.zone);
    iop_names_destroy(feed.decoder.names);
    return rc;
}
