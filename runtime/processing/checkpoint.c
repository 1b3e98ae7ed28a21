#include "runtime/processing/checkpoint.h"

#include "runtime/base/calendar.h"
#include "runtime/base/map.h"
#include "runtime/base/scan.h"
#include "runtime/system/checksum.h"
#include "runtime/system/disk.h"
#include "runtime/system/watchdog.h"
#include "schemas/formats/msgpack_tree.h"

#include <inttypes.h>

/* Keys are "partition/offset/writer/index", and the manifest has "manifest" for its index. */

struct manifest {
    int64_t offset;
    uint32_t partitions, chunks, checksum;
};

static void persist_manifest(struct manifest *manifest, struct iop_state *state) {
    iop_state_i64(state, &manifest->offset);
    iop_state_u32(state, &manifest->partitions);
    iop_state_u32(state, &manifest->chunks);
    iop_state_u32(state, &manifest->checksum);
}

static void put(struct iop_sender *sender, int32_t partition, const char *key, const void *data,
                size_t size) {
    iop_sender_send(sender,
                    &(struct iop_outgoing){ IOP_TOPIC_STATE, partition, key, data, size, NULL });
}

struct checkpoint_writer {
    struct iop_sender *sender;
    int32_t partition;
    struct iop_checkpoint_keys *keys;
    char *stem;
    struct manifest manifest;
    struct iop_buffer unsent;
    size_t sent;
};

static void send_chunks(struct checkpoint_writer *writer, size_t least) {
    struct iop_buffer *unsent = &writer->unsent;
    struct manifest *manifest = &writer->manifest;
    size_t done = 0;
    for (size_t size = 0; unsent->size - done >= least; done += size) {
        char *key = *IOP_PUSH(*writer->keys) =
            iop_format("%s/%u", writer->stem, manifest->chunks++);
        size = IOP_MIN(IOP_MESSAGE_LIMIT, unsent->size - done);
        manifest->checksum = iop_checksum_more(manifest->checksum, unsent->data + done, size);
        put(writer->sender, writer->partition, key, unsent->data + done, size);
    }
    unsent->size -= done;
    writer->sent += done;
    if (done > 0)
        memmove(unsent->data, unsent->data + done, unsent->size);
}

static void send_whole_chunks(void *writer) {
    send_chunks(writer, IOP_MESSAGE_LIMIT);
}

/* Chunks go out as they fill, so that the state is never in memory twice. */
int iop_checkpoint_store(struct iop_sender *sender, int32_t partition, struct iop_partition *saved,
                         struct iop_checkpoint_keys *keys, size_t *size, struct iop_error *err) {
    size_t older = keys->count;
    int64_t offset = iop_partition_offset(saved);
    char *stem = iop_format("%d/%" PRId64 "/%016" PRIx64, partition, offset, iop_random_id());
    struct checkpoint_writer writer = {
        sender, partition, keys, stem,
        .manifest = { offset, (uint32_t)sender->topics.partitions[IOP_TOPIC_INPUT], 0, 0 }
    };
    iop_partition_save(saved, &(struct iop_state){ .out = &writer.unsent,
                                                   .spill = send_whole_chunks,
                                                   .context = &writer });
    send_chunks(&writer, 1);
    iop_buffer_free(&writer.unsent);
    *size = writer.sent;

    struct iop_buffer bytes = { 0 };
    struct iop_state saver = iop_state_saver(&bytes);
    persist_manifest(&writer.manifest, &saver);
    char *key = *IOP_PUSH(*keys) = iop_format("%s/manifest", stem);
    put(sender, partition, key, bytes.data, bytes.size);
    iop_buffer_free(&bytes);
    free(stem);

    if (iop_sender_flush(sender, sender->kafka->settings.timeout, err) != 0)
        return -1;
    for (size_t i = 0; i < older; i++) {
        put(sender, partition, keys->item[i], NULL, 0);
        free(keys->item[i]);
    }
    keys->count -= older;
    memmove(keys->item, keys->item + older, keys->count * sizeof *keys->item);
    return 0;
}

