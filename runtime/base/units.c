#include "runtime/base/units.h"

#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "schemas/records/probe.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

/* A plain decimal number, without the signs, exponents and hexadecimal that strtod takes. */
static const char *scan_amount(const char *text, long double *amount) {
    size_t length = strspn(text, "0123456789.");
    char *end = NULL;
    *amount = strtold(text, &end);
    return length > 0 && end == text + length ? iop_skip_blanks(end) : NULL;
}

/* 0 if it is no unit of size. A bare "M" is binary, as in dd and lfs. */
static long double size_unit(const char *unit) {
    static const char prefixes[] = "KMGTP";
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    long double power = prefix ? (long double)(prefix - prefixes + 1) : 0;
    unit += prefix != NULL;
    bool binary = prefix && (*unit == 'i' || *unit == '\0' || *unit == '/');
    unit += prefix && *unit == 'i';
    long double factor = powl(binary ? 1024 : 1000, power);
    if (strncasecmp(unit, "bit", 3) == 0) {
        factor /= 8;
        unit += 3;
    } else if (*unit == 'B' || *unit == 'b') {
        unit++;
    }
    return *unit == '\0' || strcmp(unit, "/s") == 0 ? factor : 0;
}

bool iop_may_be_bits(const char *text) {
    const char *end = strstr(text, "b/s");
    if (!end)
        return false;
    end -= end > text && end[-1] == 'i';
    return end > text && strchr("KMGTP", end[-1]);
}

int iop_parse_size(const char *text, uint64_t *bytes, struct iop_error *err) {
    long double amount = 0;
    const char *unit = scan_amount(text, &amount);
    long double factor = unit ? size_unit(unit) : 0;
    if (factor == 0 || amount * factor > 0x1p62L)
        return iop_fail(err, "expected a size such as 4096, 128KiB or 1MiB, got \"%s\"", text);
    if (iop_may_be_bits(text))
        return iop_fail(err, "\"%s\" could be bits or bytes; write B/s or bit/s", text);
    *bytes = (uint64_t)llroundl(amount * factor);
    return 0;
}

static iop_time duration_unit(const char *unit, size_t length) {
    static const struct {
        const char *name;
        iop_time length;
    } units[] = { { "us", 1 },         { "ms", 1000 },        { "s", IOP_SECOND },
                  { "m", IOP_MINUTE }, { "min", IOP_MINUTE }, { "h", IOP_HOUR },
                  { "d", IOP_DAY },    { "w", 7 * IOP_DAY } };
    for (size_t i = 0; i < IOP_COUNT_OF(units); i++)
        if (strlen(units[i].name) == length && strncmp(units[i].name, unit, length) == 0)
            return units[i].length;
    return 0;
}

int iop_parse_duration(const char *text, iop_time *duration, struct iop_error *err) {
    long double total = 0, amount = 0;
    const char *rest = text;
    do {
        const char *unit = scan_amount(rest, &amount);
        size_t length = unit ? strcspn(unit, "0123456789 ") : 0;
        bool bare = unit && *unit == '\0' && rest == text;
        iop_time factor = bare ? IOP_SECOND : unit ? duration_unit(unit, length) : 0;
        total += amount * (long double)factor;
        if (factor == 0 || total > (long double)IOP_TIME_LIMIT)
            return iop_fail(err, "expected a duration such as 200ms, 10s, 5m or 14d, got \"%s\"",
                            text);
        rest = iop_skip_blanks(unit + length);
    } while (*rest);
    *duration = llroundl(total);
    return 0;
}

static const struct iop_label unknown = { "-" };

/* Three significant digits, and whole numbers as they are. */
static struct iop_label scaled_label(double amount, double step, const char *const units[6],
                                     const char *suffix) {
    struct iop_label label;
    size_t unit = 0;
    if (!isfinite(amount))
        return unknown;
    for (; amount >= 999.5 && unit < 5; unit++)
        amount /= step;
    bool whole = unit == 0 && amount == floor(amount);
    int decimals = whole || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2;
    if (amount > 0 && amount < 0.005)
        snprintf(label.text, sizeof label.text, "<0.01%s%s", units[0], suffix);
    else
        snprintf(label.text, sizeof label.text, "%.*f%s%s", decimals, amount, units[unit], suffix);
    return label;
}

static const char *const size_units[] = { " B", " KiB", " MiB", " GiB", " TiB", " PiB" };

struct iop_label iop_size_label(double bytes) {
    return scaled_label(bytes, 1024, size_units, "");
}

struct iop_label iop_rate_label(double bytes_per_second) {
    return scaled_label(bytes_per_second, 1024, size_units, "/s");
}

static const char *const count_units[] = { "", "k", "M", "G", "T", "P" };

struct iop_label iop_probe_rate_label(const char *op, double rate) {
    return iop_is_metadata_op(op) ? scaled_label(rate, 1000, count_units, " ops/s")
                                  : iop_rate_label(rate);
}

struct iop_label iop_count_label(double count) {
    return scaled_label(count, 1000, count_units, "");
}

struct iop_label iop_duration_label(double seconds) {
    struct iop_label label;
    if (!isfinite(seconds))
        return unknown;
    long whole = lround(seconds);
    if (seconds > 0 && seconds < 0.9995)
        snprintf(label.text, sizeof label.text, "%.3gms", seconds * 1000);
    else if (seconds < 59.5)
        snprintf(label.text, sizeof label.text, "%.3gs", seconds);
    else if (whole < 3600)
        snprintf(label.text, sizeof label.text, "%ldm%02lds", whole / 60, whole % 60);
    else if (whole < 86400)
        snprintf(label.text, sizeof label.text, "%ldh%02ldm", whole / 3600, whole / 60 % 60);
    else
        snprintf(label.text, sizeof label.text, "%ldd%02ldh", whole / 86400, whole / 3600 % 24);
    return label;
}

/* "0%" and "100%" are kept for none and all. */
struct iop_label iop_percent_label(double fraction) {
    struct iop_label label;
    if (!isfinite(fraction))
        return unknown;
    if (fraction > 0 && fraction <= 0.005)
        return (struct iop_label){ "<1%" };
    if (fraction >= 0.995 && fraction < 1 - 1e-9)
        return (struct iop_label){ ">99%" };
    snprintf(label.text, sizeof label.text, "%.0f%%", fraction * 100);
    return label;
}

struct iop_label iop_ratio_label(double ratio) {
    struct iop_label label;
    snprintf(label.text, sizeof label.text, "%.2f", ratio);
    return isfinite(ratio) ? label : unknown;
}

double iop_count_as_real(uint64_t count) {
    return count == IOP_NO_COUNT ? (double)NAN : (double)count;
}
