#include "processors/signature/request_run.h"

#include "runtime/base/map.h"

/* The marks of adjacent requests cancel, so those of a gapless range add up to the range's. */
static uint64_t mark_of(uint64_t low, uint64_t high) {
    return iop_scramble(high) - iop_scramble(low);
}

struct iop_piece iop_piece_of(const struct iop_request *request) {
    uint64_t offset = request->offset, size = request->size;
    return (struct iop_piece){ .offset = offset,
                               .last = offset,
                               .last_end = offset + size,
                               .low = offset,
                               .high = offset + size,
                               .requests = 1,
                               .bytes = size,
                               .least = size,
                               .most = size,
                               .usual = size,
                               .lead = size,
                               .tiling = mark_of(offset, offset + size),
                               .repetitions = 1,
                               .start = request->start,
                               .last_start = request->start,
                               .end = request->end,
                               .routine = request->routine,
                               .pattern = IOP_CONTIGUOUS,
                               .is_dense = true,
                               .is_even = true,
                               .is_ascending = true,
                               .same_call = request->same_call };
}

/* Boyer and Moore's vote. */
static void vote(struct iop_piece *piece, const struct iop_piece *next) {
    if (piece->usual == next->usual) {
        piece->lead += next->lead;
    } else if (piece->lead >= next->lead) {
        piece->lead -= next->lead;
    } else {
        piece->usual = next->usual;
        piece->routine = next->routine;
        piece->lead = next->lead - piece->lead;
    }
}

void iop_piece_add(struct iop_piece *piece, const struct iop_piece *next) {
    uint64_t step = next->offset - piece->last;
    piece->is_dense &= next->is_dense && piece->last_end == next->offset;
    piece->is_ascending &= next->is_ascending && piece->last_end <= next->offset;
    piece->is_even &= next->is_even && (piece->requests == 1 || piece->step == step) &&
                      (next->requests == 1 || next->step == step);
    piece->step = step;
    piece->last = next->last;
    piece->last_end = next->last_end;
    if (next->bytes > 0) {
        piece->low = piece->bytes ? IOP_MIN(piece->low, next->low) : next->low;
        piece->high = piece->bytes ? IOP_MAX(piece->high, next->high) : next->high;
        piece->least = piece->bytes ? IOP_MIN(piece->least, next->least) : next->least;
    }
    piece->most = IOP_MAX(piece->most, next->most);
    piece->requests += next->requests;
    piece->bytes += next->bytes;
    vote(piece, next);
    piece->tiling += next->tiling;
    piece->longest = IOP_MAX(piece->longest, next->longest);
    piece->repetitions = 1;
    piece->start = IOP_MIN(piece->start, next->start);
    piece->last_start = next->last_start;
    piece->end = IOP_MAX(piece->end, next->end);
}

void iop_gaps_add(struct iop_gaps *gaps, iop_time gap) {
    gaps->count++;
    gaps->sum += (double)gap;
    gaps->squares += (double)gap * (double)gap;
}

size_t iop_piece_nodes(const struct iop_piece *piece, struct iop_node *spare,
                       const struct iop_node **nodes) {
    *spare = (struct iop_node){ .amount = piece->bytes };
    *nodes = piece->requests == 1 ? spare : piece->nodes;
    return piece->requests == 1 ? 1 : piece->count;
}

void iop_piece_drop_nodes(struct iop_piece *piece) {
    free(piece->nodes);
    piece->nodes = NULL;
    piece->count = 0;
}

bool iop_piece_tiles(const struct iop_piece *piece) {
    uint64_t extent = piece->high - piece->low;
    return extent > 0 && piece->bytes % extent == 0 &&
           piece->tiling == piece->bytes / extent * mark_of(piece->low, piece->high);
}

