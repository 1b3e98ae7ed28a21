#include "runtime/base/calendar.h"

#include "runtime/base/memory.h"
#include "runtime/base/scan.h"

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

/* Reads "Z", "UTC", "+02", "+0200" or "+02:00" as the whole of `text`. */
static bool scan_offset(const char *text, long *seconds) {
    *seconds = 0;
    if (strcmp(text, "Z") == 0 || strcasecmp(text, "UTC") == 0 || strcasecmp(text, "GMT") == 0)
        return true;
    struct tm fields = { 0 };
    const char *end = *text == '+' || *text == '-' ? strptime(text, "%z", &fields) : NULL;
    *seconds = fields.tm_gmtoff;
    return end && *end == '\0' && labs(*seconds) <= 24L * 3600;
}

int iop_set_timezone(const char *zone, struct iop_error *err) {
    long offset = 0;
    char rule[4096];
    if (strcmp(zone, "local") == 0) {
        tzset();
        return 0;
    }
    if (scan_offset(zone, &offset)) { /* POSIX counts offsets westward */
        long minutes = labs(offset) / 60;
        snprintf(rule, sizeof rule, offset ? "<%c%02ld%02ld>%c%ld:%02ld" : "UTC0",
                 offset < 0 ? '-' : '+', minutes / 60, minutes % 60, offset < 0 ? '+' : '-',
                 minutes / 60, minutes % 60);
    } else { /* the C library would take an unknown name for UTC */
        struct stat status;
        const char *folder = getenv("TZDIR");
        snprintf(rule, sizeof rule, ":%s/%s", folder ? folder : "/usr/share/zoneinfo", zone);
        if (stat(rule + 1, &status) != 0 || !S_ISREG(status.st_mode))
            return iop_fail(err, "unknown time zone \"%s\"; try UTC, Europe/Berlin or +02:00",
                            zone);
    }
    setenv("TZ", rule, 1);
    tzset();
    return 0;
}

static const char *scan_fraction(const char *text, iop_time *microseconds) {
    *microseconds = 0;
    if ((*text != '.' && *text != ',') || !iop_is_digit(text[1]))
        return text;
    text++;
    for (iop_time weight = IOP_SECOND / 10; iop_is_digit(*text); weight /= 10)
        *microseconds += (*text++ - '0') * weight;
    return text;
}

static const char *scan_first_of(const char *text, const char *const *formats, struct tm *fields) {
    for (; *formats; formats++) {
        struct tm tried = *fields;
        const char *end = strptime(text, *formats, &tried);
        if (end && tried.tm_year >= 70 && tried.tm_year < 300) {
            *fields = tried;
            return end;
        }
    }
    return NULL;
}

/* A date and time as it was written. */
struct written {
    struct tm fields;
    iop_time fraction;
    char zone[16];
};

static const char *scan_zone(const char *text, struct written *date) {
    size_t length = IOP_MIN(strcspn(text, " "), sizeof date->zone - 1);
    memcpy(date->zone, text, length);
    return iop_skip_blanks(text + length);
}

/* As ctime and date(1) have it, with the year last: "Mar  1 10:00:00 CET 2024". */
static const char *scan_ctime(const char *text, struct written *date) {
    static const char *const year[] = { "%Y", NULL };
    const char *rest = strptime(text, "%b %d %H:%M:%S ", &date->fields);
    if (rest && !iop_is_digit(*rest))
        rest = scan_zone(rest, date);
    return rest ? scan_first_of(rest, year, &date->fields) : NULL;
}

static const char *scan_date_and_time(const char *text, struct written *date) {
    static const char *const dates[] = { "%Y-%m-%d",  "%Y/%m/%d", "%d.%m.%Y", "%Y.%m.%d",
                                         "%d.%m.%y",  "%d %b %Y", "%d-%b-%Y", "%d-%b-%y",
                                         "%b %d, %Y", "%b %d %Y", NULL };
    static const char *const times[] = { "T%H:%M:%S", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S",
                                         "T%H:%M",    " %H:%M",       "",          NULL };
    static const char *const compact[] = { "%Y%m%dT%H%M%S", "%Y%m%d%H%M%S", NULL };
    size_t digits = strspn(text, "0123456789");
    const char *rest = digits == 14 || (digits == 8 && text[8] == 'T' && strlen(text) >= 15)
                           ? scan_first_of(text, compact, &date->fields)
                           : scan_first_of(text, dates, &date->fields);
    rest = rest ? scan_first_of(rest + (*rest == ','), times, &date->fields) : NULL;
    return rest ? scan_zone(iop_skip_blanks(scan_fraction(rest, &date->fraction)), date) : NULL;
}

