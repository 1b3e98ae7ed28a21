#include "processors/signature/striping.h"

#include <math.h>

/* Each class of sizes has a sample of its own, so that a few huge requests are not missed. */
enum { SAMPLED = 1 << 16, SHORTEST_CYCLE = 251, SIZE_CLASSES = 16, FEWEST_DRAWN = 64 };

#define USUAL_ERROR 0.05

/* Its sums do not tell where its requests lie. */
static bool is_scattered(const struct iop_piece *piece) {
    return !piece->nodes && !piece->is_dense && !piece->is_even && piece->bytes > 0;
}

static bool may_be_of(const struct iop_request *request, const struct iop_piece *piece) {
    return request->size >= piece->least && request->size <= piece->most &&
           request->offset >= piece->low && request->offset < piece->high &&
           request->start >= piece->start && request->start <= piece->end;
}

static uint64_t bytes_of(const struct iop_local *locals, size_t count) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += locals[i].piece.bytes;
    return bytes;
}

/* The trace's own sample stands in for the scattered requests, so that a hot spot among them shows.
 * Returns false if it has too few of them. */
static bool draw_scattered(struct iop_workload *workload, const struct iop_local *locals,
                           size_t count) {
    struct iop_piece all = { 0 };
    double bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_scattered(&locals[i].piece) && all.requests > 0)
            iop_piece_add(&all, &locals[i].piece);
        else if (is_scattered(&locals[i].piece))
            all = locals[i].piece;
    }
    IOP_EACH (drawn, workload->trace->sample) {
        if (drawn->file != workload->file->number || !may_be_of(&drawn->request, &all))
            continue;
        *IOP_PUSH(workload->requests) =
            (struct iop_weighted_request){ drawn->request.offset, drawn->request.size, 1 };
        bytes += (double)drawn->request.size;
    }
    size_t drawn = workload->requests.count;
    if (all.requests == 0 || drawn < IOP_MIN(all.requests, FEWEST_DRAWN) || bytes == 0) {
        workload->requests.count = 0;
        return false;
    }
    IOP_EACH (request, workload->requests)
        request->weight = (double)all.bytes / bytes;
    /* Chance gives the busiest server up to three standard deviations more than the mean. */
    if (bytes != (double)all.bytes)
        workload->error = 3 * sqrt((double)workload->servers / (double)drawn) * (double)all.bytes /
                          (double)bytes_of(locals, count);
    return true;
}

/* SIZE_CLASSES if it is left out. */
static unsigned class_of(const struct iop_local *local, const struct iop_traced_process *actor,
                         bool has_scattered) {
    if (local->piece.bytes == 0 || (actor && local->actor != actor) ||
        (has_scattered && is_scattered(&local->piece)))
        return SIZE_CLASSES;
    return (unsigned)(63 - __builtin_clzll(local->piece.bytes / local->piece.requests | 1)) / 4;
}

static uint64_t prime_from(uint64_t number) {
    for (uint64_t divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0) {
            number++;
            divisor = 1;
        }
    }
    return number;
}

/* The first `taken` of every `cycle`, which is a prime, so as not to fall in step with a loop. */
struct sieve {
    uint64_t cycle, taken, passed;
};

static void sift(struct iop_workload *workload, const struct iop_piece *piece,
                 struct sieve *sieve) {
    for (uint64_t i = 0; i < piece->requests;) {
        uint64_t phase = (sieve->passed + i) % sieve->cycle;
        if (phase >= sieve->taken) {
            i += sieve->cycle - phase;
            continue;
        }
        struct iop_request request = iop_piece_request(piece, i++);
        if (request.size > 0)
            *IOP_PUSH(workload->requests) =
                (struct iop_weighted_request){ request.offset, request.size,
                                               (double)sieve->cycle / (double)sieve->taken };
    }
    sieve->passed += piece->requests;
    if (sieve->taken < sieve->cycle || (!piece->nodes && piece->requests > 1))
        workload->error = fmax(workload->error, USUAL_ERROR);
}

