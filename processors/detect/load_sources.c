#include "processors/detect/load_sources.h"

#include "runtime/base/calendar.h"

static struct iop_sparse *table_of(struct iop_load_sources *sources,
                                   enum iop_load_source_kind kind) {
    return kind == IOP_LOAD_SOURCE_RUN ? &sources->by_slot : &sources->by_place;
}

__attribute__((noinline)) static struct iop_load_source *create(struct iop_load_sources *sources,
                                                                enum iop_load_source_kind kind,
                                                                uint32_t number, const char *id) {
    struct iop_load_source *source = *IOP_PUSH(sources->all) = iop_alloc(sizeof *source);
    source->kind = kind;
    source->number = number;
    source->id = iop_strdup(id);
    if (kind == IOP_LOAD_SOURCE_ID)
        iop_map_put(&sources->by_id, id, strlen(id), source);
    else if (kind == IOP_LOAD_SOURCE_NONE)
        sources->nobody = source;
    else
        iop_sparse_add(table_of(sources, kind), number, source);
    return source;
}

struct iop_load_source *iop_load_source_of(struct iop_load_sources *sources,
                                           enum iop_load_source_kind kind, uint32_t number,
                                           const char *id) {
    struct iop_load_source *source =
        kind == IOP_LOAD_SOURCE_ID     ? iop_map_get(&sources->by_id, id, strlen(id))
        : kind == IOP_LOAD_SOURCE_NONE ? sources->nobody
                                       : iop_sparse_get(table_of(sources, kind), number);
    return source ? source : create(sources, kind, number, id);
}

static void insert(struct iop_load_source *source, struct iop_cohort *cohort) {
    struct iop_cohort **place = IOP_APPEND(source->cohorts);
    for (; place > source->cohorts.item && place[-1]->from > cohort->from; place--)
        place[0] = place[-1];
    *place = cohort;
}

__attribute__((noinline)) static struct iop_cohort *add_cohort(struct iop_load_source *source,
                                                               const struct iop_sample *sample,
                                                               iop_time step, bool is_mixed) {
    struct iop_cohort *cohort =
        source->spare.count ? source->spare.item[--source->spare.count] : iop_alloc(sizeof *cohort);
    cohort->from = iop_round_down(sample->t0, step);
    cohort->to = iop_round_down(sample->t1 - 1, step) + step;
    cohort->step = step;
    cohort->is_mixed = is_mixed;
    insert(source, cohort);
    return cohort;
}

struct iop_cohort *iop_load_source_cohort(struct iop_load_source *source,
                                          const struct iop_sample *sample, iop_time step,
                                          bool is_mixed) {
    for (size_t i = source->cohorts.count; i-- > 0;) {
        struct iop_cohort *cohort = source->cohorts.item[i];
        if (sample->t0 - cohort->from >= step)
            break;
        if (sample->t0 >= cohort->from && (uint64_t)(cohort->to - sample->t1) < (uint64_t)step &&
            cohort->step == step && cohort->is_mixed == is_mixed)
            return cohort;
    }
    return add_cohort(source, sample, step, is_mixed);
}

void iop_load_sources_forget_run(struct iop_load_sources *sources, uint32_t slot) {
    struct iop_load_source *source = iop_load_sources_run(sources, slot);
    iop_sparse_remove(&sources->by_slot, slot);
    if (!source)
        return;
    source->kind = IOP_LOAD_SOURCE_NONE;
    source->steady_until = 0;
}

static void destroy(struct iop_load_source *source) {
    IOP_EACH (cohort, source->cohorts)
        iop_cohort_destroy(*cohort);
    IOP_EACH (cohort, source->spare)
        iop_cohort_destroy(*cohort);
    free(source->cohorts.item);
    free(source->spare.item);
    free((char *)source->id);
    free((char *)source->lustre_id);
    free(source);
}

void iop_load_sources_dismiss(struct iop_load_sources *sources, struct iop_load_source *source) {
    if (source->kind == IOP_LOAD_SOURCE_ID)
        iop_map_remove(&sources->by_id, source->id, strlen(source->id));
    else if (source->kind != IOP_LOAD_SOURCE_NONE)
        iop_sparse_remove(table_of(sources, source->kind), source->number);
    else if (source == sources->nobody)
        sources->nobody = NULL;
    destroy(source);
}

