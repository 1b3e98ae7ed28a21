/* Sorts items of any size through a temporary file. Reading takes a page, or one item, for each
 * `memory` of them. */
#ifndef IOP_RUNTIME_SYSTEM_EXTERNAL_SORT_H
#define IOP_RUNTIME_SYSTEM_EXTERNAL_SORT_H

#include "runtime/base/memory.h"
#include "runtime/system/disk.h"

/* It starts out with only `compare` and `memory`. Items are aligned to eight bytes. */
struct iop_external_sort {
    int (*compare)(const void *a, const void *b);
    size_t memory; /* how many bytes are sorted at a time */
    uint64_t count;
    struct iop_buffer unsorted;
    IOP_VECTOR(size_t) offsets;
    IOP_VECTOR(uint64_t) run_ends; /* of the sorted parts of `scratch` */
    struct iop_scratch scratch;
    struct iop_error failure; /* after it, nothing is kept and nothing is read */
};

void iop_external_sort_add(struct iop_external_sort *sort, const void *item, size_t size);

/* Fails if adding or reading has. */
int iop_external_sort_check(const struct iop_external_sort *sort, struct iop_error *err);

/* Leaves it empty, and ready for more. */
void iop_external_sort_free(struct iop_external_sort *sort);

/* Gives what was added before it was opened. Equal items come in the order of their adding. */
struct iop_external_sort_reader {
    struct iop_external_sort *sort;
    IOP_VECTOR(struct iop_external_sort_run) runs; /* a heap, by their next items */
    size_t block_size;
    bool has_begun;
};

void iop_external_sort_open(struct iop_external_sort_reader *reader,
                            struct iop_external_sort *sort);

/* NULL at the end. The item is the caller's to change, until the next call. */
void *iop_external_sort_next(struct iop_external_sort_reader *reader);

void iop_external_sort_close(struct iop_external_sort_reader *reader);

#endif
