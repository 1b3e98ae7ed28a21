#include "runtime/publish/trace_publisher.h"

#include "runtime/kafka/sender.h"
#include "runtime/publish/input_batcher.h"
#include "runtime/system/disk.h"

struct message {
    const char *job;
    uint64_t offset;
    size_t size;
};

struct iop_trace_publisher {
    struct iop_names *names;
    struct iop_batcher batcher;
    const char *job; /* of the message that is being filled */
    uint64_t sequence;
    struct iop_scratch scratch;
    IOP_VECTOR(struct message) messages;
    struct iop_error failure;
};

static void keep(void *context, const struct iop_name *fs, const struct iop_buffer *message) {
    struct iop_trace_publisher *publisher = context;
    (void)fs;
    if (*publisher->failure.text)
        return;
    *IOP_PUSH(publisher->messages) =
        (struct message){ publisher->job, iop_scratch_size(&publisher->scratch), message->size };
    iop_buffer_add(&publisher->scratch.tail, message->data, message->size);
    iop_scratch_settle(&publisher->scratch, &publisher->failure);
}

struct iop_trace_publisher *iop_trace_publisher_create(const char *stream) {
    struct iop_trace_publisher *publisher = iop_alloc(sizeof *publisher);
    publisher->names = iop_names_create();
    publisher->batcher = (struct iop_batcher){
        .send = keep,
        .context = publisher,
        .envelope = { .stream = stream, .reporter = iop_intern_text(publisher->names, "replay") },
        .sequence = &publisher->sequence,
    };
    return publisher;
}

void iop_trace_publisher_destroy(struct iop_trace_publisher *publisher) {
    if (!publisher)
        return;
    iop_batcher_free(&publisher->batcher);
    iop_scratch_free(&publisher->scratch);
    iop_names_destroy(publisher->names);
    free(publisher->messages.item);
    free(publisher);
}

void iop_trace_publisher_add(struct iop_trace_publisher *publisher,
                             const struct iop_record *access) {
    const char *job = access->access->job ? access->access->job : IOP_UNNAMED_TRACE;
    if (iop_compare_text(job, publisher->job) != 0) {
        iop_batcher_flush(&publisher->batcher);
        publisher->job = iop_intern_text(publisher->names, job)->text;
    }
    iop_batcher_add(&publisher->batcher, access);
}

static int send_kept(struct iop_trace_publisher *publisher, struct iop_sender *sender,
                     const struct message *message, int32_t partition, struct iop_error *err) {
    char *bytes = iop_alloc(message->size);
    int rc = iop_scratch_read(&publisher->scratch, bytes, message->size, message->offset, err);
    if (rc == 0)
        iop_sender_send(sender, &(struct iop_outgoing){ IOP_TOPIC_TRACES, partition, message->job,
                                                        bytes, message->size, NULL });
    free(bytes);
    return rc;
}

/* The last message is the stream's end, which each partition that had any of it needs. */
static int send_all(struct iop_trace_publisher *publisher, struct iop_sender *sender,
                    struct iop_error *err) {
    int32_t partitions = sender->topics.partitions[IOP_TOPIC_TRACES];
    const char **jobs = iop_alloc((size_t)partitions * sizeof *jobs);
    struct message end = publisher->messages.item[--publisher->messages.count];
    int rc = 0;
    IOP_EACH (message, publisher->messages) {
        int32_t partition = iop_partition_of(message->job, partitions);
        jobs[partition] = message->job;
        rc = rc ? rc : send_kept(publisher, sender, message, partition, err);
    }
    for (int32_t i = 0; i < partitions && rc == 0; i++) {
        end.job = jobs[i];
        if (end.job)
            rc = send_kept(publisher, sender, &end, i, err);
    }
    free(jobs);
    return rc ? rc : iop_sender_flush(sender, 2 * IOP_MINUTE, err);
}

int iop_trace_publisher_send(struct iop_trace_publisher *publisher, const struct iop_config *config,
                             struct iop_error *err) {
    static const struct iop_property properties[] = { { "message.timeout.ms", "60000" }, { 0 } };
    struct iop_sender sender;
    iop_batcher_flush(&publisher->batcher);
    iop_batcher_add(&publisher->batcher, &(struct iop_record){ .type = IOP_END });
    if (*publisher->failure.text)
        return iop_fail(err, "%s", publisher->failure.text);
    int rc = iop_sender_open(&sender, config, properties, err);
    rc = rc ? rc : iop_topics_ensure_optional(sender.kafka, &sender.topics, IOP_TOPIC_TRACES, err);
    rc = rc ? rc : send_all(publisher, &sender, err);
    iop_sender_close(&sender);
    return rc;
}
