#include "runtime/publish/input_batcher.h"

#include "runtime/base/memory.h"

/* With the longest names, these still fit in half a message. */
enum { NODES_PER_JOB_RECORD = 900 };

void iop_batcher_flush(struct iop_batcher *batcher) {
    if (iop_batch_size(&batcher->batch) == 0 && !batcher->batch.ends_stream)
        return;
    batcher->envelope.sequence = ++*batcher->sequence;
    batcher->message.size = 0;
    iop_batch_encode(&batcher->batch, &batcher->envelope, &batcher->message);
    batcher->send(batcher->context, batcher->envelope.fs, &batcher->message);
}

static void add(struct iop_batcher *batcher, const struct iop_record *record) {
    iop_batch_add(&batcher->batch, record);
    if (record->type == IOP_PROGRESS || record->type == IOP_END ||
        iop_batch_size(&batcher->batch) > IOP_MESSAGE_LIMIT / 2)
        iop_batcher_flush(batcher);
}

/* The records of one run add up their nodes, so a wide job can go in pieces. */
void iop_batcher_add(struct iop_batcher *batcher, const struct iop_record *record) {
    if (record->type != IOP_JOB || record->job->nodes.count == 0) {
        add(batcher, record);
        return;
    }
    const struct iop_name *const *nodes = record->job->nodes.items;
    struct iop_job piece = *record->job;
    for (size_t done = 0; done < record->job->nodes.count; done += piece.nodes.count) {
        piece.nodes = (struct iop_list){ nodes + done, IOP_MIN(NODES_PER_JOB_RECORD,
                                                               record->job->nodes.count - done) };
        add(batcher, &(struct iop_record){ .type = IOP_JOB, .job = &piece });
    }
}

void iop_batcher_free(struct iop_batcher *batcher) {
    iop_batch_free(&batcher->batch);
    iop_buffer_free(&batcher->message);
}
