/* Reads jobs from the accounting logs of PBS and Torque, whose lines are "MM/DD/YYYY
 * hh:mm:ss;TYPE;ID;FIELDS". */
#include "runtime/base/calendar.h"
#include "runtime/base/memory.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/hostlist.h"
#include "runtime/plugin/contract.h"

#include <ctype.h>
#include <stdio.h>

/* The KEY=VALUE fields of a PBS accounting record. */

/* NULL for a field that is missing or empty. */
struct pbs_fields {
    const char *user, *account, *name, *start, *end, *hosts, *exit_status;
    const char *queue, *gpu_count, *gpu_list;
    const char *last; /* the value that ends the text, whatever its key */
};

static bool is_quote(char c) {
    return c == '"' || c == '\'';
}

/* Just past the quote that matches the value's first byte and ends a word, or NULL. */
static char *quoted_end(char *value) {
    for (char *at = strchr(value + 1, *value); at; at = strchr(at + 1, *value))
        if (at[1] == ' ' || at[1] == '\0')
            return at + 1;
    return NULL;
}

/* Torque does not quote an account with spaces, so a value goes on until the next key. */
static char *plain_end(char *value) {
    char *end = strchrnul(value, ' '), *equals = strchr(end, '=');
    return equals ? memrchr(end, ' ', (size_t)(equals - end)) : end + strlen(end);
}

/* Once a quote was left open, no later one is looked for: that would take quadratic time. */
static char *value_end(char *value, bool *quotes_close) {
    if (!is_quote(*value) || !*quotes_close)
        return plain_end(value);
    char *end = quoted_end(value);
    *quotes_close = end != NULL;
    return end ? end : plain_end(value);
}

/* Whether one of PBS's keys follows the blank, and does not come again. */
static bool begins_field(const char *blank) {
    static const char *const keys[] = {
        " user=",      " group=",         " account=",       " project=", " queue=",
        " owner=",     " ctime=",         " qtime=",         " etime=",   " start=",
        " end=",       " exec_host=",     " exec_vnode=",    " session=", " Exit_status=",
        " run_count=", " Resource_List.", " resources_used."
    };
    for (size_t i = 0; i < IOP_COUNT_OF(keys); i++)
        if (iop_starts_with(blank, keys[i]))
            return strchr(keys[i], '.') || !strstr(blank + 1, keys[i]);
    return false;
}

/* Whether a field that is needed stands between `from` and `to`, and nowhere else. */
static bool would_lose_field(const struct pbs_fields *before, const char *from, const char *to) {
    const struct {
        const char *key, *value;
    } needed[] = { { " user=", before->user },
                   { " start=", before->start },
                   { " end=", before->end },
                   { " Exit_status=", before->exit_status },
                   { " exec_host=", before->hosts } };
    for (size_t i = 0; i < IOP_COUNT_OF(needed); i++)
        if (!needed[i].value && strstr(from, needed[i].key) && !strstr(to, needed[i].key))
            return true;
    return false;
}

/* A name is written as it is, whatever it holds. Where the fields come in PBS's own order, the
 * queue ends it. In any other, the next key that PBS has does. NULL if there is none. */
static char *name_end(const struct pbs_fields *before, char *name) {
    char *queue = strstr(name, " queue=");
    const char *next = queue ? strchrnul(queue + 1, ' ') : "";
    if ((iop_starts_with(next, " ctime=") || iop_starts_with(next, " start=")) && !before->start &&
        !before->hosts && !would_lose_field(before, name, queue))
        return queue;
    char *blank = strchr(is_quote(*name) && quoted_end(name) ? quoted_end(name) : name, ' ');
    while (blank && !begins_field(blank))
        blank = strchr(blank + 1, ' ');
    return blank;
}

static const char *unquote(char *value) {
    value = iop_trim(value);
    size_t length = strlen(value);
    if (length > 1 && is_quote(*value) && value[length - 1] == *value) {
        value[length - 1] = '\0';
        value++;
    }
    return value;
}

