#include "processors/signature/pattern_joiner.h"

/* A loop of FIRM requests is a pattern of its own. One of LONG is so even among sizes that vary. */
enum { MOST_NODES = 64, FIRM = 8, LONG = 32 };

static size_t count_nodes(const struct iop_piece *piece) {
    return piece->requests == 1 ? 1 : piece->count;
}

static bool stays_exact(const struct iop_piece *piece, const struct iop_piece *next) {
    return count_nodes(piece) > 0 && count_nodes(next) > 0 &&
           count_nodes(piece) + count_nodes(next) <= MOST_NODES;
}

static void join_nodes(struct iop_piece *piece, const struct iop_piece *next) {
    struct iop_node spare[2];
    const struct iop_node *own = NULL, *other = NULL;
    size_t first = iop_piece_nodes(piece, &spare[0], &own);
    size_t count = first + iop_piece_nodes(next, &spare[1], &other);
    struct iop_node *nodes = iop_alloc(count * sizeof *nodes);
    memcpy(nodes, own, first * sizeof *nodes);
    memcpy(nodes + first, other, (count - first) * sizeof *nodes);
    for (size_t i = first; i < count; i += nodes[i].span + 1)
        nodes[i].offset += next->offset - piece->offset;
    free(piece->nodes);
    piece->nodes = nodes;
    piece->count = count;
}

static void join(struct iop_piece *piece, const struct iop_piece *next) {
    if (stays_exact(piece, next))
        join_nodes(piece, next);
    else
        iop_piece_drop_nodes(piece);
    free(next->nodes);
    if (!next->same_call)
        iop_gaps_add(&piece->gaps, next->start - piece->last_start);
    piece->gaps.count += next->gaps.count;
    piece->gaps.sum += next->gaps.sum;
    piece->gaps.squares += next->gaps.squares;
    iop_piece_add(piece, next);
    piece->pattern = piece->is_dense                         ? IOP_CONTIGUOUS
                     : piece->is_even && piece->requests > 2 ? IOP_STRIDED
                                                             : IOP_RANDOM;
}

static void give(struct iop_joiner *joiner, struct iop_piece *piece,
                 const struct iop_pattern_taker *out) {
    if (piece->requests == 0)
        return;
    out->take(out->context, piece);
    *piece = (struct iop_piece){ 0 };
    joiner->has_given = true;
}

static void give_random(struct iop_joiner *joiner, const struct iop_pattern_taker *out) {
    if (joiner->random.requests == 1)
        joiner->random.pattern = IOP_RANDOM;
    give(joiner, &joiner->random, out);
}

/* The requests that lie just where the others foretell. */
static uint64_t coincidences(const struct iop_piece *piece) {
    uint64_t given = piece->is_dense ? 1 : piece->is_even ? 2 : piece->count;
    return piece->requests - IOP_MIN(given, piece->requests);
}

/* The longer a random run, the more coincidences it has in a row somewhere. */
static uint64_t beyond_chance(uint64_t random_requests) {
    return 2 + (uint64_t)(63 - __builtin_clzll(random_requests + 1)) / 4;
}

static void end_chain(struct iop_joiner *joiner, const struct iop_pattern_taker *out) {
    struct iop_piece *chain = &joiner->chain;
    if (coincidences(chain) >= beyond_chance(joiner->random.requests)) {
        give_random(joiner, out);
        give(joiner, chain, out);
    } else if (joiner->random.requests > 0) {
        join(&joiner->random, chain);
    } else {
        joiner->random = *chain;
    }
    chain->requests = chain->count = 0;
    chain->nodes = NULL;
}

static bool has_step(const struct iop_piece *piece, uint64_t step) {
    return piece->is_even && step != 0 && (piece->requests == 1 || piece->step == step);
}

static bool goes_on(const struct iop_piece *chain, const struct iop_piece *next) {
    uint64_t step = next->offset - chain->last;
    bool is_dense = chain->is_dense && next->is_dense && chain->last_end == next->offset;
    if (!is_dense &&
        (!has_step(chain, step) || !has_step(next, step) || chain->requests + next->requests == 2))
        return false;
    if (!stays_exact(chain, next))
        return next->longest < LONG && (chain->count == 0 || chain->longest < LONG);
    return is_dense ? chain->longest < FIRM || next->longest < FIRM
                    : chain->longest < FIRM && next->longest < FIRM;
}

static void drop_second(struct iop_joiner *joiner, const struct iop_pattern_taker *out) {
    end_chain(joiner, out);
    joiner->chain = joiner->second;
    joiner->second.requests = 0;
}

void iop_joiner_add(struct iop_joiner *joiner, const struct iop_piece *piece,
                    const struct iop_pattern_taker *out) {
    struct iop_piece *chain = &joiner->chain, *second = &joiner->second;
    if (second->requests > 0) {
        uint64_t step = second->offset - chain->offset;
        if (piece->offset - second->offset == step && has_step(piece, step) &&
            piece->longest < FIRM) {
            join(chain, second);
            second->requests = 0;
        } else {
            drop_second(joiner, out);
        }
    }
    if (chain->requests > 0 && goes_on(chain, piece)) {
        join(chain, piece);
    } else if (chain->requests == 1 && piece->requests == 1) {
        *second = *piece;
    } else {
        if (chain->requests > 0)
            end_chain(joiner, out);
        *chain = *piece;
    }
}

void iop_joiner_finish(struct iop_joiner *joiner, const struct iop_pattern_taker *out) {
    struct iop_piece *random = &joiner->random;
    if (joiner->second.requests > 0)
        drop_second(joiner, out);
    if (joiner->chain.requests > 0)
        end_chain(joiner, out);
    /* A request or two are irregular only beside something else. */
    if (joiner->has_given) {
        give_random(joiner, out);
        return;
    }
    if (random->requests == 2 && !random->is_dense && random->step && random->bytes &&
        random->bytes == 2 * random->least)
        random->pattern = IOP_STRIDED;
    give(joiner, random, out);
}

void iop_joiner_persist(struct iop_joiner *joiner, struct iop_state *state) {
    struct iop_piece *pieces[] = { &joiner->random, &joiner->chain, &joiner->second };
    for (size_t i = 0; i < IOP_COUNT_OF(pieces); i++)
        if (iop_state_has(state, pieces[i]->requests > 0))
            iop_piece_persist(pieces[i], state);
    iop_state_bool(state, &joiner->has_given);
}

void iop_joiner_free(struct iop_joiner *joiner) {
    iop_piece_drop_nodes(&joiner->random);
    iop_piece_drop_nodes(&joiner->chain);
    iop_piece_drop_nodes(&joiner->second);
}
