#include "runtime/publish/replay_publisher.h"

#include "runtime/kafka/sender.h"
#include "runtime/plugin/fs_side.h"
#include "runtime/publish/input_batcher.h"

struct published_fs_side {
    struct iop_fs_side key;
    struct iop_batcher batcher;
};

struct iop_replay_publisher {
    struct iop_sender sender;
    struct iop_error *failure;
    struct iop_names *names;
    struct iop_batcher feed, probes;
    struct iop_fs_sides fs_sides;
    IOP_VECTOR(bool) uses_partition;
    uint64_t sequence, samples;
};

static int32_t partition_of(const struct iop_replay_publisher *publisher, const char *fs) {
    return iop_partition_of(fs, publisher->sender.topics.partitions[IOP_TOPIC_INPUT]);
}

static void send_message(void *context, const struct iop_name *fs,
                         const struct iop_buffer *message) {
    struct iop_replay_publisher *publisher = context;
    struct iop_outgoing out = { IOP_TOPIC_INPUT, 0,   fs ? fs->text : NULL, message->data,
                                message->size,   NULL };
    for (; (size_t)out.partition < publisher->uses_partition.count; out.partition++)
        if (fs ? out.partition == partition_of(publisher, fs->text)
               : publisher->uses_partition.item[out.partition])
            iop_sender_send(&publisher->sender, &out);
    if (*publisher->sender.failure.text)
        *publisher->failure = publisher->sender.failure;
}

struct iop_replay_publisher *iop_replay_publisher_create(const struct iop_config *config,
                                                         const char *stream,
                                                         struct iop_error *failure,
                                                         struct iop_error *err) {
    /* Someone is waiting for this command, so it gives up where an agent would not. */
    static const struct iop_property properties[] = { { "message.timeout.ms", "60000" }, { 0 } };
    struct iop_replay_publisher *publisher = iop_alloc(sizeof *publisher);
    publisher->failure = failure;
    publisher->names = iop_names_create();
    publisher->feed = (struct iop_batcher){
        .send = send_message,
        .context = publisher,
        .envelope = { .stream = stream, .reporter = iop_intern_text(publisher->names, "replay") },
        .sequence = &publisher->sequence,
    };
    publisher->probes = publisher->feed;
    if (iop_sender_open(&publisher->sender, config, properties, err) == 0)
        return publisher;
    iop_replay_publisher_destroy(publisher);
    return NULL;
}

static void release_fs_side(void *fs_side) {
    iop_batcher_free(&((struct published_fs_side *)fs_side)->batcher);
}

void iop_replay_publisher_destroy(struct iop_replay_publisher *publisher) {
    if (!publisher)
        return;
    iop_sender_close(&publisher->sender);
    iop_batcher_free(&publisher->feed);
    iop_batcher_free(&publisher->probes);
    iop_fs_sides_free(&publisher->fs_sides, release_fs_side);
    iop_names_destroy(publisher->names);
    free(publisher->uses_partition.item);
    free(publisher);
}

static struct iop_batcher *batcher_of(struct iop_replay_publisher *publisher,
                                      const struct iop_name *fs, enum iop_side side) {
    if (!fs)
        return &publisher->feed;
    struct published_fs_side *fs_side =
        iop_fs_sides_get(&publisher->fs_sides, fs, side, sizeof *fs_side);
    if (!fs_side->batcher.send) {
        fs_side->batcher = (struct iop_batcher){ .send = send_message,
                                                 .context = publisher,
                                                 .envelope = publisher->feed.envelope,
                                                 .sequence = &publisher->sequence };
        fs_side->batcher.envelope.fs = fs;
        fs_side->batcher.envelope.side = side;
    }
    return &fs_side->batcher;
}

void iop_replay_publisher_expect(struct iop_replay_publisher *publisher, const char *fs) {
    size_t partition = (size_t)partition_of(publisher, fs);
    IOP_AT(publisher->uses_partition, partition) = true;
}

/* At once, so that it stays ahead of the samples that it is to be compared with. */
static void send_probe(struct iop_replay_publisher *publisher, const struct iop_record *record) {
    publisher->probes.envelope.fs = iop_intern_text(publisher->names, record->probe->fs);
    iop_batcher_add(&publisher->probes, record);
    iop_batcher_flush(&publisher->probes);
}

/* Gauges bring no progress that would send them, and must not fall behind the others' time. */
static void send_gauges(struct iop_replay_publisher *publisher) {
    IOP_EACH (item, publisher->fs_sides) {
        struct published_fs_side *fs_side = *item;
        if (fs_side->batcher.batch.gauge_count > 0)
            iop_batcher_flush(&fs_side->batcher);
    }
}

static void take(void *context, const struct iop_record *record) {
    struct iop_replay_publisher *publisher = context;
    if (record->type == IOP_PROBE || record->type == IOP_PROGRESS)
        send_gauges(publisher);
    if (record->type == IOP_SAMPLE) {
        publisher->samples++;
        iop_batcher_add(batcher_of(publisher, record->sample->fs, record->sample->side), record);
    } else if (record->type == IOP_GAUGE) {
        iop_batcher_add(batcher_of(publisher, record->gauge->fs, IOP_SERVER), record);
    } else if (record->type == IOP_PROBE) {
        send_probe(publisher, record);
    } else if (record->type == IOP_PROGRESS) {
        iop_batcher_add(batcher_of(publisher, record->progress->fs, record->progress->side),
                        record);
    } else if (record->type == IOP_JOB) {
        iop_batcher_add(&publisher->feed, record);
    } else {
        IOP_EACH (fs_side, publisher->fs_sides)
            iop_batcher_flush(&((struct published_fs_side *)*fs_side)->batcher);
        iop_batcher_add(&publisher->feed, record);
        iop_sender_flush(&publisher->sender, 2 * IOP_MINUTE, publisher->failure);
    }
}

struct iop_output iop_replay_publisher_input(struct iop_replay_publisher *publisher) {
    return (struct iop_output){ take, publisher };
}

uint64_t iop_replay_publisher_samples(const struct iop_replay_publisher *publisher) {
    return publisher->samples;
}
