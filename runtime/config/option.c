#include "runtime/config/option.h"

#include "runtime/base/calendar.h"
#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "schemas/formats/buffer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static int parse_flag(const char *text, bool *flag, struct iop_error *err) {
    static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };
    for (size_t i = 0; i < sizeof words / sizeof words[0]; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *flag = i % 2;
            return 0;
        }
    }
    return iop_fail(err, "expected true or false, got \"%s\"", text);
}

static int parse_choice(const char *const *choices, const char *text, unsigned *choice,
                        struct iop_error *err) {
    for (*choice = 0; choices[*choice]; ++*choice)
        if (strcasecmp(text, choices[*choice]) == 0)
            return 0;
    struct iop_buffer list = { 0 };
    for (size_t i = 0; choices[i]; i++)
        iop_buffer_printf(&list, "%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    iop_error_set(err, "expected %s, got \"%s\"", iop_buffer_text(&list), text);
    iop_buffer_free(&list);
    return -1;
}

static int parse_real(const char *text, double *real, struct iop_error *err) {
    char *end = NULL;
    *real = strtod(text, &end);
    if (*end || !isfinite(*real) || *real <= 0)
        return iop_fail(err, "expected a number above zero, got \"%s\"", text);
    return 0;
}

static bool is_time_of_day(const char *text) {
    size_t digits = strspn(text, "0123456789");
    return digits >= 1 && digits <= 2 && text[digits] == ':';
}

/* As in 13.20. */
static bool is_dotted_time_of_day(const char *text) {
    size_t digits = strspn(text, "0123456789");
    return digits >= 1 && digits <= 2 && text[digits] == '.' && strlen(text) == digits + 3 &&
           strspn(text + digits + 1, "0123456789") == 2;
}

/* The last time that clocks showed it. They may have skipped it today, or shown it twice. */
static int parse_time_of_day(const char *text, iop_time now, iop_time *time,
                             struct iop_error *err) {
    for (iop_time day = now; day > now - 3 * IOP_DAY; day -= IOP_DAY / 2) {
        struct iop_moment moment;
        char *dated = iop_format("%.10s %s", iop_time_label(day).text, text);
        int rc = iop_parse_moment(dated, &moment, err);
        free(dated);
        if (rc == 0 && moment.earlier <= now) {
            *time = moment.later <= now ? moment.later : moment.earlier;
            return 0;
        }
    }
    return iop_fail(err, "expected a time of day such as 03:12, got \"%.60s\"", text);
}

/* The last two digits are the minutes, and the first `hour_digits` the hour. */
static int parse_without_colon(const char *text, size_t hour_digits, iop_time now, iop_time *time,
                               struct iop_error *err) {
    char *usual = iop_format("%.*s:%s", (int)hour_digits, text, text + strlen(text) - 2);
    int rc = parse_time_of_day(usual, now, time, err);
    free(usual);
    return rc;
}

int iop_parse_time(const char *text, iop_time now, iop_time *time, struct iop_error *err) {
    struct iop_moment moment;
    iop_time ago = 0;
    if (is_dotted_time_of_day(text))
        return parse_without_colon(text, strlen(text) - 3, now, time, err);
    if (is_time_of_day(text))
        return parse_time_of_day(text, now, time, err);
    if (*text && text[strlen(text) - 1] >= 'a' && iop_parse_duration(text, &ago, err) == 0)
        moment.earlier = now - ago;
    else if (iop_parse_moment(text, &moment, err) != 0)
        return -1;
    *time = moment.earlier;
    return 0;
}

int iop_refuse_short_number(const char *text, iop_time time, struct iop_error *err) {
    if (time > 0 && time < IOP_PLAUSIBLE_TIME && !text[strspn(text, "0123456789.,")])
        return iop_fail(err,
                        "expected a time of day such as 13:20 or a date such as 2024-03-04, got "
                        "\"%.60s\"",
                        text);
    return 0;
}

