#include "processors/signature/striping.h"

#include <math.h>

/* Each class of sizes has a sample of its own, so that a few huge requests are not missed. */
enum { SAMPLED = 16384, SHORTEST_CYCLE = 251, SIZE_CLASSES = 16, STEPS_PER_UNIT = 20 };

struct iop_weighted_request {
    uint64_t offset, size;
    double weight;
};

static unsigned class_of(const struct iop_local *local, const struct iop_actor *actor) {
    if (local->piece.bytes == 0 || (actor && local->actor != actor))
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
}

void iop_workload_set(struct iop_workload *workload, const struct iop_local *locals, size_t count,
                      const struct iop_actor *actor) {
    uint64_t requests[SIZE_CLASSES + 1] = { 0 }, wanted = IOP_MAX(SAMPLED, 256 * workload->servers);
    struct sieve sieves[SIZE_CLASSES];
    for (size_t i = 0; i < count; i++)
        requests[class_of(&locals[i], actor)] += locals[i].piece.requests;
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        uint64_t cycle = prime_from(IOP_MAX(SHORTEST_CYCLE, requests[i] / wanted + 1));
        sieves[i] = (struct sieve){ cycle, cycle * wanted / IOP_MAX(requests[i], wanted), 0 };
    }
    workload->requests.count = 0;
    for (size_t i = 0; i < count; i++)
        if (class_of(&locals[i], actor) < SIZE_CLASSES)
            sift(workload, &locals[i].piece, &sieves[class_of(&locals[i], actor)]);
}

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

static int compare_steps(double a, double b) {
    return IOP_COMPARE(floor(a * STEPS_PER_UNIT + 1e-6), floor(b * STEPS_PER_UNIT + 1e-6));
}

int iop_compare_merit(const struct iop_rating *a, const struct iop_rating *b) {
    int order = compare_steps(a->balance, b->balance);
    return order ? order : compare_steps(a->pieces, b->pieces);
}

int iop_compare_ratings(const void *a, const void *b) {
    const struct iop_rating *x = a, *y = b;
    int order = iop_compare_merit(x, y);
    order = order ? order : IOP_COMPARE(x->stripe_size, y->stripe_size);
    return order ? order : IOP_COMPARE(x->stripe_count, y->stripe_count);
}