/* NULL if what was loaded makes no sense. */
static struct iop_load_source *loaded_source(struct iop_load_sources *sources, uint32_t kind,
                                             uint32_t number, const char *id,
                                             struct iop_state *state) {
    if (!iop_state_require(state, kind < IOP_LOAD_SOURCE_USER && number < 1U << 24 &&
                                      (kind != IOP_LOAD_SOURCE_ID || id)))
        return NULL;
    return iop_load_source_of(sources, kind, number, kind == IOP_LOAD_SOURCE_ID ? id : NULL);
}

struct old_samples {
    struct iop_load_sources *sources;
    size_t places;
    IOP_VECTOR(struct iop_link *) links; /* only for iop_state_queue to write to */
};

static void *load_old_sample(void *context, void *item, struct iop_state *state) {
    struct old_samples *old = context;
    struct iop_cohort *cohort = iop_alloc(sizeof *cohort);
    uint32_t kind = 0, slot = 0;
    (void)item;
    iop_cohort_load_old(cohort, old->places, &kind, &slot, state);
    const struct iop_rated_sample *rated = cohort->samples.item;
    struct iop_load_source *source = loaded_source(
        old->sources, kind, kind == IOP_LOAD_SOURCE_RUN ? slot : rated->place, rated->label, state);
    if (source)
        insert(source, cohort);
    else
        iop_cohort_destroy(cohort);
    return *IOP_PUSH(old->links) = iop_alloc(sizeof(struct iop_link));
}

/* Version 3 had a queue of the samples that waited, and then a list of those in effect. */
static void load_old_samples(struct old_samples old, struct iop_state *state) {
    struct iop_queue waiting = { 0 };
    iop_state_queue(state, &waiting, load_old_sample, &old);
    for (size_t count = iop_state_count(state, 0); count > 0; count--)
        load_old_sample(&old, NULL, state);
    IOP_EACH (link, old.links)
        free(*link);
    free(old.links.item);
    free(waiting.runs.item);
}

/* When loading, `source` is NULL. */
static void persist_source(struct iop_load_sources *sources, struct iop_load_source *source,
                           size_t places, struct iop_state *state) {
    uint32_t kind = source ? source->kind : 0, number = source ? source->number : 0;
    const char *id = source ? source->id : NULL;
    iop_state_u32(state, &kind);
    iop_state_u32(state, &number);
    iop_state_text(state, &id);
    bool is_nobody = iop_state_has(state, source && source == sources->nobody);
    if (!source) {
        /* Runs that were forgotten have the same kind as `nobody`. */
        struct iop_load_source *nobody = sources->nobody;
        sources->nobody = NULL;
        source = loaded_source(sources, kind, number, id, state);
        sources->nobody = is_nobody ? sources->nobody : nobody;
        free((char *)id);
        if (!iop_state_require(state, source && source->cohorts.count == 0))
            return;
    }
    iop_state_i64(state, &source->empty_since);
    iop_state_i64(state, &source->counted);
    for (size_t i = 0; i < IOP_RECENT_VALUES; i++)
        iop_state_reals(state, source->recent[i], IOP_LOADS);
    iop_state_text(state, &source->lustre_id);
    IOP_STATE_LENGTH(state, source->cohorts);
    IOP_EACH (cohort, source->cohorts) {
        *cohort = *cohort ? *cohort : iop_alloc(sizeof **cohort);
        iop_cohort_persist(*cohort, places, state);
    }
}

void iop_load_sources_persist(struct iop_load_sources *sources, size_t places,
                              struct iop_state *state) {
    if (state->version < 4) {
        load_old_samples((struct old_samples){ sources, .places = places }, state);
        return;
    }
    size_t count = iop_state_count(state, sources->all.count);
    for (size_t i = 0; i < count && !state->failed; i++)
        persist_source(sources, state->loading ? NULL : sources->all.item[i], places, state);
}

void iop_load_sources_free(struct iop_load_sources *sources) {
    IOP_EACH (source, sources->all)
        destroy(*source);
    free(sources->all.item);
    iop_sparse_free(&sources->by_slot);
    iop_sparse_free(&sources->by_place);
    iop_map_free(&sources->by_id);
}
