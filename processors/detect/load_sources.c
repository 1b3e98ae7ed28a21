#include "processors/detect/load_sources.h"

static struct iop_load_source *create(struct iop_load_sources *load_sources,
                                      enum iop_load_source_kind kind, uint32_t number) {
    struct iop_load_source *load_source = *IOP_PUSH(load_sources->all) =
        iop_alloc(sizeof *load_source);
    load_source->kind = kind;
    load_source->number = number;
    return load_source;
}

static struct iop_load_source *load_source_with_id(struct iop_load_sources *load_sources,
                                                   const char *id) {
    struct iop_load_source *load_source = iop_map_get(&load_sources->by_id, id, strlen(id));
    if (!load_source) {
        load_source = create(load_sources, IOP_LOAD_SOURCE_ID, 0);
        load_source->id = iop_strdup(id);
        iop_map_put(&load_sources->by_id, id, strlen(id), load_source);
    }
    return load_source;
}

static struct iop_sparse *table_of(struct iop_load_sources *load_sources,
                                   enum iop_load_source_kind kind) {
    return kind == IOP_LOAD_SOURCE_RUN ? &load_sources->by_slot : &load_sources->by_place;
}

static struct iop_load_source *load_source_of(struct iop_load_sources *load_sources,
                                              const struct iop_sample_rates *sample_rates) {
    uint32_t number =
        sample_rates->kind == IOP_LOAD_SOURCE_RUN ? sample_rates->slot : sample_rates->place;
    if (sample_rates->kind == IOP_LOAD_SOURCE_ID)
        return load_source_with_id(load_sources, sample_rates->label);
    if (sample_rates->kind == IOP_LOAD_SOURCE_NONE)
        return load_sources->nobody = load_sources->nobody
                                          ? load_sources->nobody
                                          : create(load_sources, IOP_LOAD_SOURCE_NONE, number);
    struct iop_load_source *load_source =
        iop_sparse_get(table_of(load_sources, sample_rates->kind), number);
    if (!load_source) {
        load_source = create(load_sources, sample_rates->kind, number);
        iop_sparse_add(table_of(load_sources, sample_rates->kind), number, load_source);
    }
    return load_source;
}

void iop_load_sources_add(struct iop_load_sources *load_sources,
                          struct iop_sample_rates *sample_rates) {
    struct iop_load_source *load_source = load_source_of(load_sources, sample_rates);
    *IOP_PUSH(load_source->rate_list) = sample_rates;
    load_source->steady_until = 0;
}

static void destroy(struct iop_load_source *load_source) {
    IOP_EACH (sample_rates, load_source->rate_list)
        iop_sample_rates_destroy(*sample_rates);
    free(load_source->rate_list.item);
    free((char *)load_source->id);
    free(load_source);
}

void iop_load_sources_dismiss(struct iop_load_sources *load_sources,
                              struct iop_load_source *load_source) {
    if (load_source->kind == IOP_LOAD_SOURCE_ID)
        iop_map_remove(&load_sources->by_id, load_source->id, strlen(load_source->id));
    else if (load_source->kind == IOP_LOAD_SOURCE_NONE)
        load_sources->nobody = NULL;
    else
        iop_sparse_remove(table_of(load_sources, load_source->kind), load_source->number);
    destroy(load_source);
}

void iop_load_sources_free(struct iop_load_sources *load_sources) {
    IOP_EACH (load_source, load_sources->all)
        destroy(*load_source);
    free(load_sources->all.item);
    iop_sparse_free(&load_sources->by_slot);
    iop_sparse_free(&load_sources->by_place);
    iop_map_free(&load_sources->by_id);
}
