#include "processors/detect/effort.h"

#include "runtime/util/units.h"
#include "schemas/metadata.h"

static double count_of(const struct iop_counters *counters, uint64_t counter) {
    return (double)iop_counters_get(counters, counter, 0);
}

static double small_requests(const struct iop_sample *sample, size_t direction, uint64_t small) {
    uint64_t buckets =
        sample->sizes.present >> IOP_SIZE_BUCKET(direction, 0) & (IOP_BIT(IOP_SIZE_BUCKETS) - 1);
    double count = 0, ops = count_of(&sample->counters, IOP_READ_OPS + direction);
    IOP_EACH_BIT (k, buckets)
        count += IOP_BIT(k) <= small ? count_of(&sample->sizes, IOP_SIZE_BUCKET(direction, k)) : 0;
    if (buckets || !iop_counters_has(&sample->counters, IOP_READ_BYTES + direction))
        return count;
    return count_of(&sample->counters, IOP_READ_BYTES + direction) <= ops * (double)small ? ops : 0;
}

static void count_transfers(const struct iop_sample *sample, uint64_t small, double *amount) {
    const struct iop_counters *counters = &sample->counters;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        amount[IOP_MEASURE_BYTES] += count_of(counters, IOP_READ_BYTES + d);
        amount[IOP_MEASURE_OPS] += count_of(counters, IOP_READ_OPS + d);
        amount[IOP_MEASURE_SMALL] += small_requests(sample, d, small);
        if (iop_counters_has(counters, IOP_READ_TIME + d)) {
            amount[IOP_MEASURE_TIMED + d] = count_of(counters, IOP_READ_OPS + d);
            amount[IOP_MEASURE_TIME + d] = count_of(counters, IOP_READ_TIME + d) / 1e6;
        }
    }
    amount[IOP_MEASURE_WRITTEN] = count_of(counters, IOP_WRITE_BYTES);
}

static void count_metadata(const struct iop_sample *sample, struct iop_effort *effort) {
    const struct iop_counters *counters = &sample->counters;
    /* A client asks for security attributes at every write, and answers itself from its cache. */
    uint64_t counted = iop_metadata_counters(sample->side);
    IOP_EACH_BIT (i, counters->present & counted) {
        effort->rate[IOP_MEASURE_META] += count_of(counters, i);
        if (count_of(counters, i) > effort->operation_rate) {
            effort->operation = (uint32_t)i;
            effort->operation_rate = count_of(counters, i);
        }
    }
    if (iop_counters_has(counters, IOP_META_TIME)) {
        effort->rate[IOP_MEASURE_TIMED + IOP_DIRECTIONS] = (double)iop_counters_meta(counters, 0);
        effort->rate[IOP_MEASURE_TIME + IOP_DIRECTIONS] = count_of(counters, IOP_META_TIME) / 1e6;
    }
}

struct iop_effort *iop_effort_create(const struct iop_sample *sample, uint64_t small,
                                     struct iop_spare_efforts *spare) {
    static const struct iop_effort blank;
    struct iop_effort *effort =
        spare->count ? spare->item[--spare->count] : iop_alloc(sizeof *effort);
    if (spare->count > 1)
        iop_prefetch(spare->item[spare->count - 2], sizeof *effort);
    *effort = blank;
    double seconds = iop_seconds(sample->t1 - sample->t0);
    effort->begin = effort->own_begin = sample->t0;
    effort->end = effort->own_end = sample->t1;
    count_transfers(sample, small, effort->rate);
    count_metadata(sample, effort);
    for (size_t i = 0; i < IOP_MEASURES; i++)
        effort->rate[i] /= seconds;
    effort->operation_rate /= seconds;
    return effort;
}

static void free_texts(struct iop_effort *effort) {
    const char *texts[] = { effort->label, effort->user, effort->host, effort->program };
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
        if (texts[i]) /* most have none, and this is called for every busy sample */
            free((char *)texts[i]);
}

void iop_effort_retire(struct iop_effort *effort, struct iop_spare_efforts *spare) {
    free_texts(effort);
    *IOP_PUSH(*spare) = effort;
}

void iop_effort_destroy(struct iop_effort *effort) {
    free_texts(effort);
    free(effort);
}

void iop_effort_persist(struct iop_effort *effort, struct iop_state *state) {
    iop_state_i64(state, &effort->begin);
    iop_state_i64(state, &effort->end);
    iop_state_i64(state, &effort->own_begin);
    iop_state_i64(state, &effort->own_end);
    iop_state_reals(state, effort->rate, IOP_MEASURES);
    iop_state_reals(state, &effort->operation_rate, 1);
    iop_state_u32(state, &effort->operation);
    iop_state_u32(state, &effort->place);
    iop_state_u32(state, &effort->kind);
    iop_state_bool(state, &effort->is_start_up);
    iop_state_u32(state, &effort->slot);
    iop_state_u32(state, &effort->node);
    iop_state_text(state, &effort->label);
    iop_state_text(state, &effort->user);
    iop_state_text(state, &effort->host);
    iop_state_text(state, &effort->program);
    iop_state_require(state, effort->operation < IOP_COUNTER_COUNT &&
                                 effort->kind < IOP_ACTOR_USER && effort->slot < 1U << 24 &&
                                 (effort->kind != IOP_ACTOR_ID || effort->label));
}
