#include "runtime/input/snapshot_stamp.h"

#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"

#include <ctype.h>
#include <stdio.h>

enum { EPOCH_DIGITS = 10, LONGEST_TIME = 47 };

static const char keyword[] = "# iopulse ", nersc_keyword[] = "BEGIN ";

char *iop_find_stamp(char *line) {
    char *hash = strchr(line, '#');
    if (hash)
        return strstr(hash, keyword);
    return *line == 'B' && iop_starts_with(line, nersc_keyword) ? line : NULL;
}

bool iop_is_bare_stamp(const char *line) {
    size_t digits = strspn(line, "0123456789");
    bool is_number = digits > 4 || !line[digits];
    return strlen(line) <= LONGEST_TIME &&
           (is_number ? digits == EPOCH_DIGITS : !!strchr(line, ':')) &&
           iop_parse_moment(line, &(struct iop_moment){ 0 }, &(struct iop_error){ "" }) == 0;
}

static int refuse_ambiguous(const char *text, struct iop_error *err) {
    iop_error_set(err,
                  "%s is ambiguous, because that hour repeats when clocks go back; stamp "
                  "snapshots with date +%%s",
                  text);
    return IOP_UNCLEAR;
}

static int read_time(const char *text, iop_time *time, struct iop_error *err) {
    struct iop_moment moment;
    if (iop_parse_moment(text, &moment, err) != 0)
        return -1;
    if (moment.earlier != moment.later)
        return refuse_ambiguous(text, err);
    *time = moment.earlier;
    return 0;
}

/* Returns the text of the time, or NULL. *node is empty if the stamp names none. */
static const char *split_stamp(char *text, const char **node) {
    *node = "";
    if (!iop_starts_with(text, keyword))
        return iop_trim(text + (*text == 'B' ? strlen(nersc_keyword) : 0));
    char *rest = text + strlen(keyword);
    const char *time = iop_next_word(&rest);
    *node = iop_next_word(&rest);
    return *iop_next_word(&rest) || strchr(*node, ':') ? NULL : time;
}

/* Only a stamp with a date can be ambiguous, so only those are counted. */
static bool note_stamp(void *context, struct iop_line *line) {
    struct iop_stamp_order *order = context;
    struct iop_placed_time placed = { .position = order->count + 1 };
    char *stamp = iop_find_stamp(line->text);
    stamp = stamp || !iop_is_bare_stamp(line->text) ? stamp : line->text;
    const char *time = stamp ? split_stamp(stamp, &placed.series) : NULL;
    if (time && strchr(time, ':') &&
        iop_parse_moment(time, &placed.moment, &(struct iop_error){ "" }) == 0) {
        order->count++;
        iop_repeated_hour_note(&order->hour, &placed);
    }
    return true;
}

int iop_read_stamp(char *text, const struct iop_producer_host *host, struct iop_stamp_order *order,
                   struct iop_stamp *stamp, struct iop_error *err) {
    struct iop_placed_time placed = { 0 };
    const char *time = split_stamp(text, &placed.series);
    stamp->time = IOP_NO_TIME;
    if (!time)
        return iop_fail(err, "expected \"# iopulse TIME NODE\", with no space in the time");
    if (iop_parse_moment(time, &placed.moment, err) != 0)
        return -1;
    placed.position = order->count += strchr(time, ':') != NULL;
    if (*placed.series && iop_intern_checked(host->names, placed.series, &stamp->node, err) != 0)
        return -1;
    if (!order->is_known)
        iop_repeated_hour_note(&order->hour, &placed);
    if (placed.moment.earlier == placed.moment.later) {
        stamp->time = placed.moment.earlier;
        return 0;
    }
    if (!order->is_known && host->look_ahead) {
        host->look_ahead(host->file, note_stamp, order);
        order->count = placed.position;
        order->is_known = true;
    }
    stamp->time = order->is_known ? iop_repeated_hour_settle(&order->hour, &placed) : IOP_NO_TIME;
    return stamp->time == IOP_NO_TIME ? refuse_ambiguous(time, err) : 0;
}