/* Splits the text in place. */
static struct pbs_fields pbs_split(char *text) {
    struct pbs_fields fields = { 0 };
    const struct {
        const char *key, **value;
    } wanted[] = { { "user", &fields.user },
                   { "account", &fields.account },
                   { "jobname", &fields.name },
                   { "start", &fields.start },
                   { "end", &fields.end },
                   { "exec_host", &fields.hosts },
                   { "queue", &fields.queue },
                   { "Resource_List.ngpus", &fields.gpu_count },
                   { "exec_gpus", &fields.gpu_list },
                   { "Exit_status", &fields.exit_status } };
    bool quotes_close = true, has_name = false;
    for (char *value = strchr(text, '='); value; value = strchr(text, '=')) {
        *value++ = '\0';
        const char *key = iop_skip_blanks(text);
        bool is_name = !has_name && strcmp(key, "jobname") == 0;
        char *end = is_name ? name_end(&fields, value) : NULL;
        end = end ? end : value_end(value, &quotes_close);
        has_name |= is_name;
        text = *end ? end + 1 : end;
        *end = '\0';
        fields.last = unquote(value);
        for (size_t i = 0; i < IOP_COUNT_OF(wanted); i++)
            if (*fields.last && !*wanted[i].value && strcmp(key, wanted[i].key) == 0)
                *wanted[i].value = fields.last;
    }
    return fields;
}

/* 9 is any digit, and A any letter. */
static const char prefix_pattern[] = "99/99/9999 99:99:99;A;";
enum { PREFIX_LENGTH = sizeof prefix_pattern - 1, TYPE_AT = PREFIX_LENGTH - 2 };
enum { STARTED = 'S', ENDED = 'E', RERUN = 'R' };

struct pbs {
    struct iop_hosts hosts;
    IOP_VECTOR(uint64_t) listed_in; /* by a name's id: the number of the last list that had it */
    uint64_t lists;
    char dated_prefix[PREFIX_LENGTH]; /* of the latest record that also gave its time in seconds */
    iop_time dated_time;              /* that time, or 0 */
    bool has_begun;
};

static bool has_prefix(const char *text) {
    for (const char *wanted = prefix_pattern; *wanted; wanted++, text++)
        if (*wanted == '9'   ? !iop_is_digit(*text)
            : *wanted == 'A' ? !isalpha((unsigned char)*text)
                             : *text != *wanted)
            return false;
    return true;
}

static int parse_prefix(const char *prefix, const char *zone, struct iop_moment *moment,
                        struct iop_error *err) {
    char text[32];
    snprintf(text, sizeof text, "%.4s-%.2s-%.2sT%.8s%s", prefix + 6, prefix, prefix + 3,
             prefix + 11, zone);
    return iop_parse_moment(text, moment, err);
}

/* The prefix is in local time. An earlier record tells the zone better than --timezone does. */
static int time_of_prefix(const struct pbs *self, const char *prefix, iop_time *time,
                          struct iop_error *err) {
    const iop_time zone_step = 15 * IOP_MINUTE;
    struct iop_moment now, then;
    iop_time offset = 0;
    bool knows_zone = self->dated_time && parse_prefix(self->dated_prefix, "Z", &then, err) == 0;
    if (knows_zone)
        offset = iop_round_down(then.earlier - self->dated_time + zone_step / 2, zone_step);
    if (parse_prefix(prefix, knows_zone ? "Z" : "", &now, err) != 0)
        return -1;
    if (now.earlier != now.later) {
        iop_error_set(err, "%.19s is ambiguous, because that hour repeats when clocks go back",
                      prefix);
        return IOP_UNCLEAR;
    }
    *time = now.earlier - offset;
    return *time > 0 && *time < IOP_TIME_LIMIT ? 0 : iop_fail(err, "%.19s is out of range", prefix);
}

