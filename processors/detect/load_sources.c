#include "processors/detect/load_sources.h"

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

static void count_metadata(const struct iop_sample *sample, struct iop_rated_sample *rated) {
    const struct iop_counters *counters = &sample->counters;
    /* A client asks for security attributes at every write, and answers itself from its cache. */
    uint64_t counted = iop_metadata_counters(sample->side);
    IOP_EACH_BIT (i, counters->present & counted) {
        rated->rate[IOP_MEASURE_META] += count_of(counters, i);
        if (count_of(counters, i) > rated->operation_rate) {
            rated->operation = (uint32_t)i;
            rated->operation_rate = count_of(counters, i);
        }
    }
    if (iop_counters_has(counters, IOP_META_TIME)) {
        rated->rate[IOP_MEASURE_TIMED + IOP_DIRECTIONS] = (double)iop_counters_meta(counters, 0);
        rated->rate[IOP_MEASURE_TIME + IOP_DIRECTIONS] = count_of(counters, IOP_META_TIME) / 1e6;
    }
}

struct iop_rated_sample *iop_rated_sample_create(const struct iop_sample *sample, uint64_t small,
                                                 struct iop_spare_samples *spare) {
    static const struct iop_rated_sample blank;
    struct iop_rated_sample *rated =
        spare->count ? spare->item[--spare->count] : iop_alloc(sizeof *rated);
    if (spare->count > 1)
        iop_prefetch(spare->item[spare->count - 2], sizeof *rated);
    *rated = blank;
    double seconds = iop_seconds(sample->t1 - sample->t0);
    rated->begin = rated->own_begin = sample->t0;
    rated->end = rated->own_end = sample->t1;
    count_transfers(sample, small, rated->rate);
    count_metadata(sample, rated);
    for (size_t i = 0; i < IOP_MEASURES; i++)
        rated->rate[i] /= seconds;
    rated->operation_rate /= seconds;
    return rated;
}

static void free_texts(struct iop_rated_sample *rated) {
    const char *texts[] = { rated->label, rated->user, rated->host, rated->program };
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++)
        if (texts[i]) /* most have none, and this is called for every busy sample */
            free((char *)texts[i]);
}

void iop_rated_sample_retire(struct iop_rated_sample *rated, struct iop_spare_samples *spare) {
    free_texts(rated);
    *IOP_PUSH(*spare) = rated;
}

void iop_rated_sample_destroy(struct iop_rated_sample *rated) {
    free_texts(rated);
    free(rated);
}

void iop_rated_sample_persist(struct iop_rated_sample *rated, struct iop_state *state) {
    iop_state_i64(state, &rated->begin);
    iop_state_i64(state, &rated->end);
    iop_state_i64(state, &rated->own_begin);
    iop_state_i64(state, &rated->own_end);
    iop_state_reals(state, rated->rate, IOP_MEASURES);
    iop_state_reals(state, &rated->operation_rate, 1);
    iop_state_u32(state, &rated->operation);
    iop_state_u32(state, &rated->place);
    iop_state_u32(state, &rated->kind);
    iop_state_bool(state, &rated->is_start_up);
    iop_state_u32(state, &rated->slot);
    iop_state_u32(state, &rated->node);
    iop_state_text(state, &rated->label);
    iop_state_text(state, &rated->user);
    iop_state_text(state, &rated->host);
    iop_state_text(state, &rated->program);
    iop_state_require(state, rated->operation < IOP_COUNTER_COUNT &&
                                 rated->kind < IOP_LOAD_SOURCE_USER && rated->slot < 1U << 24 &&
                                 (rated->kind != IOP_LOAD_SOURCE_ID || rated->label));
}

static struct iop_load_source *create(struct iop_load_sources *sources,
                                      enum iop_load_source_kind kind, uint32_t number) {
    struct iop_load_source *source = *IOP_PUSH(sources->all) = iop_alloc(sizeof *source);
    source->kind = kind;
    source->number = number;
    return source;
}

static struct iop_load_source *load_source_with_id(struct iop_load_sources *sources,
                                                   const char *id) {
    struct iop_load_source *source = iop_map_get(&sources->by_id, id, strlen(id));
    if (!source) {
        source = create(sources, IOP_LOAD_SOURCE_ID, 0);
        source->id = iop_strdup(id);
        iop_map_put(&sources->by_id, id, strlen(id), source);
    }
    return source;
}

static struct iop_sparse *table_of(struct iop_load_sources *sources,
                                   enum iop_load_source_kind kind) {
    return kind == IOP_LOAD_SOURCE_RUN ? &sources->by_slot : &sources->by_place;
}

static struct iop_load_source *load_source_of(struct iop_load_sources *sources,
                                              const struct iop_rated_sample *rated) {
    uint32_t number = rated->kind == IOP_LOAD_SOURCE_RUN ? rated->slot : rated->place;
    if (rated->kind == IOP_LOAD_SOURCE_ID)
        return load_source_with_id(sources, rated->label);
    if (rated->kind == IOP_LOAD_SOURCE_NONE)
        return sources->nobody = sources->nobody ? sources->nobody
                                                 : create(sources, IOP_LOAD_SOURCE_NONE, number);
    struct iop_load_source *source = iop_sparse_get(table_of(sources, rated->kind), number);
    if (!source) {
        source = create(sources, rated->kind, number);
        iop_sparse_add(table_of(sources, rated->kind), number, source);
    }
    return source;
}

void iop_load_sources_add(struct iop_load_sources *sources, struct iop_rated_sample *rated) {
    struct iop_load_source *source = load_source_of(sources, rated);
    *IOP_PUSH(source->samples) = rated;
    source->steady_until = 0;
}

static void destroy(struct iop_load_source *source) {
    IOP_EACH (rated, source->samples)
        iop_rated_sample_destroy(*rated);
    free(source->samples.item);
    free((char *)source->id);
    free(source);
}

void iop_load_sources_dismiss(struct iop_load_sources *sources, struct iop_load_source *source) {
    if (source->kind == IOP_LOAD_SOURCE_ID)
        iop_map_remove(&sources->by_id, source->id, strlen(source->id));
    else if (source->kind == IOP_LOAD_SOURCE_NONE)
        sources->nobody = NULL;
    else
        iop_sparse_remove(table_of(sources, source->kind), source->number);
    destroy(source);
}

void iop_load_sources_free(struct iop_load_sources *sources) {
    IOP_EACH (source, sources->all)
        destroy(*source);
    free(sources->all.item);
    iop_sparse_free(&sources->by_slot);
    iop_sparse_free(&sources->by_place);
    iop_map_free(&sources->by_id);
}
