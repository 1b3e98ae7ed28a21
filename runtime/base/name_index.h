/* Numbers names from 0 in the order in which they came, so that a plugin can keep dense vectors for
 * only the nodes that it has seen. */
#ifndef IOP_RUNTIME_BASE_NAME_INDEX_H
#define IOP_RUNTIME_BASE_NAME_INDEX_H

#include "runtime/base/names.h"
#include "runtime/base/sparse.h"

/* Starts out zeroed. */
struct iop_name_index {
    struct iop_hosts names;
    struct iop_sparse by_id; /* 1 + the name's number, in place of a pointer */
};

static inline bool iop_name_index_has(const struct iop_name_index *index,
                                      const struct iop_name *name) {
    return iop_sparse_get(&index->by_id, name->id);
}

/* The name must be there. */
static inline uint32_t iop_name_index_find(const struct iop_name_index *index,
                                           const struct iop_name *name) {
    return (uint32_t)(uintptr_t)iop_sparse_get(&index->by_id, name->id) - 1;
}

/* Adds the name if it is new. */
static inline uint32_t iop_name_index_number(struct iop_name_index *index,
                                             const struct iop_name *name) {
    uintptr_t place = (uintptr_t)iop_sparse_get(&index->by_id, name->id);
    if (!place) {
        *IOP_PUSH(index->names) = name;
        place = index->names.count;
        iop_sparse_add(&index->by_id, name->id, (void *)place); /* NOLINT(*-no-int-to-ptr) */
    }
    return (uint32_t)place - 1;
}

/* Starts to load the name's item of a vector that the index numbers. */
#define IOP_PREFETCH_NAMED(vector, index, name) \
    iop_name_index_prefetch(&(index), (name), (vector).item, sizeof *(vector).item)

static inline void iop_name_index_prefetch(const struct iop_name_index *index,
                                           const struct iop_name *name, const void *items,
                                           size_t size) {
    uintptr_t place = (uintptr_t)iop_sparse_get(&index->by_id, name->id);
    if (place)
        iop_prefetch((const char *)items + (place - 1) * size, size);
}

static inline void iop_name_index_free(struct iop_name_index *index) {
    free(index->names.item);
    iop_sparse_free(&index->by_id);
}

#endif
