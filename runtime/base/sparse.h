/* Finds pointers by number, such as a name's id or a run's slot. Where many numbers are in use it
 * is an array. A file system with one node or one job would waste that, so there it is a hash
 * table. */
#ifndef IOP_RUNTIME_BASE_SPARSE_H
#define IOP_RUNTIME_BASE_SPARSE_H

#include "runtime/base/map.h"
#include "runtime/base/memory.h"

/* Starts out zeroed. */
struct iop_sparse {
    IOP_VECTOR(void *) low;
    struct iop_map high;
    size_t count;
};

/* NULL if there is none. */
static inline void *iop_sparse_get(const struct iop_sparse *table, uint32_t number) {
    void *value = number < table->low.count ? table->low.item[number] : NULL;
    return value || !table->high.count ? value : iop_map_get(&table->high, &number, sizeof number);
}

/* The number must not be there yet. */
static inline void iop_sparse_add(struct iop_sparse *table, uint32_t number, void *value) {
    table->count++;
    if (number < IOP_MAX(table->low.count, 64 * table->count + 256))
        IOP_AT(table->low, number) = value;
    else
        iop_map_put(&table->high, &number, sizeof number, value);
}

static inline void iop_sparse_remove(struct iop_sparse *table, uint32_t number) {
    if (!iop_sparse_get(table, number))
        return;
    table->count--;
    if (number < table->low.count && table->low.item[number])
        table->low.item[number] = NULL;
    else
        iop_map_remove(&table->high, &number, sizeof number);
}

static inline void iop_sparse_free(struct iop_sparse *table) {
    free(table->low.item);
    iop_map_free(&table->high);
}

#endif
