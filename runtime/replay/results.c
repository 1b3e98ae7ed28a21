#include "runtime/replay/results.h"

#include "runtime/util/map.h"
#include "schemas/flat.h"
#include "schemas/shape.h"

/* The first four are the result's identity. */
struct iop_kept_result {
    enum iop_record_type type;
    iop_time time;
    uint64_t job, place;
    uint64_t offset;
    uint32_t size;
};

static uint64_t hash_of(const char *a, const char *b) {
    return 3 * iop_hash(a, a ? strlen(a) : 0) + iop_hash(b, b ? strlen(b) : 0);
}

/* An alert that fires and resolves at one time does so in that order. */
static uint64_t place_of(const struct iop_record *record, const struct iop_identity *identity) {
    if (record->type == IOP_ALERT)
        return strcmp(record->alert->state, "firing") != 0;
    return hash_of(identity->fs, identity->side);
}

/* Most of a flat result is zeros, so each 64 words become a mask and those that are not. */
static void squeeze(struct iop_buffer *out, const struct iop_buffer *flat) {
    const uint64_t *word = (const void *)flat->data, *end = word + flat->size / 8;
    while (word < end) {
        uint64_t *mask = (void *)iop_buffer_room(out, 65 * sizeof *mask), *next = mask + 1,
                 bits = 0;
        for (size_t i = 0; i < 64 && word < end; i++, word++) {
            *next = *word;
            bits |= (uint64_t)(*word != 0) << i;
            next += *word != 0;
        }
        *mask = bits;
        out->size = (size_t)((char *)next - out->data);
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
    struct iop_kept_results *kept = context;
    struct iop_identity identity = iop_identity_of(record);
    if (*kept->failure.text)
        return;
    uint64_t offset = iop_scratch_size(&kept->scratch);
    kept->flat.size = 0;
    iop_flatten(&kept->flat, record, kept->detail);
    squeeze(&kept->scratch.tail, &kept->flat);
    *IOP_PUSH(kept->index) =
        (struct iop_kept_result){ .type = record->type,
                                  .time = identity.time,
                                  .job = hash_of(identity.cluster, identity.job),
                                  .place = place_of(record, &identity),
                                  .offset = offset,
                                  .size = (uint32_t)(iop_scratch_size(&kept->scratch) - offset) };
    iop_scratch_settle(&kept->scratch, &kept->failure);
}

struct iop_output iop_kept_results_input(struct iop_kept_results *kept) {
    return (struct iop_output){ keep, kept };
}

static int compare_identities(const struct iop_kept_result *a, const struct iop_kept_result *b) {
    if (a->type != b->type)
        return IOP_COMPARE(a->type, b->type);
    if (a->time != b->time)
        return IOP_COMPARE(a->time, b->time);
    return a->job != b->job ? IOP_COMPARE(a->job, b->job) : IOP_COMPARE(a->place, b->place);
}

static int compare_results(const void *a, const void *b) {
    const struct iop_kept_result *x = a, *y = b;
    int order = compare_identities(x, y);
    return order ? order : IOP_COMPARE(x->offset, y->offset);
}

int iop_kept_results_read(struct iop_kept_results *kept, const struct iop_output *out,
                          struct iop_error *err) {
    struct iop_buffer bytes = { 0 };
    int rc = 0;
    IOP_SORT(kept->index, compare_results);
    for (size_t i = 0; i < kept->index.count; i++) {
        const struct iop_kept_result *result = &kept->index.item[i];
        struct iop_record record;
        if (i + 1 < kept->index.count && compare_identities(result, result + 1) == 0)
            continue;
        rc = iop_scratch_read(&kept->scratch, iop_buffer_room(&bytes, result->size), result->size,
                              result->offset, err);
        if (rc != 0)
            break;
        iop_unflatten(unsqueeze(&kept->flat, bytes.data, result->size), &record);
        out->take(out->context, &record);
    }
    iop_buffer_free(&bytes);
    return rc;
}

void iop_kept_results_free(struct iop_kept_results *kept) {
    iop_scratch_free(&kept->scratch);
    iop_buffer_free(&kept->flat);
    free(kept->index.item);
    *kept = (struct iop_kept_results){ .detail = kept->detail };
}
