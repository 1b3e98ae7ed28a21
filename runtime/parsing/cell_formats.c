#include "runtime/parsing/cell_formats.h"

#include "runtime/base/memory.h"
#include "runtime/base/scan.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_DIGITS = 48 };

/* A number without its punctuation. */
struct numeral {
    char digit[MOST_DIGITS];
    long count, whole; /* digits in all, and before the decimal mark */
};

bool iop_spells_nothing(const char *text) {
    static const char *const words[] = { "",    "-",    "NA",   "N/A",    "#N/A",
                                         "NaN", "null", "None", "Unknown" };
    for (size_t i = 0; i < IOP_COUNT_OF(words) && !iop_is_digit(*text); i++)
        if (strcasecmp(text, words[i]) == 0)
            return true;
    return false;
}

static unsigned mark_for(char sign, bool is_decimal) {
    return (sign == '.') == is_decimal ? IOP_DECIMAL_POINT : IOP_DECIMAL_COMMA;
}

/* What the text itself tells. Only the likes of 1.234 and 1,234 leave it in doubt. */
static unsigned mark_shown(const char *text, bool *in_doubt) {
    const char *first = strpbrk(text, ".,"), *last = first;
    if (!first)
        return IOP_ANY_MARK;
    for (const char *next = first; next; next = strpbrk(next + 1, ".,"))
        last = next;
    if (last != first)
        return mark_for(*last, *last != *first);
    *in_doubt = first > text && first - text <= 3 && *text != '0' && strlen(first) == 4 &&
                strspn(first + 1, "0123456789") == 3;
    return *in_doubt ? IOP_ANY_MARK : mark_for(*first, true);
}

bool iop_mark_is_in_doubt(const struct iop_cell_format *spelling, const char *text) {
    bool in_doubt = false;
    if (!spelling->given.decimal_mark && !spelling->seen.decimal_mark)
        mark_shown(text, &in_doubt);
    return in_doubt;
}

/* The length of the separator of thousands at `text`, or 0. Some are no-break spaces. */
static size_t separator_length(const char *text, char decimal) {
    static const char *const others[] = { " ", "'", "\u00a0", "\u202f", "\u2019", "\xa0" };
    for (size_t i = 0; i < IOP_COUNT_OF(others); i++)
        if (iop_starts_with(text, others[i]))
            return strlen(others[i]);
    return *text == (decimal == '.' ? ',' : '.');
}

/* Returns how many there were, or 0 if that is too many. */
static long take_digits(const char **text, struct numeral *numeral) {
    long length = (long)strspn(*text, "0123456789");
    if (length > MOST_DIGITS - numeral->count)
        return 0;
    memcpy(numeral->digit + numeral->count, *text, (size_t)length);
    numeral->count += length;
    *text += length;
    return length;
}

static bool scan_numeral(const char *text, char decimal, struct numeral *numeral) {
    long group = take_digits(&text, numeral);
    for (size_t gap = 0; group > 0 && (gap = separator_length(text, decimal));) {
        text += gap;
        if (group > 3 || take_digits(&text, numeral) != 3)
            return false;
    }
    numeral->whole = numeral->count;
    if (*text == decimal) {
        text++;
        take_digits(&text, numeral);
    }
    if (*text == 'e' || *text == 'E') {
        uint64_t power = 0;
        bool down = text[1] == '-';
        text = iop_scan_digits(text + 1 + (down || text[1] == '+'), &power);
        if (!text || power > MOST_DIGITS)
            return false;
        numeral->whole += down ? -(long)power : (long)power;
    }
    return group > 0 && *text == '\0';
}

static int digit_at(const struct numeral *numeral, long index) {
    return index >= 0 && index < numeral->count ? numeral->digit[index] - '0' : 0;
}

/* Rounds to the nearest count, and returns why that is not exact, or NULL. */
static const char *evaluate(const struct numeral *numeral, uint64_t *count) {
    *count = 0;
    for (long i = 0; i < numeral->whole; i++)
        *count = IOP_MIN(*count, INT64_MAX / 10 + 1) * 10 + (uint64_t)digit_at(numeral, i);
    *count += digit_at(numeral, numeral->whole) >= 5;
    for (long i = IOP_MAX(numeral->whole, 0); i < numeral->count; i++)
        if (digit_at(numeral, i) != 0)
            return "is not a whole number";
    return numeral->whole > numeral->count && *count ? "may have lost its last digits" : NULL;
}

int iop_read_count(struct iop_cell_format *spelling, const char *text, uint64_t *count,
                   struct iop_error *err) {
    if (iop_scan_count(text, count))
        return 0;
    struct numeral numeral = { 0 };
    bool in_doubt = false;
    unsigned shown = mark_shown(text, &in_doubt);
    unsigned mark = spelling->given.decimal_mark ? spelling->given.decimal_mark
                    : shown                      ? shown
                                                 : spelling->seen.decimal_mark;
    spelling->is_unclear |= in_doubt && !mark;
    if (in_doubt && !mark)
        return iop_fail(err, "the %c in %s could mark decimals or thousands; give --decimal-mark",
                        *strpbrk(text, ".,"), text);
    if (!scan_numeral(text, mark == IOP_DECIMAL_COMMA ? ',' : '.', &numeral))
        return iop_fail(err, "expected a count, got \"%.60s\"", text);
    spelling->seen.decimal_mark = mark;
    const char *flaw = evaluate(&numeral, count);
    if (*count > INT64_MAX)
        return iop_fail(err, "%s is not below 2^63", text);
    spelling->is_unclear |= flaw && !spelling->rounded;
    if (flaw && !spelling->rounded)
        return iop_fail(err, "%s %s; save exact counts, or add -o tables.rounded=true", text, flaw);
    return 0;
}

/* Into `plain`, which is as long, as strtod takes it. Returns false if thousands are out of step.
 */
static bool spell_plainly(const char *text, char decimal, char *plain) {
    for (const char *at = text; *at;) {
        size_t gap = separator_length(at, decimal);
        if (gap && (at == text || strspn(at + gap, "0123456789") != 3))
            return false;
        if (!gap)
            *plain++ = (char)(*at == decimal ? '.' : *at);
        at += gap ? gap : 1;
    }
    *plain = '\0';
    return true;
}

/* Unlike in a count, a mark that is in doubt is most likely the decimal one. */
bool iop_read_real(struct iop_cell_format *spelling, const char *text, double *real) {
    char bare[2 * MOST_DIGITS], plain[sizeof bare], *end = NULL;
    size_t length = strlen(text);
    while (length > 0 && strchr("% ", text[length - 1]))
        length--;
    if (length >= sizeof bare)
        return false;
    memcpy(bare, text, length);
    bare[length] = '\0';
    bool in_doubt = false;
    unsigned shown = mark_shown(bare + (*bare == '-'), &in_doubt);
    unsigned mark = spelling->given.decimal_mark ? spelling->given.decimal_mark
                    : shown                      ? shown
                                                 : spelling->seen.decimal_mark;
    bool has_comma = mark ? mark == IOP_DECIMAL_COMMA : strchr(bare, ',') != NULL;
    if (!spell_plainly(bare, has_comma ? ',' : '.', plain) ||
        plain[strspn(plain, "0123456789+-.eE")])
        return false;
    *real = strtod(plain, &end);
    if (end == plain || *end || !isfinite(*real))
        return false;
    spelling->seen.decimal_mark = mark;
    return true;
}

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
