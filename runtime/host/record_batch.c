#include "runtime/host/record_batch.h"

#include "runtime/plugin/run_table.h"
#include "schemas/formats/record_copy.h"

enum {
    WORD = sizeof(uint64_t),
    SAMPLE_HEAD = offsetof(struct iop_sample, counters),
    ATTRIBUTION_HEAD = offsetof(struct iop_attribution, flows),
    /* A type of its own: the whole sample is one run's, beyond doubt, and has no id. */
    USUAL_ATTRIBUTION = IOP_RECORD_TYPES,
};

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

static inline uint64_t *put_counters(uint64_t *word, const struct iop_counters *counters) {
    *word = counters->present;
    return counters->present ? iop_counters_store(counters, word + 1) : word + 1;
}

static inline uint64_t *get_counters(uint64_t *word, struct iop_counters *counters) {
    counters->present = *word;
    return *word ? (uint64_t *)iop_counters_load(counters, *word, word + 1) : word + 1;
}

static inline uint64_t *put_sample(uint64_t *word, const struct iop_sample *sample) {
    word = put_counters(put(word, sample, SAMPLE_HEAD), &sample->counters);
    return put_text(put_counters(word, &sample->sizes), sample->job);
}

static inline uint64_t *get_sample(uint64_t *word, struct iop_sample *sample) {
    word = get_counters(get(word, sample, SAMPLE_HEAD), &sample->counters);
    return get_text(get_counters(word, &sample->sizes), &sample->job);
}

/* Where those that come for every sample are unpacked. */
struct unpacking {
    struct iop_sample sample;
    struct iop_attribution attribution;
    struct iop_share share;
    IOP_VECTOR(struct iop_counters) parts;
};

static bool is_usual(const struct iop_attribution *it) {
    const struct iop_sample *sample = it->sample;
    const struct iop_share *share = it->shares;
    return it->share_count == 1 && share->counters == &sample->counters && !share->doubts &&
           share->begin == sample->t0 && share->end == sample->t1 && !sample->job &&
           !(it->overlong | it->provisional | it->repeated | it->is_slow);
}

static inline uint64_t *get_usual(uint64_t *word, struct unpacking *room) {
    const struct iop_sample *sample = &room->sample;
    uint64_t run = *word;
    word = get_sample(word + 1, &room->sample);
    room->share = (struct iop_share){ (uint32_t)(run >> 32),
                                      (uint32_t)run,
                                      sample->t0,
                                      sample->t1,
                                      .fraction = 1,
                                      .divisor = sample->t1 - sample->t0,
                                      .counters = &sample->counters };
    memset(&room->attribution, 0, ATTRIBUTION_HEAD);
    room->attribution.sample = sample;
    room->attribution.shares = &room->share;
    room->attribution.share_count = 1;
    return word;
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
    word = put_sample(put(word, it, ATTRIBUTION_HEAD), it->sample);
    word = put_text(put_text(word, origin->job), origin->user);
    word = put_text(put_text(word, origin->host), origin->program);
    for (size_t i = 0; i < it->share_count; i++)
        word = put(word, &it->shares[i], sizeof *it->shares);
    for (size_t i = 0; i < it->share_count; i++)
        word = put_part(word, it->shares[i].counters, it->sample);
    return put_part(word, it->unattributed, it->sample);
}

/* *part and the attribution's sample still have the addresses that the giver had. */
static uint64_t *get_part(uint64_t *word, const struct iop_counters **part, struct unpacking *room,
                          size_t index) {
    if (!*part)
        return word;
    bool is_whole = (uintptr_t)*part == (uintptr_t)room->attribution.sample + SAMPLE_HEAD;
    *part = is_whole ? &room->sample.counters : &room->parts.item[index];
    return is_whole ? word : get_counters(word, &room->parts.item[index]);
}

