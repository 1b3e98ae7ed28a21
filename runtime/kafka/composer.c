#include "runtime/kafka/composer.h"

#include "runtime/util/memory.h"

/* With the longest names, these still fit in half a message. */
enum { NODES_PER_JOB_RECORD = 900 };

void iop_composer_flush(struct iop_composer *composer) {
    if (iop_batch_size(&composer->batch) == 0 && !composer->batch.ends_stream)
        return;
    composer->envelope.sequence = ++*composer->sequence;
    composer->message.size = 0;
    iop_batch_encode(&composer->batch, &composer->envelope, &composer->message);
    composer->send(composer->context, composer->envelope.fs, &composer->message);
}

static void add(struct iop_composer *composer, const struct iop_record *record) {
    iop_batch_add(&composer->batch, record);
    if (record->type == IOP_PROGRESS || record->type == IOP_END ||
        iop_batch_size(&composer->batch) > IOP_MESSAGE_LIMIT / 2)
        iop_composer_flush(composer);
}

/* The records of one run add up their nodes, so a wide job can go in pieces. */
void iop_composer_add(struct iop_composer *composer, const struct iop_record *record) {
    if (record->type != IOP_JOB || record->job->nodes.count == 0) {
        add(composer, record);
        return;
    }
    const struct iop_name *const *nodes = record->job->nodes.items;
    struct iop_job piece = *record->job;
    for (size_t done = 0; done < record->job->nodes.count; done += piece.nodes.count) {
        piece.nodes = (struct iop_list){ nodes + done, IOP_MIN(NODES_PER_JOB_RECORD,
                                                               record->job->nodes.count - done) };
        add(composer, &(struct iop_record){ .type = IOP_JOB, .job = &piece });
    }
}

void iop_composer_free(struct iop_composer *composer) {
    iop_batch_free(&composer->batch);
    iop_buffer_free(&composer->message);
}
