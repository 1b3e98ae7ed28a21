/* Sorts items of any size through a temporary file. Reading takes a page, or one item, for each
 * `memory` of them. */
#ifndef IOP_RUNTIME_UTIL_PILE_H
#define IOP_RUNTIME_UTIL_PILE_H

#include "runtime/util/disk.h"
#include "runtime/util/memory.h"

/* Set the first two, and leave the rest zero. Items are aligned to eight bytes. */
struct iop_pile {
    int (*compare)(const void *a, const void *b);
    size_t memory; /* how many bytes are sorted at a time */
    uint64_t count;
    struct iop_buffer unsorted;
    IOP_VECTOR(size_t) offsets;
    IOP_VECTOR(uint64_t) run_ends; /* of the sorted parts of `scratch` */
    struct iop_scratch scratch;
    struct iop_error failure; /* after it, nothing is kept and nothing is read */
};

void iop_pile_add(struct iop_pile *pile, const void *item, size_t size);

/* Fails if adding or reading has. */
int iop_pile_check(const struct iop_pile *pile, struct iop_error *err);

/* Leaves it empty, and ready for more. */
void iop_pile_free(struct iop_pile *pile);

/* Gives what was added before it was opened. Equal items come in the order of their adding. */
struct iop_pile_reader {
    struct iop_pile *pile;
    IOP_VECTOR(struct iop_pile_run) runs; /* a heap, by their next items */
    size_t block_size;
    bool has_begun;
};

void iop_pile_open(struct iop_pile_reader *reader, struct iop_pile *pile);

/* NULL at the end. The item is the caller's to change, until the next call. */
void *iop_pile_next(struct iop_pile_reader *reader);

void iop_pile_close(struct iop_pile_reader *reader);

#endif
