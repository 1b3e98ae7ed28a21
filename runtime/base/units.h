/* Parses and prints sizes and durations as people write them, so that settings, messages and
 * reports all spell them alike. */
#ifndef IOP_RUNTIME_BASE_UNITS_H
#define IOP_RUNTIME_BASE_UNITS_H

#include "runtime/base/error.h"
#include "schemas/records/input.h"

/* "1MiB", "1.5GB", "4Gbit/s", or bare bytes. */
int iop_parse_size(const char *text, uint64_t *bytes, struct iop_error *err);

/* Whether it has a unit such as Gb/s, which means bits to some and bytes to others. */
bool iop_may_be_bits(const char *text);

/* "200ms", "14d", "1h30m", or bare seconds. */
int iop_parse_duration(const char *text, iop_time *duration, struct iop_error *err);

/* Returned by value, so that it can stand among the arguments of a printf. */
struct iop_label {
    char text[48];
};

/* Each of these gives "-" for NAN. */
struct iop_label iop_size_label(double bytes);
struct iop_label iop_rate_label(double bytes_per_second);
struct iop_label iop_probe_rate_label(const char *op, double rate);
struct iop_label iop_count_label(double count);
struct iop_label iop_duration_label(double seconds);
struct iop_label iop_percent_label(double fraction);
struct iop_label iop_ratio_label(double ratio);

/* NAN for IOP_NO_COUNT. */
double iop_count_as_real(uint64_t count);

static inline double iop_seconds(iop_time duration) {
    return (double)duration / 1e6;
}

#endif
