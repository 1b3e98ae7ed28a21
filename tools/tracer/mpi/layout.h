/* Turns an MPI datatype into the stretches of bytes that it covers. */
#ifndef IOP_TOOLS_TRACER_MPI_LAYOUT_H
#define IOP_TOOLS_TRACER_MPI_LAYOUT_H

#include "tools/tracer/mpi/library.h"

struct block {
    int64_t offset, size;
    int64_t before; /* the sum of the sizes so far */
};

/* Starts out zeroed. Free `blocks` when done. */
struct layout {
    struct block *blocks;
    size_t count, capacity;
    int64_t size, extent;
    bool has_failed; /* it is of an unknown kind, or there was no memory */
};

struct layout layout_of(word type);

/* Whether copies of it follow one another without a gap. */
static inline bool layout_is_dense(const struct layout *layout) {
    return layout->count == 1 && layout->size == layout->extent;
}

#endif