/* Takes `count` digits, after one of the separators or none. */
static bool take_digits(const char **at, const char *separators, size_t count) {
    const char *digits = *at + (**at && strchr(separators, **at));
    if (strspn(digits, "0123456789") < count)
        return false;
    *at = digits + count;
    return true;
}

/* Spells the time that begins at `text` as iop_parse_moment reads it, if there is one. */
static bool spell_time(const char *text, struct iop_label *time) {
    if (*text == '1' && strspn(text, "0123456789") == EPOCH_DIGITS &&
        !isalpha((unsigned char)text[EPOCH_DIGITS]))
        return snprintf(time->text, sizeof time->text, "%.*s", EPOCH_DIGITS, text) > 0;
    static const char *const separators[] = { "", "-/", "-/", "T_-. /", ":-_." };
    const char *at = text, *field[5];
    for (size_t i = 0; i < 5; i++) {
        if (!take_digits(&at, separators[i], i ? 2 : 4))
            return false;
        field[i] = at - (i ? 2 : 4);
    }
    const char *seconds = take_digits(&at, ":-_.", 2) ? at - 2 : "00";
    int offset = *at == 'Z' ? 1 : *at == '+' ? 1 + (int)strspn(at + 1, "0123456789:") : 0;
    snprintf(time->text, sizeof time->text, "%.4s-%.2s-%.2sT%.2s:%.2s:%.2s%.*s", field[0], field[1],
             field[2], field[3], field[4], seconds, offset > 6 ? 6 : offset, at);
    return !iop_is_digit(*at) && (iop_starts_with(text, "19") || iop_starts_with(text, "20"));
}

/* The last time counts, because a folder or an archive may have a date of its own. */
int iop_stamp_of_path(const char *path, struct iop_names *names, struct iop_stamp *stamp,
                      struct iop_error *err) {
    struct iop_label time;
    const char *at = NULL;
    for (size_t i = strlen(path); !at && i-- > 0;)
        if ((i == 0 || !isalnum((unsigned char)path[i - 1])) && spell_time(path + i, &time))
            at = path + i;
    if (!at)
        return 0;
    const char *node = at;
    while (node > path && at[-1] == '@' && !strchr("/(", node[-1]))
        node--;
    if (at - node > 1 && at - node <= IOP_NAME_LIMIT + 1)
        stamp->node = iop_intern(names, node, (size_t)(at - node - 1));
    return read_time(time.text, &stamp->time, err);
}

const struct iop_name *iop_node_of_path(const char *path, const struct iop_name *given,
                                        struct iop_names *names) {
    const char *mark = given ? strstr(given->text, IOP_NODE_IN_PATH) : NULL;
    if (!mark)
        return given;
    size_t before = (size_t)(mark - given->text);
    const char *after = mark + strlen(IOP_NODE_IN_PATH);
    for (const char *at = path; *at; at++) {
        /* A member of an archive follows a bracket. */
        if ((at > path && !strchr("/(", at[-1])) || strncmp(at, given->text, before) != 0)
            continue;
        const char *node = at + before, *limit = node + strcspn(node, "/()");
        const char *end = *after ? strstr(node, after) : limit;
        if (end && end > node && end <= limit && end - node <= IOP_NAME_LIMIT)
            return iop_intern(names, node, (size_t)(end - node));
    }
    return NULL;
}

const char *iop_part_named_by(char *line, size_t length) {
    size_t mark = strlen("==> ");
    while (*line == '=' && iop_is_blank(line[length - 1]))
        length--;
    if (*line != '=' || length <= 2 * mark || !iop_starts_with(line, "==> ") ||
        !iop_starts_with(line + length - mark, " <=="))
        return NULL;
    line[length - mark] = '\0';
    return line + mark;
}