/* A field that is missing or 0 leaves the time unknown. */
static int take_time(const char *key, const char *text, iop_time *time, struct iop_error *err) {
    uint64_t seconds = 0;
    if (text && (!iop_scan_count(text, &seconds) || seconds >= IOP_TIME_LIMIT / IOP_SECOND))
        return iop_fail(err, "%s: expected seconds since 1970, got \"%.40s\"", key, text);
    *time = seconds > 0 ? (iop_time)seconds * IOP_SECOND : IOP_NO_TIME;
    return 0;
}

/* "n1/0*4+n2/0-3,6+n1/1": a host comes once for each chunk, or in Torque for each core. */
static int take_hosts(struct pbs *self, struct iop_names *names, const char *list,
                      struct iop_error *err) {
    self->hosts.count = 0;
    self->lists++;
    for (const char *at = list; *at; at += *at == '+') {
        size_t length = strcspn(at, "/*:+ ");
        if (length == 0 || length > IOP_NAME_LIMIT)
            return iop_fail(err, "exec_host: expected a name of 1 to %d bytes, got \"%.40s\"",
                            IOP_NAME_LIMIT, at);
        const struct iop_name *host = iop_intern(names, at, length);
        uint64_t *listed_in = &IOP_AT(self->listed_in, host->id);
        if (*listed_in != self->lists)
            *IOP_PUSH(self->hosts) = host;
        *listed_in = self->lists;
        if (self->hosts.count > IOP_HOSTLIST_LIMIT)
            return iop_fail(err, "exec_host has more than %d hosts", IOP_HOSTLIST_LIMIT);
        at = strchrnul(at, '+');
    }
    return 0;
}

static const char *state_of(char type, const char *exit_status) {
    if (type != ENDED)
        return type == STARTED ? "RUNNING" : "REQUEUED";
    if (!exit_status)
        return "ENDED";
    return strcmp(exit_status, "0") == 0 ? "COMPLETED" : "FAILED";
}

/* A line without its end may lack a part of its last value. */
static const char *if_whole(const struct pbs_fields *fields, const char *value, bool may_be_cut) {
    return may_be_cut && value == fields->last ? NULL : value;
}

/* PBS counts the GPUs of all chunks, and Torque lists them as in "n1-gpu/0+n1-gpu/1". */
static uint64_t gpus_of(const struct pbs_fields *fields, bool may_be_cut) {
    const char *count = if_whole(fields, fields->gpu_count, may_be_cut);
    const char *list = if_whole(fields, fields->gpu_list, may_be_cut);
    uint64_t gpus = 0;
    if (count)
        return iop_scan_count(count, &gpus) && gpus <= UINT32_MAX ? gpus : IOP_NO_COUNT;
    for (const char *at = list; at; at = strchr(at + 1, '+'))
        gpus++;
    return list ? gpus : IOP_NO_COUNT;
}

/* Whether a line without its end has all that is read of it. */
static bool is_enough(char type, const struct pbs_fields *fields) {
    return fields->hosts && fields->hosts != fields->last && fields->start != fields->last &&
           (type == STARTED || (fields->end && fields->end != fields->last));
}

/* Leaves both times unknown if the record tells of no run. */
static int take_run(struct pbs *self, struct iop_names *names, const char *prefix,
                    const struct pbs_fields *fields, struct iop_job *job, struct iop_error *err) {
    char type = prefix[TYPE_AT];
    iop_time start = 0, end = 0;
    if (take_time("start", fields->start, &start, err) != 0 ||
        take_time("end", type == STARTED ? NULL : fields->end, &end, err) != 0)
        return -1;
    if (type == RERUN && !fields->start) /* Torque's can be bare, and ends whichever run is on */
        return time_of_prefix(self, prefix, &job->end, err);
    if (!fields->start && fields->hosts)
        return iop_fail(err, "the record has no start");
    if (start == IOP_NO_TIME || !fields->hosts)
        return 0;
    if (type == STARTED || end != IOP_NO_TIME) {
        memcpy(self->dated_prefix, prefix, PREFIX_LENGTH);
        self->dated_time = type == STARTED ? start : end;
    } else {
        int rc = time_of_prefix(self, prefix, &end, err);
        if (rc != 0)
            return rc;
    }
    if (type != STARTED && end < start)
        return iop_fail(err, "it ends (%s) before it starts (%s)", iop_time_label(end).text,
                        iop_time_label(start).text);
    if (take_hosts(self, names, fields->hosts, err) != 0)
        return -1;
    job->start = start;
    job->end = end;
    job->nodes = (struct iop_list){ self->hosts.item, self->hosts.count };
    return 0;
}

