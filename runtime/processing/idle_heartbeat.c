#include "runtime/processing/idle_heartbeat.h"

#include "runtime/base/calendar.h"
#include "runtime/kafka/topic_reader.h"
#include "runtime/plugin/decoder.h"

/* No agent has this name, since theirs have a slash. It is in stored messages, so it must stay. */
static const char reporter[] = "(lookout)";

enum { MESSAGES_READ = 500 };

/* A read holds up the processors, and must not cost them their place in the group. */
#define PATIENCE (2 * IOP_SECOND)

struct iop_heartbeat {
    const struct iop_config *config;
    struct iop_topic_reader *reader; /* made when it is first needed */
    IOP_VECTOR(int64_t) ends;        /* of the input's partitions, at the last read */
    struct iop_progress latest;      /* its `time` is its arrival */
};

struct iop_heartbeat *iop_heartbeat_create(const struct iop_config *config) {
    struct iop_heartbeat *heartbeat = iop_alloc(sizeof *heartbeat);
    heartbeat->config = config;
    return heartbeat;
}

bool iop_is_heartbeat(const struct iop_input_message *input) {
    return input->progress && !input->envelope.stream &&
           strcmp(input->envelope.reporter->text, reporter) == 0;
}

struct iop_host_notice iop_heartbeat_notice(const struct iop_input_message *note) {
    return (struct iop_host_notice){ IOP_NOTICE_QUIET, note->progress->time,
                                     note->progress->interval,
                                     note->progress->state == IOP_REPORTER_LEAVING };
}

struct heartbeat_scan {
    struct iop_heartbeat *heartbeat;
    struct iop_input_decoder decoder;
    bool has_live; /* a message told of a live reporter, as an earlier heartbeat does too */
};

static void consider(void *context, const rd_kafka_message_t *message) {
    struct heartbeat_scan *scan = context;
    struct iop_input_message input;
    msgpack_zone_clear(scan->decoder.zone);
    if (iop_input_decode(&scan->decoder, message->payload, message->len, &input) ||
        !input.progress || input.envelope.stream)
        return;
    iop_time time = iop_is_heartbeat(&input) ? input.progress->time : iop_arrival_of(message);
    if (time >= scan->heartbeat->latest.time)
        scan->heartbeat->latest = (struct iop_progress){ .state = input.progress->state,
                                                         .time = time,
                                                         .interval = input.progress->interval };
    scan->has_live = true;
}

/* Returns 1 if a message in the range tells of a live reporter, 0 if none does, or -1. */
static int scan_range(struct iop_heartbeat *heartbeat, struct iop_offset_range range,
                      struct iop_error *err) {
    struct heartbeat_scan scan = { heartbeat, .decoder = iop_decoder_for(iop_names_create()) };
    int rc = iop_topic_reader_read(heartbeat->reader, range, PATIENCE, consider, &scan, err);
    msgpack_zone_free(scan.decoder.zone);
    iop_names_destroy(scan.decoder.names);
    return rc ? -1 : scan.has_live;
}

bool iop_heartbeat_read(struct iop_heartbeat *heartbeat) {
    struct iop_error ignored; /* the processors tell of a broker that is away */
    int32_t count = 0;
    if (!heartbeat->reader)
        heartbeat->reader = iop_topic_reader_create(heartbeat->config, IOP_READS_RANGES, &ignored);
    struct iop_kafka *kafka = heartbeat->reader ? iop_topic_reader_kafka(heartbeat->reader) : NULL;
    if (!kafka || iop_kafka_partitions(kafka, IOP_TOPIC_INPUT, PATIENCE, &count, &ignored) != 0)
        return false;
    bool knows = true;
    IOP_EXTEND(heartbeat->ends, (size_t)count);
    for (int32_t i = 0; i < count; i++) {
        int64_t first = 0, end = 0, *seen = &heartbeat->ends.item[i];
        if (iop_kafka_extent(kafka, IOP_TOPIC_INPUT, i, &first, &end, &ignored) != 0)
            return false;
        int64_t unread = *seen > end ? first : IOP_MAX(first, *seen);
        int64_t from = IOP_MAX(unread, end - MESSAGES_READ);
        int live = scan_range(heartbeat, (struct iop_offset_range){ IOP_TOPIC_INPUT, i, from, end },
                              &ignored);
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

void iop_heartbeat_destroy(struct iop_heartbeat *heartbeat) {
    iop_topic_reader_destroy(heartbeat->reader);
    free(heartbeat->ends.item);
    free(heartbeat);
}