static uint64_t *get_attribution(uint64_t *word, struct unpacking *room) {
    struct iop_attribution *it = &room->attribution;
    struct iop_origin *origin = &it->origin;
    word = get_sample(get(word, it, ATTRIBUTION_HEAD), &room->sample);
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

static size_t size_of_change(const struct iop_run_change *change) {
    size_t size = sizeof *change + sizeof *change->run + change->run->nodes.count * WORD;
    for (size_t i = 0; i < IOP_FACTS_TEXTS; i++)
        size += size_of_text(*iop_facts_text(&change->run->facts, i));
    return size;
}

static uint64_t *put_change(uint64_t *word, const struct iop_run_change *change) {
    const struct iop_run_row *run = change->run;
    word = put(put(word, change, sizeof *change), run, sizeof *run);
    for (size_t i = 0; i < IOP_FACTS_TEXTS; i++)
        word = put_text(word, *iop_facts_text(&run->facts, i));
    return run->nodes.count ? put(word, (const void *)run->nodes.item,
                                  run->nodes.count * sizeof *run->nodes.item)
                            : word;
}

/* In place. */
static uint64_t *get_change(uint64_t *word, const struct iop_run_change **found) {
    struct iop_run_change *change = (void *)word;
    struct iop_run_row *run = (void *)(change + 1);
    word = (void *)(run + 1);
    for (size_t i = 0; i < IOP_FACTS_TEXTS; i++)
        word = get_text(word, iop_facts_text(&run->facts, i));
    run->nodes.item = (void *)word;
    change->run = run;
    *found = change;
    return word + (run->nodes.count * sizeof *run->nodes.item + WORD - 1) / WORD;
}

/* Returns the place after the type, with room for `size` more bytes. */
static inline uint64_t *begin_record(struct iop_buffer *batch, uint64_t type, size_t size) {
    uint64_t *word = (void *)iop_buffer_room(batch, WORD + size);
    *word = type;
    return word + 1;
}

/* Out of line, so that the usual sample does not pay for its registers. */
__attribute__((noinline)) static void pack_any(struct iop_buffer *batch,
                                               const struct iop_record *record) {
    uint64_t *end = NULL;
    if (record->type == IOP_SAMPLE) {
        size_t size = sizeof *record->sample + size_of_text(record->sample->job);
        end = put_sample(begin_record(batch, IOP_SAMPLE, size), record->sample);
    } else if (record->type == IOP_ATTRIBUTION) {
        size_t size = size_of_attribution(record->attribution);
        end = put_attribution(begin_record(batch, IOP_ATTRIBUTION, size), record->attribution);
    } else if (record->type == IOP_RUN_CHANGE) {
        size_t size = size_of_change(record->run_change);
        end = put_change(begin_record(batch, IOP_RUN_CHANGE, size), record->run_change);
    } else {
        iop_buffer_add(batch, &(uint64_t){ record->type }, WORD);
        iop_record_copy_write(batch, record, true);
        return;
    }
    batch->size = (size_t)((char *)end - batch->data);
}

void iop_batch_pack(struct iop_buffer *batch, const struct iop_record *record) {
    const struct iop_sample *sample = record->sample;
    uint64_t *word = (void *)iop_buffer_room(batch, 2 * (size_t)WORD + sizeof *sample);
    if (record->type == IOP_SAMPLE && !sample->job) {
        *word++ = IOP_SAMPLE;
    } else if (record->type == IOP_ATTRIBUTION && is_usual(record->attribution)) {
        const struct iop_share *share = record->attribution->shares;
        sample = record->attribution->sample;
        *word++ = USUAL_ATTRIBUTION;
        *word++ = (uint64_t)share->slot << 32 | share->node;
    } else {
        pack_any(batch, record);
        return;
    }
    batch->size = (size_t)((char *)put_sample(word, sample) - batch->data);
}

void iop_batch_deliver(struct iop_buffer *batch, struct iop_output out) {
    uint64_t *word = (void *)batch->data, *end = word + batch->size / WORD;
    struct unpacking room = { 0 };
    while (word < end) {
        uint64_t type = *word++;
        struct iop_record record = { .type = (enum iop_record_type)type };
        if (type == IOP_SAMPLE) {
            word = get_sample(word, &room.sample);
            record.sample = &room.sample;
        } else if (type == USUAL_ATTRIBUTION || type == IOP_ATTRIBUTION) {
            word = type == IOP_ATTRIBUTION ? get_attribution(word, &room) : get_usual(word, &room);
            iop_flows_of(&room.sample, &room.attribution.flows);
            record = (struct iop_record){ IOP_ATTRIBUTION, .attribution = &room.attribution };
        } else if (type == IOP_RUN_CHANGE) {
            word = get_change(word, &record.run_change);
        } else {
            word = iop_record_copy_read(word, &record);
        }
        out.take(out.context, &record);
    }
    free(room.parts.item);
}
