#include "runtime/publish/partition_change.h"

#include "runtime/plugin/decoder.h"

/* Returns whether this is the reporter's first progress on the file system since the change. */
static bool write_goodbye(struct iop_relocation *relocation, const struct iop_input_message *input,
                          struct iop_buffer *goodbye) {
    char *key = iop_format("%s %d %s", input->envelope.reporter->text, input->envelope.side,
                           input->envelope.fs->text);
    bool is_first = !iop_map_get(&relocation->told, key, strlen(key));
    if (is_first) {
        struct iop_progress leaving = *input->progress;
        struct iop_batch batch = { 0 };
        leaving.state = IOP_REPORTER_LEAVING;
        leaving.reason = NULL;
        iop_batch_add(&batch, &(struct iop_record){ IOP_PROGRESS, .progress = &leaving });
        iop_batch_encode(&batch, &input->envelope, goodbye);
        iop_batch_free(&batch);
        iop_map_put(&relocation->told, key, strlen(key), relocation);
    }
    free(key);
    return is_first;
}

int32_t iop_relocation_check(struct iop_relocation *relocation,
                             const struct iop_spooled_message *spooled_message, int32_t partitions,
                             struct iop_buffer *goodbye) {
    if (partitions != relocation->partitions) {
        /* Only a topic that was made anew has fewer, and it knows nobody. */
        int32_t before = partitions > relocation->partitions ? relocation->partitions : 0;
        iop_relocation_free(relocation);
        *relocation = (struct iop_relocation){ partitions, .before = before };
    }
    if (!spooled_message->key || relocation->before == 0)
        return -1;
    int32_t left = iop_partition_of(spooled_message->key, relocation->before);
    if (left == iop_partition_of(spooled_message->key, partitions))
        return -1;
    struct iop_input_decoder decoder = iop_decoder_for(iop_names_create());
    struct iop_input_message input;
    bool is_due =
        !iop_input_decode(&decoder, spooled_message->bytes, spooled_message->size, &input) &&
        input.progress && input.envelope.fs && write_goodbye(relocation, &input, goodbye);
    msgpack_zone_free(decoder.zone);
    iop_names_destroy(decoder.names);
    return is_due ? left : -1;
}

void iop_relocation_free(struct iop_relocation *relocation) {
    iop_map_free(&relocation->told);
}
