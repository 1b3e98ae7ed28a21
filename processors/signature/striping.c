#include "processors/signature/striping.h"

#include <math.h>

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
