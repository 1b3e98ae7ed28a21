#include "processors/detect/load_sources.h"

#include "runtime/base/units.h"

/* By the source's own histogram, or else by their mean size. */
static inline double small_requests(const struct iop_attribution *attribution, size_t direction,
                                    uint64_t small) {
    const struct iop_sample *sample = attribution->sample;
    const double *amount = attribution->flows.amount;
    uint64_t buckets =
        sample->sizes.present >> IOP_SIZE_BUCKET(direction, 0) & (IOP_BIT(IOP_SIZE_BUCKETS) - 1);
    double count = 0, ops = amount[IOP_FLOW_OPS + direction];
    IOP_EACH_BIT (k, buckets)
        count +=
            IOP_BIT(k) <= small ? (double)sample->sizes.value[IOP_SIZE_BUCKET(direction, k)] : 0;
    if (buckets || !iop_counters_has(&sample->counters, IOP_READ_BYTES + direction))
        return count;
    return amount[IOP_FLOW_BYTES + direction] <= ops * (double)(int64_t)small ? ops : 0;
}

static void rate_times(struct iop_rated_sample *rated, const struct iop_attribution *attribution,
                       double seconds) {
    const double *amount = attribution->flows.amount;
    for (size_t i = 0; i <= IOP_DIRECTIONS; i++) { /* metadata comes third in each of these rows */
        if (!iop_counters_has(&attribution->sample->counters, IOP_READ_TIME + i))
            continue;
        rated->rate[IOP_MEASURE_TIMED + i] = amount[IOP_FLOW_OPS + i] / seconds;
        rated->rate[IOP_MEASURE_TIME + i] = amount[IOP_FLOW_TIME + i] / 1e6 / seconds;
    }
}

struct iop_rated_sample *iop_rated_sample_create(const struct iop_attribution *attribution,
                                                 uint64_t small, struct iop_spare_samples *spare) {
    const struct iop_sample *sample = attribution->sample;
    const double *amount = attribution->flows.amount,
                 seconds = iop_seconds(sample->t1 - sample->t0);
    struct iop_rated_sample *rated =
        spare->first ? (struct iop_rated_sample *)spare->first : iop_alloc(sizeof *rated);
    spare->first = rated->link.next;
    iop_prefetch(spare->first, offsetof(struct iop_rated_sample, label));
    const IOP_MEASURE_RATES(counts) = {
        [IOP_MEASURE_BYTES] = amount[IOP_FLOW_BYTES] + amount[IOP_FLOW_BYTES + 1],
        [IOP_MEASURE_OPS] = amount[IOP_FLOW_OPS] + amount[IOP_FLOW_OPS + 1],
        [IOP_MEASURE_META] = amount[IOP_FLOW_METADATA],
        [IOP_MEASURE_SMALL] = small_requests(attribution, IOP_READ, small) +
                              small_requests(attribution, IOP_WRITE, small),
        [IOP_MEASURE_WRITTEN] = amount[IOP_FLOW_BYTES + IOP_WRITE],
    };
    memset(rated->rate, 0, sizeof rated->rate);
    for (size_t i = 0; i < IOP_UNTIMED_PAIRS; i++)
        ((iop_pair *)rated->rate)[i] = ((const iop_pair *)counts)[i] / seconds;
    rated->begin = rated->own_begin = sample->t0;
    rated->end = rated->own_end = sample->t1;
    rated->is_timed = sample->counters.present & IOP_TIME_COUNTERS;
    if (rated->is_timed)
        rate_times(rated, attribution, seconds);
    rated->operation = (uint8_t)attribution->flows.operation;
    rated->operation_rate =
        rated->operation ? (double)sample->counters.value[rated->operation] / seconds : 0;
    return rated;
}

static void free_texts(struct iop_rated_sample *rated) {
    const char **texts[] = { &rated->label, &rated->user, &rated->host, &rated->program };
    for (size_t i = 0; i < IOP_COUNT_OF(texts); i++) {
        free((char *)*texts[i]);
        *texts[i] = NULL;
    }
}

void iop_rated_sample_retire(struct iop_rated_sample *rated, struct iop_spare_samples *spare) {
    if (rated->label || rated->host) /* the others come only with a label */
        free_texts(rated);
    rated->link.next = spare->first;
    spare->first = &rated->link;
}

void iop_spare_samples_free(struct iop_spare_samples *spare) {
    for (struct iop_link *link = spare->first; link; link = spare->first) {
        spare->first = link->next;
        free(link);
    }
}

void iop_rated_sample_destroy(struct iop_rated_sample *rated) {
    free_texts(rated);
    free(rated);
}

void iop_rated_sample_persist(struct iop_rated_sample *rated, struct iop_state *state) {
    uint32_t operation = rated->operation;
    iop_state_i64(state, &rated->begin);
    iop_state_i64(state, &rated->end);
    iop_state_i64(state, &rated->own_begin);
    iop_state_i64(state, &rated->own_end);
    iop_state_reals(state, rated->rate, IOP_MEASURES);
    iop_state_reals(state, &rated->operation_rate, 1);
    iop_state_u32(state, &operation);
    rated->operation = (uint8_t)operation;
    rated->is_timed |= state->loading;
    iop_state_u32(state, &rated->place);
    iop_state_u32(state, &rated->kind);
    iop_state_bool(state, &rated->is_start_up);
    iop_state_u32(state, &rated->slot);
    iop_state_u32(state, &rated->node);
    iop_state_text(state, &rated->label);
    iop_state_text(state, &rated->user);
    iop_state_text(state, &rated->host);
    iop_state_text(state, &rated->program);
    iop_state_require(state, operation < IOP_COUNTER_COUNT && rated->kind < IOP_LOAD_SOURCE_USER &&
                                 rated->slot < 1U << 24 &&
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
    *IOP_APPEND(source->samples) = rated;
    source->uncounted += iop_uncounted_bytes(rated, IOP_FOREVER);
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