void iop_workload_set(struct iop_workload *workload, const struct iop_local *locals, size_t count,
                      const struct iop_traced_process *actor) {
    uint64_t requests[SIZE_CLASSES + 1] = { 0 }, wanted = IOP_MAX(SAMPLED, 256 * workload->servers);
    struct sieve sieves[SIZE_CLASSES];
    workload->requests.count = 0;
    workload->error = 0;
    /* The sample does not tell the actors apart. */
    bool has_scattered = !actor && draw_scattered(workload, locals, count);
    for (size_t i = 0; i < count; i++)
        requests[class_of(&locals[i], actor, has_scattered)] += locals[i].piece.requests;
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        uint64_t cycle = prime_from(IOP_MAX(SHORTEST_CYCLE, requests[i] / wanted + 1));
        sieves[i] = (struct sieve){ cycle, cycle * wanted / IOP_MAX(requests[i], wanted), 0 };
    }
    for (size_t i = 0; i < count; i++) {
        unsigned class = class_of(&locals[i], actor, has_scattered);
        if (class < SIZE_CLASSES)
            sift(workload, &locals[i].piece, &sieves[class]);
    }
}

/* What rounding may do to equal figures. */
#define ROUNDING 1e-9

/* `rise` has what each server gets more than the one before it, so that a request costs the same
 * however many stripes it spans. This adds all of the file that lies before `offset`. */
static void add_prefix(double *rise, const struct iop_rating *layout, uint64_t offset,
                       double weight) {
    uint64_t stripe = offset / layout->stripe_size, server = stripe % layout->stripe_count;
    double part = (double)(offset % layout->stripe_size), whole = (double)layout->stripe_size;
    rise[server] += weight * (part - whole);
    rise[server + 1] -= weight * part;
}

struct iop_rating iop_workload_rate(const struct iop_workload *workload, uint64_t stripe_size,
                                    uint64_t stripe_count, uint64_t *used) {
    struct iop_rating rating = { stripe_size, stripe_count, NAN, NAN };
    double *rise = iop_alloc((stripe_count + 1) * sizeof *rise);
    double bytes = 0, requests = 0, pieces = 0, load = 0, busiest = 0;
    uint64_t round = stripe_size * stripe_count, servers_used = 0;
    IOP_EACH (request, workload->requests) {
        uint64_t end = request->offset + request->size;
        uint64_t rounds = end / round - request->offset / round;
        uint64_t stripes = (end - 1) / stripe_size - request->offset / stripe_size + 1;
        rise[0] += request->weight * (double)rounds * (double)stripe_size;
        add_prefix(rise, &rating, end, request->weight);
        add_prefix(rise, &rating, request->offset, -request->weight);
        bytes += request->weight * (double)request->size;
        requests += request->weight;
        pieces += request->weight * (stripe_count > 1 ? (double)stripes : 1);
    }
    for (size_t i = 0; i < stripe_count; i++) {
        load += rise[i];
        busiest = fmax(busiest, load);
        servers_used += load > bytes * 1e-6;
    }
    free(rise);
    uint64_t stacked = (workload->files * stripe_count + workload->servers - 1) / workload->servers;
    if (bytes > 0) {
        rating.balance =
            busiest * (double)(stacked * workload->servers) / (bytes * (double)workload->files);
        rating.pieces = pieces / requests;
    }
    if (used)
        *used = servers_used;
    return rating;
}

static int compare_balances(const void *a, const void *b) {
    const struct iop_rating *x = a, *y = b;
    return IOP_COMPARE(x->balance, y->balance);
}

static int compare_pieces(const struct iop_rating *a, const struct iop_rating *b) {
    return IOP_COMPARE(round(a->pieces / ROUNDING), round(b->pieces / ROUNDING));
}

static int compare_equally_balanced(const void *a, const void *b) {
    const struct iop_rating *x = a, *y = b;
    int order = compare_pieces(x, y);
    order = order ? order : IOP_COMPARE(x->stripe_size, y->stripe_size);
    return order ? order : IOP_COMPARE(x->stripe_count, y->stripe_count);
}

static bool is_more_even(const struct iop_rating *a, const struct iop_rating *b, double tolerance) {
    return a->balance * (1 + tolerance + ROUNDING) < b->balance;
}

bool iop_is_better(const struct iop_rating *a, const struct iop_rating *b, double tolerance) {
    return is_more_even(a, b, tolerance) ||
           (!is_more_even(b, a, tolerance) && compare_pieces(a, b) < 0);
}

void iop_rank(struct iop_rating *ratings, size_t count, double tolerance) {
    qsort(ratings, count, sizeof *ratings, compare_balances);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !is_more_even(&ratings[first], &ratings[end], tolerance))
            end++;
        qsort(ratings + first, end - first, sizeof *ratings, compare_equally_balanced);
    }
}
