/* A record batch is the record's type and then the record, all in words of eight bytes. Samples and
 * their attributions are most of them, and are packed by hand. The rest are flattened. */
#include "runtime/host/record_batch.h"

#include "schemas/formats/record_copy.h"

enum { WORD = sizeof(uint64_t), SAMPLE_HEAD = offsetof(struct iop_sample, counters) };

static uint64_t *put(uint64_t *word, const void *bytes, size_t size) {
    memcpy(word, bytes, size);
    return word + (size + WORD - 1) / WORD;
}

static uint64_t *get(uint64_t *word, void *bytes, size_t size) {
    memcpy(bytes, word, size);
    return word + (size + WORD - 1) / WORD;
}

/* The struct that points to a text is copied first, and so tells whether one follows. */
static size_t size_of_text(const char *text) {
    return text ? strlen(text) + WORD : 0;
}

static uint64_t *put_text(uint64_t *word, const char *text) {
    return text ? put(word, text, strlen(text) + 1) : word;
}

static uint64_t *get_text(uint64_t *word, const char **text) {
    if (!*text)
        return word;
    *text = (const char *)word;
    return word + strlen(*text) / WORD + 1;
}

static uint64_t *put_counters(uint64_t *word, const struct iop_counters *counters) {
    *word = counters->present;
    return iop_counters_store(counters, word + 1);
}

static uint64_t *get_counters(uint64_t *word, struct iop_counters *counters) {
    return (uint64_t *)iop_counters_load(counters, *word, word + 1);
}

static uint64_t *put_sample(uint64_t *word, const struct iop_sample *sample) {
    word = put_text(put(word, sample, SAMPLE_HEAD), sample->job);
    return put_counters(put_counters(word, &sample->counters), &sample->sizes);
}

static uint64_t *get_sample(uint64_t *word, struct iop_sample *sample) {
    word = get_text(get(word, sample, SAMPLE_HEAD), &sample->job);
    return get_counters(get_counters(word, &sample->counters), &sample->sizes);
}

static size_t size_of_attribution(const struct iop_attribution *it) {
    const struct iop_origin *origin = &it->origin;
    return sizeof *it + sizeof *it->sample + size_of_text(it->sample->job) +
           size_of_text(origin->job) + size_of_text(origin->user) + size_of_text(origin->host) +
           size_of_text(origin->program) +
           (it->share_count + 1) * (sizeof *it->shares + sizeof(struct iop_counters));
}

/* A part that is the whole sample is not copied again. */
static uint64_t *put_part(uint64_t *word, const struct iop_counters *part,
                          const struct iop_sample *sample) {
    return part && part != &sample->counters ? put_counters(word, part) : word;
}

static uint64_t *put_attribution(uint64_t *word, const struct iop_attribution *it) {
    const struct iop_origin *origin = &it->origin;
    word = put_sample(put(word, it, sizeof *it), it->sample);
    word = put_text(put_text(word, origin->job), origin->user);
    word = put_text(put_text(word, origin->host), origin->program);
    for (size_t i = 0; i < it->share_count; i++)
        word = put(word, &it->shares[i], sizeof *it->shares);
    for (size_t i = 0; i < it->share_count; i++)
        word = put_part(word, it->shares[i].counters, it->sample);
    return put_part(word, it->unattributed, it->sample);
}

/* *part and the attribution's sample still have the addresses that the giver had. */
static uint64_t *get_part(uint64_t *word, const struct iop_counters **part,
                          struct iop_unpacking *room, size_t index) {
    if (!*part)
        return word;
    bool is_whole = (uintptr_t)*part == (uintptr_t)room->attribution.sample + SAMPLE_HEAD;
    *part = is_whole ? &room->sample.counters : &room->parts.item[index];
    return is_whole ? word : get_counters(word, &room->parts.item[index]);
}

static uint64_t *get_attribution(uint64_t *word, struct iop_unpacking *room) {
    struct iop_attribution *it = &room->attribution;
    struct iop_origin *origin = &it->origin;
    word = get_sample(get(word, it, sizeof *it), &room->sample);
    word = get_text(get_text(word, &origin->job), &origin->user);
    word = get_text(get_text(word, &origin->host), &origin->program);
    struct iop_share *shares = (void *)word;
    word = (void *)(shares + it->share_count);
    (void)IOP_AT(room->parts, it->share_count);
    for (size_t i = 0; i < it->share_count; i++)
        word = get_part(word, &shares[i].counters, room, i);
    word = get_part(word, &it->unattributed, room, it->share_count);
    it->shares = shares;
    it->sample = &room->sample;
    return word;
}

void iop_record_batch_pack(struct iop_buffer *out, const struct iop_record *record) {
    uint64_t *word = NULL;
    iop_buffer_add(out, &(uint64_t){ record->type }, WORD);
    if (record->type == IOP_SAMPLE) {
        size_t size = sizeof *record->sample + size_of_text(record->sample->job);
        word = put_sample((void *)iop_buffer_room(out, size), record->sample);
    } else if (record->type == IOP_ATTRIBUTION) {
        size_t size = size_of_attribution(record->attribution);
        word = put_attribution((void *)iop_buffer_room(out, size), record->attribution);
    } else {
        iop_record_copy_write(out, record, true);
        return;
    }
    out->size = (size_t)((char *)word - out->data);
}

void iop_record_batch_deliver(struct iop_buffer *record_batch, struct iop_unpacking *room,
                              struct iop_output out) {
    uint64_t *word = (void *)record_batch->data, *end = word + record_batch->size / WORD;
    while (word < end) {
        struct iop_record record = { .type = (enum iop_record_type) * word++ };
        if (record.type == IOP_SAMPLE) {
            word = get_sample(word, &room->sample);
            record.sample = &room->sample;
        } else if (record.type == IOP_ATTRIBUTION) {
            word = get_attribution(word, room);
            record.attribution = &room->attribution;
        } else {
            word = iop_record_copy_read(word, &record);
        }
        out.take(out.context, &record);
    }
}
