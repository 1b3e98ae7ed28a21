#include "runtime/consume/notify_topic.h"

#include "runtime/base/calendar.h"
#include "runtime/kafka/sender.h"
#include "runtime/kafka/topic_reader.h"

/* The broker keeps the deletion of a key for an hour. One who has been away for half of that might
 * miss some, and reads all again. */
#define LONGEST_ABSENCE (30 * IOP_MINUTE)

struct notify_topic {
    const struct iop_config *config;
    struct iop_topic_reader *reader;
    struct iop_sender sender;
    int64_t next;
    iop_time loaded; /* by the wall clock, which goes on while a host sleeps */
};

static void learn(void *store, const rd_kafka_message_t *message) {
    if (!message->key)
        return;
    char *key = iop_format("%.*s", (int)message->key_len, (const char *)message->key);
    char *text = message->payload
                     ? iop_format("%.*s", (int)message->len, (const char *)message->payload)
                     : NULL;
    iop_notify_store_learn(store, key, text);
    free(text);
    free(key);
}

/* A wrong prefix must not pass for a site without silences. */
static int connect_reader(struct notify_topic *self, struct iop_error *err) {
    int32_t count = 0;
    struct iop_topic_reader *reader = iop_topic_reader_create(self->config, IOP_READS_RANGES, err);
    if (!reader)
        return -1;
    struct iop_kafka *kafka = iop_topic_reader_kafka(reader);
    int rc = iop_kafka_partitions(kafka, IOP_TOPIC_ALERTS, kafka->settings.timeout, &count, err);
    if (rc == 0 && count == 0)
        rc = iop_fail(
            err, "there is no topic %s; check --prefix, or make it with \"iopulse topics create\"",
            kafka->topic[IOP_TOPIC_ALERTS]);
    if (rc == 0)
        self->reader = reader;
    else
        iop_topic_reader_destroy(reader);
    return rc;
}

static int load(void *context, struct iop_notify_store *store, struct iop_error *err) {
    struct notify_topic *self = context;
    struct iop_offset_range range = { .topic = IOP_TOPIC_NOTIFICATIONS };
    int32_t count = 0;
    if (!self->reader && connect_reader(self, err) != 0)
        return -1;
    struct iop_kafka *kafka = iop_topic_reader_kafka(self->reader);
    if (iop_kafka_partitions(kafka, range.topic, kafka->settings.timeout, &count, err) != 0 ||
        (count > 0 && iop_kafka_extent(kafka, range.topic, 0, &range.first, &range.end, err) != 0))
        return -1;
    bool reads_all = range.end < self->next || iop_wall_clock() - self->loaded > LONGEST_ABSENCE;
    if (reads_all)
        iop_notify_store_begin_listing(store);
    else
        range.first = IOP_MAX(range.first, self->next);
    if (range.first < range.end && iop_topic_reader_read(self->reader, range, 0, learn, store, err))
        return -1;
    if (reads_all)
        iop_notify_store_end_listing(store);
    self->next = range.end;
    self->loaded = iop_wall_clock();
    return 0;
}

static int save(void *context, const char *key, const char *text, struct iop_error *err) {
    struct notify_topic *self = context;
    struct iop_sender *sender = &self->sender;
    int rc = 0;
    if (!sender->kafka &&
        (iop_sender_open(sender, self->config, NULL, err) != 0 ||
         iop_topics_ensure_optional(sender->kafka, &sender->topics, IOP_TOPIC_NOTIFICATIONS, err)))
        rc = -1;
    if (rc == 0) {
        iop_sender_send(sender, &(struct iop_outgoing){ IOP_TOPIC_NOTIFICATIONS, 0, key, text,
                                                        text ? strlen(text) : 0, NULL });
        rc = iop_sender_flush(sender, 3 * sender->kafka->settings.timeout, err);
    }
    if (rc != 0)
        iop_sender_close(sender);
    return rc;
}

static void destroy(void *context) {
    struct notify_topic *self = context;
    iop_topic_reader_destroy(self->reader);
    iop_sender_close(&self->sender);
    free(self);
}

struct iop_notify_store *iop_notify_topic_open(const struct iop_config *config) {
    static const struct iop_notify_backend backend = { load, save, destroy };
    struct notify_topic *self = iop_alloc(sizeof *self);
    self->config = config;
    return iop_notify_store_create(&backend, self);
}
