#include "runtime/base/scan.h"
#include "runtime/parsing/cell_formats.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Spreadsheets count days from 30 December 1899. These are 1970, 2000 and 2100. */
enum { DAY_OF_EPOCH = 25569, FIRST_DAY = 36526, LAST_DAY = 73051 };

/* A day's number with fewer than nine decimals does not tell fractions of a second. */
static int read_serial_day(uint64_t day, const char *decimals, struct iop_moment *moment,
                           struct iop_error *err) {
    char text[64];
    struct tm fields;
    snprintf(text, sizeof text, "0.%.20s", decimals);
    long long step = strlen(decimals) < 9 ? 1000 : 1;
    long long milliseconds = llround(strtod(text, NULL) * 864e5 / (double)step) * step;
    time_t as_utc = (time_t)(day - DAY_OF_EPOCH) * 86400 + milliseconds / 1000;
    size_t length = strftime(text, sizeof text, "%FT%T", gmtime_r(&as_utc, &fields));
    snprintf(text + length, sizeof text - length, ".%03lld", milliseconds % 1000);
    return iop_parse_moment(text, moment, err);
}

/* A bare number's size tells its unit. `decimals` has only digits. */
static int read_number(struct iop_cell_format *spelling, const char *text, uint64_t number,
                       const char *decimals, struct iop_moment *moment, struct iop_error *err) {
    const uint64_t first = 1000000000, limit = IOP_TIME_LIMIT / IOP_SECOND;
    if (number >= FIRST_DAY && number < LAST_DAY && !spelling->counts_seconds)
        return read_serial_day(number, decimals, moment, err);
    spelling->counts_seconds |= number < FIRST_DAY;
    for (uint64_t unit = 1000; unit <= first; unit *= 1000) {
        if (number / unit < first || number / unit >= limit)
            continue;
        moment->earlier = moment->later =
            (iop_time)(number / unit * IOP_SECOND + number % unit * IOP_SECOND / unit);
        return 0;
    }
    return iop_parse_moment(text, moment, err);
}

/* Such as 31/01/2024 or 01-31-2024: returns what follows, or NULL. */
static const char *scan_year_last(const char *text, uint64_t part[3]) {
    const char *rest = iop_scan_digits(text, &part[0]);
    char sign = *(rest ? rest : "");
    if ((sign != '/' && sign != '-') || rest - text > 2)
        return NULL;
    rest = iop_scan_digits(rest + 1, &part[1]);
    return rest && *rest == sign ? iop_scan_digits(rest + 1, &part[2]) : NULL;
}

bool iop_date_order_is_in_doubt(const struct iop_cell_format *spelling, const char *text) {
    uint64_t part[3];
    return !spelling->given.date_order && !spelling->seen.date_order &&
           scan_year_last(text, part) && part[0] != part[1] && part[0] <= 12 && part[1] <= 12 &&
           part[2] >= 100;
}

static int read_year_last(struct iop_cell_format *spelling, const char *text,
                          const uint64_t part[3], const char *rest, struct iop_moment *moment,
                          struct iop_error *err) {
    char in_order[128];
    unsigned order = spelling->given.date_order;
    if (!order && part[2] >= 100) { /* a year of two digits might as well be the day */
        order = spelling->seen.date_order ? spelling->seen.date_order
                : part[0] > 12            ? IOP_DAY_FIRST
                : part[1] > 12            ? IOP_MONTH_FIRST
                                          : IOP_ANY_ORDER;
    }
    if (!order && (part[0] != part[1] || part[2] < 100)) {
        spelling->is_unclear = true;
        return iop_fail(err,
                        "in %.60s, day and month could be either way round; give --date-order "
                        "dmy or mdy",
                        text);
    }
    bool day_first = order == IOP_DAY_FIRST;
    /* A date that is right only the other way round puts all the others in doubt. */
    spelling->is_unclear |= part[day_first] > 12 && part[day_first] <= 31 && part[!day_first] <= 12;
    snprintf(in_order, sizeof in_order, "%" PRIu64 "-%02" PRIu64 "-%02" PRIu64 "%.60s",
             part[2] + (part[2] < 100 ? 2000 : 0), part[day_first], part[!day_first], rest);
    if (iop_parse_moment(in_order, moment, err) != 0)
        return iop_fail_at(err, "%.60s, with the %s first", text, day_first ? "day" : "month");
    spelling->seen.date_order = order;
    return 0;
}

int iop_read_moment(struct iop_cell_format *spelling, const char *text, struct iop_moment *moment,
                    struct iop_error *err) {
    uint64_t number = 0, part[3];
    const char *rest = iop_scan_digits(text, &number);
    const char *decimals = rest ? rest + (*rest == '.' || *rest == ',') : NULL;
    if (decimals && !decimals[strspn(decimals, "0123456789")])
        return read_number(spelling, text, number, decimals, moment, err);
    rest = scan_year_last(text, part);
    if (rest)
        return read_year_last(spelling, text, part, rest, moment, err);
    if (iop_parse_moment(text, moment, err) == 0)
        return 0;
    /* Seconds since 1970 that a spreadsheet has dressed up as a count. */
    char digits[24];
    if (iop_read_count(&(struct iop_cell_format){ 0 }, text, &number, &(struct iop_error){ "" }) !=
        0)
        return -1;
    snprintf(digits, sizeof digits, "%" PRIu64, number);
    return read_number(spelling, digits, number, "", moment, err);
}
