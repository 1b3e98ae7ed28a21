/* The accounting logs of PBS and Torque: "MM/DD/YYYY hh:mm:ss;TYPE;ID;FIELDS". */
#include "producers/pbs/fields.h"
#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/hostlist.h"
#include "runtime/plugin/contract.h"

#include <ctype.h>
#include <stdio.h>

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

/* Whether a line without its end has all that is read of it. */
static bool is_enough(char type, const struct iop_pbs_fields *fields) {
    return fields->hosts && fields->hosts != fields->last && fields->start != fields->last &&
           (type == STARTED || (fields->end && fields->end != fields->last));
}

/* Leaves both times unknown if the record tells of no run. */
static int take_run(struct pbs *self, struct iop_names *names, const char *prefix,
                    const struct iop_pbs_fields *fields, struct iop_job *job,
                    struct iop_error *err) {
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
    struct iop_pbs_fields fields = iop_pbs_split(rest);
    if (may_be_cut && !is_enough(type, &fields))
        return iop_fail(err, "job %s: the record is cut short", id);
    struct iop_job job = { .cluster = server && *server ? server : NULL,
                           .id = id,
                           .alias = server ? full_id : NULL,
                           .user = fields.user,
                           .account = fields.account,
                           .name = fields.name,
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
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "pbs",
                .summary = "The accounting logs of PBS and Torque.",
                .size = sizeof(struct pbs),
                .release = release },
    .yields = IOP_JOB,
    .recognise = recognise,
    .parse = parse,
};
