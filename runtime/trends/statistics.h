/* The tests of significance that the trends rest on. */
#ifndef IOP_RUNTIME_TRENDS_STATISTICS_H
#define IOP_RUNTIME_TRENDS_STATISTICS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct iop_point {
    double x, y;
};

/* Pearson's R with its two-sided p-value, and the least-squares line of y on x. */
struct iop_fit {
    double r, p, slope;
    struct iop_point mean;
};

/* Returns false for fewer than three points, or if either side is constant. The line is then level,
 * and R and p are NAN. */
bool iop_fit_points(const struct iop_point *points, size_t count, struct iop_fit *fit);

/* The regularised incomplete beta function I_x(a, b). */
double iop_incomplete_beta(double x, double a, double b);

/* The probability of `hits` or more in so many tests. */
double iop_binomial_tail(uint64_t hits, uint64_t tests, double chance);

/* Sorts the values. NAN if there are none. */
double iop_median(double *values, size_t count);

#endif
