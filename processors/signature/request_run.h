/* Successive requests of one stream: their sums, and while they are regular or few, the loops
 * that give them back exactly. */
#ifndef IOP_PROCESSORS_SIGNATURE_REQUEST_RUN_H
#define IOP_PROCESSORS_SIGNATURE_REQUEST_RUN_H

#include "runtime/plugin/state.h"
#include "schemas/records/signature.h"

/* Offsets and strides wrap around, so a backward stride is a large number. Nodes have no padding,
 * and know nothing of where their parent lies, so that shapes compare as bytes. */
struct iop_node {
    uint64_t offset; /* from the first request of the loop around it, or of the piece */
    uint64_t stride; /* for each turn of that loop */
    uint64_t amount; /* a request's size, or a loop's turns */
    uint64_t span;   /* the nodes after it that are inside it; 0 for a request */
};

/* The times between the starts of turns, in microseconds. */
struct iop_gaps {
    double count, sum, squares;
};

struct iop_piece {
    uint64_t offset, last, last_end; /* of its first and last requests */
    uint64_t low, high;
    uint64_t requests, bytes;
    uint64_t least, most; /* sizes other than 0, which only tells of a file's end */
    uint64_t usual, lead; /* the size that has the majority of the bytes, if any has */
    uint64_t step;        /* from each offset to the next, if `is_even` */
    uint64_t tiling;      /* see iop_piece_tiles */
    uint64_t longest;     /* the requests of its longest loop */
    uint64_t repetitions;
    iop_time start, last_start, end;
    struct iop_gaps gaps;
    uint32_t routine, pattern; /* an enum iop_spatial */
    bool is_dense, is_even, is_ascending, same_call;
    struct iop_node *nodes; /* owned; NULL for a single request, and once they were too many */
    size_t count;
};

struct iop_request {
    uint64_t offset, size;
    iop_time start, end;
    uint32_t routine;
    bool same_call;
};

struct iop_piece iop_piece_of(const struct iop_request *request);

/* Adds up all but the nodes, the gaps and the pattern. */
void iop_piece_add(struct iop_piece *piece, const struct iop_piece *next);

void iop_gaps_add(struct iop_gaps *gaps, iop_time gap);

/* Sets *nodes, to `spare` for a single request, and returns their number: 0 if they are lost. */
size_t iop_piece_nodes(const struct iop_piece *piece, struct iop_node *spare,
                       const struct iop_node **nodes);

void iop_piece_drop_nodes(struct iop_piece *piece);

/* Whether its requests, in whatever order, cover all from `low` to `high` equally often. */
bool iop_piece_tiles(const struct iop_piece *piece);

/* Equal for pieces that differ only in where they lie. */
uint64_t iop_piece_shape(const struct iop_piece *piece);

/* Where the nodes are lost, this takes the requests to be evenly spread. */
struct iop_request iop_piece_request(const struct iop_piece *piece, uint64_t index);

void iop_request_persist(struct iop_request *request, struct iop_state *state);
void iop_piece_persist(struct iop_piece *piece, struct iop_state *state);

static inline bool iop_is_backward(uint64_t stride) {
    return stride > INT64_MAX;
}

static inline uint64_t iop_distance(uint64_t stride) {
    return iop_is_backward(stride) ? -stride : stride;
}

static inline uint64_t iop_scramble(uint64_t number) {
    number = (number ^ number >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    number = (number ^ number >> 29) * UINT64_C(0xd6e8feb86659fd93);
    return number ^ number >> 32;
}

#define IOP_EACH_NODE(node, first, end) \
    for (const struct iop_node *(node) = (first); (node) < (end); (node) += (node)->span + 1)

#endif
