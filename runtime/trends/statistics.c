#include "runtime/trends/statistics.h"

#include "runtime/base/memory.h"

#include <float.h>
#include <math.h>

enum { MOST_TERMS = 20000 };

/* lgamma itself sets a global, and pages are made in several threads. */
static double log_gamma(double x) {
    return lgamma_r(x, &(int){ 0 });
}

static double off_zero(double value) {
    return fabs(value) < 1e-300 ? 1e-300 : value;
}

/* The continued fraction of DLMF 8.17.22, by Lentz's method. It converges fast below the mean. */
static double lower_tail(double x, double a, double b) {
    double fraction = 1, ahead = 1, behind = 0;
    for (int k = 1; k <= MOST_TERMS; k++) {
        double m = floor(k / 2.0);
        double term = x * (k % 2 ? -(a + m) * (a + b + m) : m * (b - m)) / ((a + k - 1) * (a + k));
        behind = 1 / off_zero(1 + term * behind);
        ahead = off_zero(1 + term / ahead);
        fraction *= ahead * behind;
        if (fabs(ahead * behind - 1) <= DBL_EPSILON)
            break;
    }
    double log_beta = log_gamma(a) + log_gamma(b) - log_gamma(a + b);
    return exp(a * log(x) + b * log1p(-x) - log_beta) / (a * fraction);
}

double iop_incomplete_beta(double x, double a, double b) {
    if (x <= 0 || x >= 1)
        return x >= 1;
    return x < (a + 1) / (a + b + 2) ? lower_tail(x, a, b) : 1 - lower_tail(1 - x, b, a);
}

double iop_binomial_tail(uint64_t hits, uint64_t tests, double chance) {
    if (hits == 0 || hits > tests)
        return hits == 0;
    return iop_incomplete_beta(chance, (double)hits, (double)(tests - hits + 1));
}

bool iop_fit_points(const struct iop_point *points, size_t count, struct iop_fit *fit) {
    const struct iop_point *end = points + count;
    struct iop_point reach = { 0, 0 };
    bool x_varies = false, y_varies = false;
    *fit = (struct iop_fit){ .r = NAN, .p = NAN };
    for (const struct iop_point *point = points; point < end; point++) {
        fit->mean.x += point->x / (double)count;
        fit->mean.y += point->y / (double)count;
        reach = (struct iop_point){ fmax(reach.x, fabs(point->x)), fmax(reach.y, fabs(point->y)) };
        x_varies |= point->x != points->x;
        y_varies |= point->y != points->y;
    }
    if (count < 3 || !x_varies || !y_varies)
        return false;
    /* In units of the largest value, so that no square overflows or vanishes. */
    double xx = 0, yy = 0, xy = 0;
    for (const struct iop_point *point = points; point < end; point++) {
        double x = point->x / reach.x - fit->mean.x / reach.x;
        double y = point->y / reach.y - fit->mean.y / reach.y;
        xx += x * x;
        yy += y * y;
        xy += x * y;
    }
    if (!(xx * yy > 0))
        return false;
    fit->slope = xy / xx * (reach.y / reach.x);
    fit->r = fmax(-1, fmin(xy / sqrt(xx * yy), 1));
    fit->p = iop_incomplete_beta((1 - fit->r) * (1 + fit->r), (double)(count - 2) / 2, 0.5);
    return true;
}

static int compare_reals(const void *a, const void *b) {
    return IOP_COMPARE(*(const double *)a, *(const double *)b);
}

double iop_median(double *values, size_t count) {
    if (count == 0)
        return NAN;
    qsort(values, count, sizeof *values, compare_reals);
    return values[(count - 1) / 2] / 2 + values[count / 2] / 2;
}
