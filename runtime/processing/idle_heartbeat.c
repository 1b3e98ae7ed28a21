#include "runtime/processing/idle_heartbeat.h"

#include "runtime/base/calendar.h"
#include "runtime/plugin/decoder.h"

/* No agent has this name: theirs have a slash. */
static const char reporter[] = "(lookout)";

enum { MESSAGES_READ = 500 };

/* A look holds up the processors, and must not cost them their place in the group. */
#define PATIENCE (2 * IOP_SECOND)

bool iop_is_heartbeat(const struct iop_input_message *input) {
    return input->progress && !input->envelope.stream &&
           strcmp(input->envelope.reporter->text, reporter) == 0;
}

struct iop_host_notice iop_heartbeat_notice(const struct iop_input_message *note) {
    return (struct iop_host_notice){ IOP_NOTICE_QUIET, note->progress->time,
                                     note->progress->interval,
                                     note->progress->state == IOP_REPORTER_LEAVING };
}

/* Returns whether it tells of a live reporter, as an earlier note does too. */
static bool consider(struct iop_heartbeat *heartbeat, struct iop_input_decoder *decoder,
                     const rd_kafka_message_t *message) {
    struct iop_input_message input;
    msgpack_zone_clear(decoder->zone);
    if (iop_input_decode(decoder, message->payload, message->len, &input) || !input.progress ||
        input.envelope.stream)
        return false;
    iop_time time = iop_is_heartbeat(&input) ? input.progress->time : iop_arrival_of(message);
    if (time >= heartbeat->latest.time)
        heartbeat->latest = (struct iop_progress){ .state = input.progress->state,
                                                   .time = time,
                                                   .interval = input.progress->interval };
    return true;
}

/* Returns how many of the messages tell of a live reporter, or -1. */
static int read_range(struct iop_heartbeat *heartbeat, int32_t partition, int64_t from,
                      int64_t end) {
    struct iop_kafka *reader = heartbeat->reader;
    struct iop_input_decoder decoder = iop_decoder_for(iop_names_create());
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, reader->topic[IOP_TOPIC_INPUT], partition)->offset =
        from;
    rd_kafka_assign(reader->handle, list);
    int live = 0;
    for (int64_t next = from; next < end && live >= 0;) {
        rd_kafka_message_t *message =
            rd_kafka_consumer_poll(reader->handle, iop_milliseconds(PATIENCE));
        if (!message || (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)) {
            live = -1;
        } else {
            live += !message->err && consider(heartbeat, &decoder, message);
            next = message->err ? end : message->offset + 1;
        }
        if (message)
            rd_kafka_message_destroy(message);
    }
    rd_kafka_assign(reader->handle, NULL);
    rd_kafka_topic_partition_list_destroy(list);
    msgpack_zone_free(decoder.zone);
    iop_names_destroy(decoder.names);
    return live;
}

bool iop_heartbeat_read(struct iop_heartbeat *heartbeat, const struct iop_config *config) {
    static const struct iop_property properties[] = { { "fetch.wait.max.ms", "1" }, { 0 } };
    static const struct iop_kafka_role role = { .type = RD_KAFKA_CONSUMER,
                                                .group = "restore",
                                                .properties = properties };
    struct iop_error ignored; /* the processors tell of a broker that is away */
    int32_t count = 0;
    heartbeat->reader =
        heartbeat->reader ? heartbeat->reader : iop_kafka_open(config, &role, &ignored);
    if (!heartbeat->reader ||
        iop_kafka_partitions(heartbeat->reader, IOP_TOPIC_INPUT, PATIENCE, &count, &ignored) != 0)
        return false;
    bool knows = true;
    IOP_EXTEND(heartbeat->ends, (size_t)count);
    for (int32_t i = 0; i < count; i++) {
        int64_t first = 0, end = 0, *seen = &heartbeat->ends.item[i];
        if (iop_kafka_extent(heartbeat->reader, IOP_TOPIC_INPUT, i, &first, &end, &ignored) != 0)
            return false;
        int64_t unread = *seen > end ? first : IOP_MAX(first, *seen);
        int64_t from = IOP_MAX(unread, end - MESSAGES_READ);
        int live = from < end ? read_range(heartbeat, i, from, end) : 0;
        if (live < 0)
            return false;
        knows &= live > 0 || from == unread; /* a replay can bury the live messages */
        *seen = end;
    }
    return knows;
}

void iop_heartbeat_send(const struct iop_heartbeat *heartbeat, struct iop_sender *sender,
                        int32_t partition, int64_t next) {
    if (heartbeat->latest.time == 0 || (size_t)partition >= heartbeat->ends.count ||
        heartbeat->ends.item[partition] > next)
        return;
    struct iop_names *names = iop_names_create();
    struct iop_buffer bytes = { 0 };
    struct iop_batch batch = { 0 };
    iop_batch_add(&batch, &(struct iop_record){ IOP_PROGRESS, .progress = &heartbeat->latest });
    iop_batch_encode(&batch, &(struct iop_envelope){ .reporter = iop_intern_text(names, reporter) },
                     &bytes);
    iop_batch_free(&batch);
    iop_sender_send(sender, &(struct iop_outgoing){ IOP_TOPIC_INPUT, partition, NULL, bytes.data,
                                                    bytes.size, NULL });
    iop_buffer_free(&bytes);
    iop_names_destroy(names);
}

void iop_heartbeat_free(struct iop_heartbeat *heartbeat) {
    iop_kafka_close(heartbeat->reader);
    free(heartbeat->ends.item);
}