int iop_parse_typed_moment(const char *text, iop_time now, iop_time *time, struct iop_error *err) {
    size_t digits = strspn(text, "0123456789");
    if (now < IOP_PLAUSIBLE_TIME) /* the data's own clock begins at zero */
        return iop_parse_time(text, now, time, err);
    if (!text[digits] && (digits == 3 || digits == 4))
        return parse_without_colon(text, digits - 2, now, time, err);
    if (iop_parse_time(text, now, time, err) != 0)
        return -1;
    return iop_refuse_short_number(text, IOP_MAX(*time, 1), err); /* 0 is no moment either */
}

/* "5m" is five minutes, and "5M" five mebibytes. */
static int parse_amount(const char *text, double *amount, struct iop_error *err) {
    iop_time duration = 0;
    uint64_t bytes = 0;
    char *end = NULL;
    *amount = strtod(text, &end);
    const char *unit = iop_skip_blanks(end);
    bool is_plain =
        !*unit || strcmp(unit, "/s") == 0 || strcmp(unit, "k") == 0 || strcmp(unit, "%") == 0;
    if (end > text && is_plain && *amount >= 0 && *amount < 1e30)
        *amount = *unit == '%' ? *amount / 100 : *unit == 'k' ? *amount * 1000 : *amount;
    else if (iop_parse_duration(text, &duration, err) == 0)
        *amount = iop_seconds(duration);
    else if (iop_parse_size(text, &bytes, err) == 0)
        *amount = (double)bytes;
    else
        return iop_fail(err, "expected an amount such as 2000, 90%%, 20ms or 200MiB/s, got \"%s\"",
                        text);
    return 0;
}

static int check_range(const struct iop_option *option, uint64_t value, const char *text,
                       struct iop_error *err) {
    if (value >= option->min && (option->max == 0 || value <= option->max))
        return 0;
    const char *bound = value < option->min ? "at least" : "at most";
    uint64_t limit = value < option->min ? option->min : option->max;
    if (option->type == IOP_OPT_COUNT)
        return iop_fail(err, "expected %s %" PRIu64 ", got \"%s\"", bound, limit, text);
    struct iop_label label = option->type == IOP_OPT_SIZE ? iop_size_label((double)limit)
                                                          : iop_duration_label((double)limit / 1e6);
    return iop_fail(err, "expected %s %s, got \"%s\"", bound, label.text, text);
}

int iop_option_parse(const struct iop_option *option, const char *text, void *base,
                     struct iop_error *err) {
    void *place = (char *)base + option->offset;
    switch (option->type) {
    case IOP_OPT_TEXT:
        *(const char **)place = text;
        if (!*text)
            return iop_fail(err, "expected a value, got nothing");
        return option->check ? option->check(text, err) : 0;
    case IOP_OPT_FLAG:
        return parse_flag(text, place, err);
    case IOP_OPT_CHOICE:
        return parse_choice(option->choices, text, place, err);
    case IOP_OPT_REAL:
        return parse_real(text, place, err);
    case IOP_OPT_AMOUNT:
        return parse_amount(text, place, err);
    case IOP_OPT_TIME:
        return iop_parse_time(text, iop_wall_clock(), place, err);
    case IOP_OPT_COUNT:
        if (!iop_scan_count(text, place))
            return iop_fail(err, "expected a whole number, got \"%s\"", text);
        break;
    case IOP_OPT_SIZE:
        if (iop_parse_size(text, place, err) != 0)
            return -1;
        break;
    case IOP_OPT_DURATION:
        if (iop_parse_duration(text, place, err) != 0)
            return -1;
        break;
    }
    return check_range(option, *(const uint64_t *)place, text, err);
}

const struct iop_option *iop_option_named(const struct iop_option *options, const char *name) {
    for (; options && options->name; options++)
        if (strcmp(options->name, name) == 0)
            return options;
    return NULL;
}

const char *iop_option_kind(const struct iop_option *option) {
    static const char *const kinds[] = {
        [IOP_OPT_TEXT] = "TEXT",         [IOP_OPT_FLAG] = "BOOL",   [IOP_OPT_COUNT] = "N",
        [IOP_OPT_SIZE] = "SIZE",         [IOP_OPT_TIME] = "TIME",   [IOP_OPT_REAL] = "NUMBER",
        [IOP_OPT_DURATION] = "DURATION", [IOP_OPT_CHOICE] = "WORD", [IOP_OPT_AMOUNT] = "AMOUNT",
    };
    return kinds[option->type];
}