static bool scan_date(const char *text, struct written *date) {
    const char *past_weekday = strptime(text, "%a", &(struct tm){ 0 });
    text = past_weekday ? past_weekday + strspn(past_weekday, ", ") : text;
    const char *rest = scan_ctime(text, date);
    if (!rest) {
        *date = (struct written){ 0 };
        rest = scan_date_and_time(text, date);
    }
    struct tm normal = date->fields;
    timegm(&normal);
    return rest && !*rest && normal.tm_mday == date->fields.tm_mday;
}

/* Tries the offsets in effect a day before and a day after. A zone's name, such as CEST, is known
 * only if it is the program's own. */
static bool resolve_local(time_t as_utc, const char *zone, time_t *earlier, time_t *later) {
    bool found = false;
    for (time_t shift = -86400; shift <= 86400; shift += 2L * 86400) {
        struct tm near, check;
        localtime_r(&(time_t){ as_utc + shift }, &near);
        time_t candidate = as_utc - near.tm_gmtoff;
        if (localtime_r(&candidate, &check)->tm_gmtoff != near.tm_gmtoff ||
            (*zone && strcmp(zone, check.tm_zone) != 0))
            continue;
        *earlier = found ? *earlier : candidate;
        *later = candidate;
        found = true;
    }
    return found;
}

static int parse_date(const char *text, struct iop_moment *moment, struct iop_error *err) {
    struct written date = { 0 };
    long offset = 0;
    if (!scan_date(text, &date))
        return iop_fail(err,
                        "expected a time such as 2024-03-31T14:05:00 or seconds since 1970, got "
                        "\"%.60s\"",
                        text);
    bool has_offset = scan_offset(date.zone, &offset);
    time_t earlier = timegm(&date.fields) - (has_offset ? offset : 0), later = earlier;
    if (!has_offset && !resolve_local(earlier, date.zone, &earlier, &later))
        return *date.zone
                   ? iop_fail(err, "%.60s is not in this time zone; check --timezone", text)
                   : iop_fail(err, "clocks skip %s in this time zone; check --timezone", text);
    if (earlier < 0 || later >= IOP_TIME_LIMIT / IOP_SECOND)
        return iop_fail(err, "%s is %s", text, earlier < 0 ? "before 1970" : "after 2199");
    moment->earlier = earlier * IOP_SECOND + date.fraction;
    moment->later = later * IOP_SECOND + date.fraction;
    return 0;
}

int iop_parse_moment(const char *text, struct iop_moment *moment, struct iop_error *err) {
    uint64_t seconds = 0;
    iop_time fraction = 0;
    const char *rest = iop_scan_digits(text, &seconds);
    if (!rest || *scan_fraction(rest, &fraction) || seconds >= IOP_TIME_LIMIT / IOP_SECOND)
        return parse_date(text, moment, err);
    moment->earlier = moment->later = (iop_time)seconds * IOP_SECOND + fraction;
    return 0;
}

static struct iop_label format_time(iop_time time, const char *format) {
    struct iop_label label = { "-" };
    struct tm fields;
    if (time != IOP_NO_TIME && localtime_r(&(time_t){ time / IOP_SECOND }, &fields))
        strftime(label.text, sizeof label.text, format, &fields);
    return label;
}

struct iop_label iop_time_label(iop_time time) {
    return format_time(time, "%F %T");
}

struct iop_label iop_zoned_time_label(iop_time time) {
    return format_time(time, "%F %T %Z");
}

struct iop_label iop_date_label(iop_time time) {
    return format_time(time, "%F");
}

iop_time iop_utc_offset(iop_time time) {
    struct tm fields = { 0 };
    localtime_r(&(time_t){ time / IOP_SECOND }, &fields);
    return fields.tm_gmtoff * IOP_SECOND;
}

static iop_time read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * IOP_SECOND + now.tv_nsec / 1000;
}

iop_time iop_wall_clock(void) {
    return read_clock(CLOCK_REALTIME);
}

iop_time iop_steady_clock(void) {
    return read_clock(CLOCK_MONOTONIC);
}

iop_time iop_uptime(void) {
    return read_clock(CLOCK_BOOTTIME);
}

void iop_sleep(iop_time duration) {
    if (duration > 0)
        nanosleep(&(struct timespec){ duration / IOP_SECOND, duration % IOP_SECOND * 1000 }, NULL);
}
