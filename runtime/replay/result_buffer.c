#include "runtime/replay/result_buffer.h"

#include "runtime/base/map.h"
#include "schemas/fields/field.h"
#include "schemas/formats/record_copy.h"

enum { INDEX_MEMORY = 512 << 10 };

struct result_entry {
    uint64_t offset;
    uint32_t size;
    /* The result's identity. */
    enum iop_record_type type;
    iop_time time;
    uint64_t job, place;
};

static int compare_identities(const void *first, const void *second) {
    const struct result_entry *a = first, *b = second;
    if (a->type != b->type)
        return IOP_COMPARE(a->type, b->type);
    if (a->time != b->time)
        return IOP_COMPARE(a->time, b->time);
    return a->job != b->job ? IOP_COMPARE(a->job, b->job) : IOP_COMPARE(a->place, b->place);
}

static uint64_t hash_of(const char *a, const char *b) {
    return 3 * iop_hash(a, a ? strlen(a) : 0) + iop_hash(b, b ? strlen(b) : 0);
}

/* An alert that fires and resolves at one time does so in that order. */
static uint64_t place_of(const struct iop_record *record, const struct iop_identity *identity) {
    if (record->type == IOP_ALERT)
        return strcmp(record->alert->state, "firing") != 0;
    return hash_of(identity->fs, identity->side);
}

enum { LINE = 8 }; /* words */

static bool is_zero(const uint64_t word[LINE]) {
    uint64_t any = 0;
    for (size_t i = 0; i < LINE; i++)
        any |= word[i];
    return any == 0;
}

/* Most of a flat result is zeros, so each 64 words become a mask and those that are not. The
 * result is filled up with zeros to make that come out even. */
static void squeeze(struct iop_buffer *out, struct iop_buffer *flat) {
    memset(iop_buffer_room(flat, sizeof(uint64_t[64])), 0, sizeof(uint64_t[64]));
    const uint64_t *word = (const void *)flat->data, *end = word + flat->size / 8;
    for (; word < end; word += 64) {
        uint64_t *mask = (void *)iop_buffer_room(out, 65 * sizeof *mask), *next = mask + 1,
                 bits = 0;
        for (size_t line = 0; line < 64; line += LINE) {
            if (is_zero(word + line))
                continue;
            for (size_t i = line; i < line + LINE; i++) {
                uint64_t value = *next = word[i];
                bits |= (uint64_t)(value != 0) << i;
                next += value != 0;
            }
        }
        *mask = bits;
        iop_buffer_use(out, (char *)next);
    }
}

static void *unsqueeze(struct iop_buffer *flat, const char *bytes, size_t size) {
    const uint64_t *word = (const void *)bytes, *end = word + size / 8;
    for (flat->size = 0; word < end; flat->size += 64 * sizeof *word) {
        uint64_t *all = memset(iop_buffer_room(flat, 64 * sizeof *all), 0, 64 * sizeof *all);
        uint64_t mask = *word++;
        IOP_EACH_BIT (i, mask)
            all[i] = *word++;
    }
    return flat->data;
}

static void keep(void *context, const struct iop_record *record) {
    struct iop_result_buffer *kept = context;
    struct iop_identity identity = iop_identity_of(record);
    if (*kept->failure.text)
        return;
    uint64_t offset = iop_scratch_size(&kept->scratch);
    kept->flat.size = 0;
    iop_record_copy_write(&kept->flat, record, kept->detail);
    squeeze(&kept->scratch.tail, &kept->flat);
    struct result_entry entry = { .offset = offset,
                                  .size = (uint32_t)(iop_scratch_size(&kept->scratch) - offset),
                                  .type = record->type,
                                  .time = identity.time,
                                  .job = hash_of(identity.cluster, identity.job),
                                  .place = place_of(record, &identity) };
    iop_external_sort_add(&kept->index, &entry, sizeof entry);
    if (iop_external_sort_check(&kept->index, &kept->failure) == 0)
        iop_scratch_settle(&kept->scratch, &kept->failure);
}

struct iop_output iop_result_buffer_input(struct iop_result_buffer *kept) {
    kept->index.compare = compare_identities;
    kept->index.memory = INDEX_MEMORY;
    return (struct iop_output){ keep, kept };
}

void iop_result_buffer_mark(struct iop_result_buffer *kept) {
    kept->mark = iop_scratch_size(&kept->scratch) + 1;
}

static int give(struct iop_result_buffer *kept, const struct result_entry *entry,
                struct iop_buffer *bytes, const struct iop_output *out, struct iop_error *err) {
    struct iop_record record;
    if (iop_scratch_read(&kept->scratch, iop_buffer_room(bytes, entry->size), entry->size,
                         entry->offset, err) != 0)
        return -1;
    iop_record_copy_read(unsqueeze(&kept->flat, bytes->data, entry->size), &record);
    kept->is_provisional = kept->mark && entry->offset + 1 >= kept->mark;
    out->take(out->context, &record);
    return 0;
}

int iop_result_buffer_read(struct iop_result_buffer *kept, const struct iop_output *out,
                           struct iop_error *err) {
    struct iop_external_sort_reader reader;
    struct iop_buffer bytes = { 0 };
    int rc = 0;
    iop_external_sort_open(&reader, &kept->index);
    for (const struct result_entry *next = iop_external_sort_next(&reader); next && rc == 0;) {
        struct result_entry entry = *next;
        next = iop_external_sort_next(&reader);
        if (!next || compare_identities(&entry, next) != 0)
            rc = give(kept, &entry, &bytes, out, err);
    }
    iop_external_sort_close(&reader);
    iop_buffer_free(&bytes);
    return rc ? rc : iop_external_sort_check(&kept->index, err);
}

void iop_result_buffer_free(struct iop_result_buffer *kept) {
    iop_scratch_free(&kept->scratch);
    iop_buffer_free(&kept->flat);
    iop_external_sort_free(&kept->index);
    *kept = (struct iop_result_buffer){ .detail = kept->detail };
}
