#include "processors/detect/sample_rates.h"

#include "runtime/base/units.h"
#include "schemas/records/metadata.h"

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

static void count_metadata(const struct iop_sample *sample, struct iop_sample_rates *sample_rates) {
    const struct iop_counters *counters = &sample->counters;
    /* A client asks for security attributes at every write, and answers itself from its cache. */
    uint64_t counted = iop_metadata_counters(sample->side);
    IOP_EACH_BIT (i, counters->present & counted) {
        sample_rates->rate[IOP_MEASURE_META] += count_of(counters, i);
        if (count_of(counters, i) > sample_rates->operation_rate) {
            sample_rates->operation = (uint32_t)i;
            sample_rates->operation_rate = count_of(counters, i);
        }
    }
    if (iop_counters_has(counters, IOP_META_TIME)) {
        sample_rates->rate[IOP_MEASURE_TIMED + IOP_DIRECTIONS] =
            (double)iop_counters_meta(counters, 0);
        sample_rates->rate[IOP_MEASURE_TIME + IOP_DIRECTIONS] =
            count_of(counters, IOP_META_TIME) / 1e6;
    }
}

struct iop_sample_rates *iop_sample_rates_create(const struct iop_sample *sample, uint64_t small,
                                                 struct iop_spare_rate_list *spare) {
    static const struct iop_sample_rates blank;
    struct iop_sample_rates *sample_rates =
        spare->count ? spare->item[--spare->count] : iop_alloc(sizeof *sample_rates);
    if (spare->count > 1)
        iop_prefetch(spare->item[spare->count - 2], sizeof *sample_rates);
    *sample_rates = blank;
    double seconds = iop_seconds(sample->t1 - sample->t0);
    sample_rates->begin = sample_rates->own_begin = sample->t0;
    sample_rates->end = sample_rates->own_end = sample->t1;
    count_transfers(sample, small, sample_rates->rate);
    count_metadata(sample, sample_rates);
    for (size_t i = 0; i < IOP_MEASURES; i++)
        sample_rates->rate[i] /= seconds;
    sample_rates->operation_rate /= seconds;
    return sample_rates;
}

static void free_texts(struct iop_sample_rates *sample_rates) {
    const char *texts[] = { sample_rates->label, sample_rates->user, sample_rates->host,
                            sample_rates->program };
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
        if (texts[i]) /* most have none, and this is called for every busy sample */
            free((char *)texts[i]);
}

void iop_sample_rates_retire(struct iop_sample_rates *sample_rates,
                             struct iop_spare_rate_list *spare) {
    free_texts(sample_rates);
    *IOP_PUSH(*spare) = sample_rates;
}

void iop_sample_rates_destroy(struct iop_sample_rates *sample_rates) {
    free_texts(sample_rates);
    free(sample_rates);
}

void iop_sample_rates_persist(struct iop_sample_rates *sample_rates, struct iop_state *state) {
    iop_state_i64(state, &sample_rates->begin);
    iop_state_i64(state, &sample_rates->end);
    iop_state_i64(state, &sample_rates->own_begin);
    iop_state_i64(state, &sample_rates->own_end);
    iop_state_reals(state, sample_rates->rate, IOP_MEASURES);
    iop_state_reals(state, &sample_rates->operation_rate, 1);
    iop_state_u32(state, &sample_rates->operation);
    iop_state_u32(state, &sample_rates->place);
    iop_state_u32(state, &sample_rates->kind);
    iop_state_bool(state, &sample_rates->is_start_up);
    iop_state_u32(state, &sample_rates->slot);
    iop_state_u32(state, &sample_rates->node);
    iop_state_text(state, &sample_rates->label);
    iop_state_text(state, &sample_rates->user);
    iop_state_text(state, &sample_rates->host);
    iop_state_text(state, &sample_rates->program);
    iop_state_require(state, sample_rates->operation < IOP_COUNTER_COUNT &&
                                 sample_rates->kind < IOP_LOAD_SOURCE_USER &&
                                 sample_rates->slot < 1U << 24 &&
                                 (sample_rates->kind != IOP_LOAD_SOURCE_ID || sample_rates->label));
}
