/* The consumer is given its partitions by hand and commits nothing, so it is in no group. */
#include "runtime/base/calendar.h"
#include "runtime/consume/alert_topic.h"
#include "runtime/consume/result_topic.h"
#include "runtime/system/signals.h"
#include "schemas/formats/result_message.h"
#include "tools/top/feed.h"

/* So that the last load shows even if the processors have long stopped. */
enum { FEWEST_RESULTS = 200 };

struct partition {
    enum iop_topic topic;
    int32_t number;
    struct iop_reassembler reassembler;
    int64_t end; /* when the reading began */
    bool is_behind;
};

struct reader {
    struct iop_top_board *board;
    struct iop_kafka *kafka;
    IOP_VECTOR(struct partition) partitions;
    size_t behind;
    struct iop_seen_alerts seen;
    msgpack_zone *zone;
};

/* The first offset from `since` on; `end` if there is none, or if the broker does not say. */
static int64_t offset_at(const struct reader *self, int32_t number, iop_time since, int64_t end) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, self->kafka->topic[IOP_TOPIC_RESULTS], number)->offset =
        since / 1000;
    bool has_failed = rd_kafka_offsets_for_times(self->kafka->handle, list,
                                                 iop_milliseconds(self->kafka->settings.timeout));
    int64_t offset = has_failed || list->elems->err ? -1 : list->elems->offset;
    rd_kafka_topic_partition_list_destroy(list);
    return offset < 0 ? end : offset;
}

/* An open alert may be of any age, so their topic is read whole. */
static int add_topic(struct reader *self, enum iop_topic topic, iop_time since,
                     rd_kafka_topic_partition_list_t *list, struct iop_error *err) {
    struct iop_kafka *kafka = self->kafka;
    int32_t count = 0;
    if (iop_kafka_partitions(kafka, topic, kafka->settings.timeout, &count, err) != 0)
        return -1;
    if (count == 0)
        return iop_fail(err, "there is no topic %s; check --prefix, or start \"iopulse run\"",
                        kafka->topic[topic]);
    for (int32_t i = 0; i < count; i++) {
        int64_t first = 0, end = 0;
        if (iop_kafka_extent(kafka, topic, i, &first, &end, err) != 0)
            return -1;
        if (topic == IOP_TOPIC_RESULTS && end - FEWEST_RESULTS > first) {
            int64_t recent = offset_at(self, i, since, end);
            first = IOP_MIN(recent, end - FEWEST_RESULTS);
        }
        rd_kafka_topic_partition_list_add(list, kafka->topic[topic], i)->offset = first;
        *IOP_PUSH(self->partitions) =
            (struct partition){ topic, i, .end = end, .is_behind = first < end };
        self->behind += first < end;
    }
    return 0;
}

static int assign(struct reader *self, const struct iop_config *config, struct iop_error *err) {
    iop_time since =
        iop_wall_clock() - 2 * iop_config_number(config, "load", "interval") - IOP_TOP_PATIENCE;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    int rc = add_topic(self, IOP_TOPIC_RESULTS, since, list, err);
    rc = rc ? rc : add_topic(self, IOP_TOPIC_ALERTS, since, list, err);
    if (rc == 0 && rd_kafka_assign(self->kafka->handle, list) != 0)
        rc = iop_kafka_unreachable(self->kafka, err);
    rd_kafka_topic_partition_list_destroy(list);
    return rc;
}

static void take_result(struct reader *self, struct partition *partition,
                        const rd_kafka_message_t *message) {
    struct iop_record record;
    const char *data = NULL;
    size_t size = 0;
    if (iop_reassembler_take(&partition->reassembler, message, &data, &size) && data &&
        !iop_result_decode(data, size, self->zone, &record) && record.type == IOP_LOAD)
        iop_top_board_take(self->board, &record);
}

static void take_alert(struct reader *self, const rd_kafka_message_t *message) {
    struct iop_alert alert;
    if (!iop_alert_decode(message->payload, message->len, self->zone, &alert) &&
        iop_seen_alerts_admit(&self->seen, &alert))
        iop_top_board_take(self->board, &(struct iop_record){ .type = IOP_ALERT, .alert = &alert });
}

static struct partition *partition_of(const struct reader *self,
                                      const rd_kafka_message_t *message) {
    IOP_EACH (partition, self->partitions)
        if (partition->number == message->partition &&
            strcmp(rd_kafka_topic_name(message->rkt), self->kafka->topic[partition->topic]) == 0)
            return partition;
    return NULL;
}

static void take(struct reader *self, const rd_kafka_message_t *message) {
    bool is_at_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (message->err && !is_at_end) {
        iop_error_set(&self->board->trouble, "Kafka: %s", rd_kafka_message_errstr(message));
        return;
    }
    struct partition *partition = partition_of(self, message);
    if (!partition)
        return;
    if (!is_at_end && partition->topic == IOP_TOPIC_ALERTS)
        take_alert(self, message);
    else if (!is_at_end)
        take_result(self, partition, message);
    msgpack_zone_clear(self->zone);
    if (partition->is_behind && (is_at_end || message->offset + 1 >= partition->end)) {
        partition->is_behind = false;
        self->behind--;
    }
    self->kafka->all_down = false;
    *self->board->trouble.text = '\0';
}

/* Returns whether a partition got further. */
static bool poll_once(struct reader *self) {
    rd_kafka_message_t *message =
        rd_kafka_consumer_poll(self->kafka->handle, iop_milliseconds(IOP_TOP_GLANCE));
    bool has_moved = message && !message->err;
    if (message) {
        take(self, message);
        rd_kafka_message_destroy(message);
    }
    if (self->kafka->all_down)
        iop_kafka_unreachable(self->kafka, &self->board->trouble);
    return has_moved;
}

static int catch_up(struct reader *self, struct iop_error *err) {
    for (iop_time heard = iop_steady_clock(); self->behind > 0 && !iop_stop_requested();) {
        if (poll_once(self))
            heard = iop_steady_clock();
        else if (iop_steady_clock() - heard > 3 * self->kafka->settings.timeout)
            return *self->board->trouble.text ? iop_fail(err, "%s", self->board->trouble.text)
                                              : iop_kafka_unreachable(self->kafka, err);
    }
    return 0;
}

static void follow(struct reader *self, struct iop_top_feed *feed) {
    while (!iop_stop_requested()) {
        iop_time due = iop_steady_clock() + feed->interval;
        feed->board.time = iop_wall_clock();
        iop_top_board_prune(&feed->board);
        feed->show(feed->context, &feed->board);
        while (iop_steady_clock() < due && !iop_stop_requested())
            poll_once(self);
    }
}

int iop_top_from_kafka(struct iop_top_feed *feed, struct iop_error *err) {
    const struct iop_config *config = feed->call->config;
    if (iop_kafka_check_config(config, err) != 0)
        return IOP_EXIT_USAGE;
    struct reader self = { &feed->board, .zone = iop_zone_create() };
    feed->board.origin = "Kafka";
    feed->board.patience = IOP_TOP_PATIENCE;
    self.kafka =
        iop_kafka_open(config, &(struct iop_kafka_role){ RD_KAFKA_CONSUMER, .group = "top" }, err);
    int rc = self.kafka ? assign(&self, config, err) : -1;
    rc = rc ? rc : catch_up(&self, err);
    if (rc == 0)
        follow(&self, feed);
    iop_kafka_close(self.kafka);
    IOP_EACH (partition, self.partitions)
        iop_reassembler_free(&partition->reassembler);
    free(self.partitions.item);
    iop_seen_alerts_free(&self.seen);
    msgpack_zone_free(self.zone);
    return rc;
}