static int take_record(struct pbs *self, const struct iop_producer_host *host, char *record,
                       bool may_be_cut, struct iop_error *err) {
    char type = record[TYPE_AT], *full_id = record + PREFIX_LENGTH, id[IOP_NAME_LIMIT + 1];
    if (type != STARTED && type != ENDED && type != RERUN)
        return 0;
    char *rest = strchrnul(full_id, ';');
    if (!iop_is_digit(*full_id) || !*rest || rest - full_id > IOP_NAME_LIMIT)
        return iop_fail(err, "expected a job id of at most %d bytes and a semicolon, got \"%.40s\"",
                        IOP_NAME_LIMIT, full_id);
    *rest++ = '\0';
    memcpy(id, full_id, (size_t)(rest - full_id));
    char *server = strchr(id, '.');
    if (server) {
        *server++ = '\0';
        server[iop_short_length(server)] = '\0';
    }
    if (strstr(id, "[]")) /* a whole array, whose subjobs have records of their own */
        return 0;
    struct pbs_fields fields = pbs_split(rest);
    if (may_be_cut && !is_enough(type, &fields))
        return iop_fail(err, "job %s: the record is cut short", id);
    struct iop_job job = { .cluster = server && *server ? server : NULL,
                           .id = id,
                           .alias = server ? full_id : NULL,
                           .user = fields.user,
                           .account = fields.account,
                           .name = fields.name,
                           .partition = if_whole(&fields, fields.queue, may_be_cut),
                           .gpus = gpus_of(&fields, may_be_cut),
                           .state = state_of(type, fields.exit_status),
                           .start = IOP_NO_TIME,
                           .end = IOP_NO_TIME };
    int rc = take_run(self, host->names, record, &fields, &job, err);
    if (rc != 0) {
        iop_error_prefix(err, "job %s", id);
        return rc;
    }
    if (job.start != IOP_NO_TIME || job.end != IOP_NO_TIME)
        iop_emit(&host->out, IOP_JOB, &job);
    return 0;
}

/* After a crash, the next record follows a cut one in the same line. */
static char *last_record(char *line) {
    char *record = NULL;
    for (char *at = strchr(line, ';'); at; at = strchr(at + 1, ';'))
        if (at - line >= TYPE_AT - 1 && has_prefix(at - (TYPE_AT - 1)))
            record = at - (TYPE_AT - 1);
    return record;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct pbs *self = instance;
    char *text = iop_skip_blanks(line->text), *record = last_record(text);
    if (*text == '#' || (!record && !self->has_begun))
        return 0;
    if (!record)
        return iop_fail(err, "expected MM/DD/YYYY hh:mm:ss;TYPE;ID;");
    self->has_begun = true;
    int rc = take_record(self, host, record, line->unterminated, err);
    return rc || record == text ? rc
                                : iop_fail(err, "a cut record comes before the one that was read");
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    return has_prefix(iop_skip_blanks(line));
}

static void release(void *instance) {
    struct pbs *self = instance;
    free(self->hosts.item);
    free(self->listed_in.item);
}

const struct iop_producer iop_producer_pbs = {
    .plugin = { .name = "pbs",
                .summary = "The accounting logs of PBS and Torque.",
                .size = sizeof(struct pbs),
                .release = release },
    .yields = IOP_JOB,
    .recognise = recognise,
    .parse = parse,
};