uint64_t iop_piece_shape(const struct iop_piece *piece) {
    const uint64_t sums[] = { piece->requests, piece->bytes, piece->high - piece->low };
    return iop_hash(sums, sizeof sums) +
           iop_hash(piece->nodes, piece->count * sizeof *piece->nodes);
}

static uint64_t requests_of(const struct iop_node *node) {
    uint64_t turn = 0;
    IOP_EACH_NODE (inner, node + 1, node + 1 + node->span)
        turn += requests_of(inner);
    return node->span ? turn * node->amount : 1;
}

struct iop_request iop_piece_request(const struct iop_piece *piece, uint64_t index) {
    if (!piece->nodes) {
        uint64_t size = IOP_MAX(piece->bytes / piece->requests, 1);
        uint64_t slot = piece->is_even && piece->step ? iop_distance(piece->step) : size;
        uint64_t slots = (piece->high - piece->low + slot - 1) / slot;
        double place = (double)index / (double)piece->requests * (double)slots;
        return (struct iop_request){ .offset = piece->low + (uint64_t)(place + 1e-6) * slot,
                                     .size = piece->bytes ? size : 0 };
    }
    uint64_t offset = piece->offset, turn = 0;
    for (const struct iop_node *node = piece->nodes;;) {
        uint64_t requests = requests_of(node);
        if (index >= requests) {
            index -= requests;
            node += node->span + 1;
            continue;
        }
        offset += node->offset + turn * node->stride;
        if (!node->span)
            return (struct iop_request){ .offset = offset, .size = node->amount };
        turn = index / (requests / node->amount);
        index %= requests / node->amount;
        node++;
    }
}

static void persist_time(iop_time *time, struct iop_state *state) {
    iop_state_i64(state, time);
    iop_state_require(state, *time >= 0 && *time <= IOP_TIME_LIMIT);
}

void iop_request_persist(struct iop_request *request, struct iop_state *state) {
    iop_state_u64(state, &request->offset);
    iop_state_u64(state, &request->size);
    persist_time(&request->start, state);
    persist_time(&request->end, state);
    iop_state_u32(state, &request->routine);
    iop_state_bool(state, &request->same_call);
}

void iop_piece_persist(struct iop_piece *piece, struct iop_state *state) {
    uint64_t *counts[] = { &piece->offset, &piece->last,     &piece->last_end,   &piece->low,
                           &piece->high,   &piece->requests, &piece->bytes,      &piece->least,
                           &piece->most,   &piece->usual,    &piece->lead,       &piece->step,
                           &piece->tiling, &piece->longest,  &piece->repetitions };
    for (size_t i = 0; i < IOP_COUNT_OF(counts); i++)
        iop_state_u64(state, counts[i]);
    persist_time(&piece->start, state);
    persist_time(&piece->last_start, state);
    persist_time(&piece->end, state);
    iop_state_reals(state, &piece->gaps.count, 1);
    iop_state_reals(state, &piece->gaps.sum, 1);
    iop_state_reals(state, &piece->gaps.squares, 1);
    iop_state_u32(state, &piece->routine);
    iop_state_u32(state, &piece->pattern);
    iop_state_bool(state, &piece->is_dense);
    iop_state_bool(state, &piece->is_even);
    iop_state_bool(state, &piece->is_ascending);
    iop_state_bool(state, &piece->same_call);
    piece->count = iop_state_count(state, piece->count);
    if (state->loading && piece->count > 0)
        piece->nodes = iop_alloc(piece->count * sizeof *piece->nodes);
    for (size_t i = 0; i < piece->count; i++) {
        struct iop_node *node = &piece->nodes[i];
        iop_state_u64(state, &node->offset);
        iop_state_u64(state, &node->stride);
        iop_state_u64(state, &node->amount);
        iop_state_u64(state, &node->span);
        iop_state_require(state, node->span < piece->count - i && (!node->span || node->amount));
    }
    iop_state_require(state,
                      piece->pattern < IOP_SPATIALS && piece->requests && piece->repetitions);
}