void iop_checkpoint_keys_free(struct iop_checkpoint_keys *keys) {
    IOP_EACH (key, *keys)
        free(*key);
    free(keys->item);
    *keys = (struct iop_checkpoint_keys){ 0 };
}

/* The topic's contents, as compaction would leave them. */
struct contents {
    char *prefix;                    /* of this partition's keys */
    struct iop_checkpoint_keys keys; /* deleted ones too */
    struct iop_map values;           /* of struct iop_buffer */
};

static struct iop_buffer *value_of(const struct contents *contents, const char *key) {
    return iop_map_get(&contents->values, key, strlen(key));
}

static void forget(struct contents *contents, const char *key) {
    struct iop_buffer *value = value_of(contents, key);
    if (value)
        iop_buffer_free(value);
    free(value);
    iop_map_remove(&contents->values, key, strlen(key));
}

static void note(void *context, const rd_kafka_message_t *message) {
    struct contents *contents = context;
    iop_watchdog_feed();
    char *key = iop_format("%.*s", (int)message->key_len, message->key ? (char *)message->key : "");
    forget(contents, key);
    if (!message->payload || !iop_starts_with(key, contents->prefix)) {
        free(key);
        return;
    }
    struct iop_buffer *value = iop_alloc(sizeof *value);
    iop_buffer_add(value, message->payload, message->len);
    iop_map_put(&contents->values, key, strlen(key), value);
    *IOP_PUSH(contents->keys) = key;
}

/* Replaces *best if the key is the manifest of a higher checkpoint that is whole. */
static void consider(const struct contents *contents, const char *key,
                     struct iop_checkpoint *best) {
    const struct iop_buffer *bytes = value_of(contents, key);
    const char *last = strrchr(key, '/');
    if (!bytes || strcmp(last, "/manifest") != 0)
        return;
    struct manifest manifest = { 0 };
    struct iop_state loader = iop_state_loader(bytes->data, bytes->size, NULL);
    persist_manifest(&manifest, &loader);
    bool whole = iop_state_finish(&loader) && manifest.offset >= best->offset;
    struct iop_checkpoint candidate = { manifest.offset, (int32_t)manifest.partitions, { 0 } };
    for (uint32_t i = 0; i < manifest.chunks && whole; i++) {
        char *chunk_key = iop_format("%.*s/%u", (int)(last - key), key, i);
        const struct iop_buffer *chunk = value_of(contents, chunk_key);
        whole = chunk != NULL;
        if (whole)
            iop_buffer_add(&candidate.state, chunk->data, chunk->size);
        free(chunk_key);
    }
    whole = whole && iop_checksum(candidate.state.data, candidate.state.size) == manifest.checksum;
    iop_buffer_free(whole ? &best->state : &candidate.state);
    if (whole)
        *best = candidate;
}

int iop_checkpoint_load(struct iop_topic_reader *reader, int32_t partition,
                        int32_t state_partitions, struct iop_checkpoint *found,
                        struct iop_checkpoint_keys *keys, struct iop_error *err) {
    struct contents contents = { .prefix = iop_format("%d/", partition) };
    struct iop_offset_range range = { IOP_TOPIC_STATE, .partition = partition % state_partitions };
    iop_watchdog_feed();
    int rc = iop_kafka_extent(iop_topic_reader_kafka(reader), range.topic, range.partition,
                              &range.first, &range.end, err);
    if (rc == 0 && range.end > range.first) {
        range.end = INT64_MAX; /* what is deleted meanwhile has a successor further on */
        rc = iop_topic_reader_read(reader, range, 0, note, &contents, err);
    }
    IOP_EACH (key, contents.keys)
        consider(&contents, *key, found);
    IOP_EACH (key, contents.keys) {
        if (value_of(&contents, *key))
            *IOP_PUSH(*keys) = iop_strdup(*key);
        forget(&contents, *key);
    }
    iop_checkpoint_keys_free(&contents.keys);
    iop_map_free(&contents.values);
    free(contents.prefix);
    return rc;
}
