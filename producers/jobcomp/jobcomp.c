/* Reads jobs from the log of Slurm's jobcomp/filetxt. A line break in a name or folder spreads a
 * record over several lines, and a crash can leave two in one. */
#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"
#include "runtime/parsing/repeated_hour.h"
#include "runtime/parsing/slurm_job.h"
#include "runtime/plugin/contract.h"
#include "schemas/formats/buffer.h"

#include <inttypes.h>
#include <stdio.h>

/* One record of jobcomp/filetxt. Nothing in it is quoted, and users choose its name and folder, so
 * fields are known by their neighbours. */

/* The fields between name and folder, which hold no spaces. */
enum { STATE, PARTITION, TIME_LIMIT, START, END, NODES, NODE_COUNT, MIDDLE_FIELDS };

/* A job is killed somewhat after its time limit. */
#define OVERRUN (10 * IOP_MINUTE)

/* Where the first record in the text begins, or NULL. */
static char *jobcomp_find(const char *text) {
    for (char *at = strstr(text, "JobId="); at; at = strstr(at + 1, "JobId=")) {
        const char *rest = iop_scan_digits(at + strlen("JobId="), &(uint64_t){ 0 });
        if (rest && iop_starts_with(rest, " UserId="))
            return at;
    }
    return NULL;
}

/* What follows the last `key`, or NULL. */
static char *after_last(const char *text, const char *key) {
    char *value = NULL;
    for (char *at = strstr(text, key); at; at = strstr(at + 1, key))
        value = at + strlen(key);
    return value;
}

/* Whether a line ends as records have since they got fields after WorkDir. */
static bool jobcomp_ends(const char *line) {
    const char *rest = after_last(line, " DerivedExitCode=");
    rest = rest ? strchr(rest, ' ') : NULL;
    if (!rest || !iop_starts_with(rest, " ExitCode="))
        return false;
    rest += strlen(" ExitCode=");
    return *iop_skip_blanks(rest + strspn(rest, "0123456789:")) == '\0';
}

/* What follows the first `key`, or NULL. */
static char *after_first(const char *text, const char *key) {
    char *at = strstr(text, key);
    return at ? at + strlen(key) : NULL;
}

/* Ends `value` at `next_key`. NULL if that is missing, as in a cut record, or if it is empty. */
static const char *up_to(char *value, const char *next_key) {
    char *end = value ? strstr(value, next_key) : NULL;
    if (end)
        *end = '\0';
    return end && *value ? value : NULL;
}

static bool match_middle(char *at, char *values[MIDDLE_FIELDS]) {
    static const char *const keys[MIDDLE_FIELDS] = { " JobState=",  " Partition=", " TimeLimit=",
                                                     " StartTime=", " EndTime=",   " NodeList=",
                                                     " NodeCnt=" };
    for (size_t i = 0; i < MIDDLE_FIELDS; i++) {
        if (!iop_starts_with(at, keys[i]))
            return false;
        values[i] = at + strlen(keys[i]);
        at = strchrnul(values[i], ' ');
    }
    return true;
}

static char *find_middle(const char *text, char *values[MIDDLE_FIELDS]) {
    char *at = strstr(text, " JobState=");
    while (at && !match_middle(at, values))
        at = strstr(at + 1, " JobState=");
    return at;
}

/* When the job in the text ended. Returns false if it has no such time. */
static bool end_time(const char *text, struct iop_moment *end) {
    char *middle[MIDDLE_FIELDS], time[48];
    if (!find_middle(text, middle))
        return false;
    snprintf(time, sizeof time, "%.*s", (int)strcspn(middle[END], " "), middle[END]);
    return iop_parse_moment(time, end, &(struct iop_error){ "" }) == 0;
}

/* Ends the name and each of the values, but the last. */
static bool split_middle(char *name, char *values[MIDDLE_FIELDS]) {
    char *at = find_middle(name, values);
    if (!at)
        return false;
    *at = '\0';
    for (size_t i = 0; i < NODE_COUNT; i++)
        *strchrnul(values[i], ' ') = '\0';
    return true;
}

static uint64_t number_after(const char *text, const char *key) {
    uint64_t number = 0;
    const char *value = after_last(text, key),
               *end = value ? iop_scan_digits(value, &number) : NULL;
    return end && *end == ' ' ? number : IOP_SLURM_NONE;
}

/* The fields after the folder, which old versions lack. Returns the time of submission, or NULL. */
static const char *read_tail(char *rest, struct iop_logged_job *logged) {
    char *tail = after_last(rest, " ReservationName=");
    if (!tail)
        return NULL;
    char *tres = after_first(tail, " Tres="), *account = after_first(tail, " Account=");
    char *qos = after_first(tail, " QOS="), *cluster = after_last(tail, " Cluster=");
    char *submitted = after_last(tail, " SubmitTime=");
    if (submitted) {
        logged->array = (struct iop_job_membership){ number_after(submitted, " ArrayJobId="),
                                                     number_after(submitted, " ArrayTaskId=") };
        logged->heterogeneous =
            (struct iop_job_membership){ number_after(submitted, " HetJobId="),
                                         number_after(submitted, " HetJobOffset=") };
    }
    logged->job.cluster = up_to(cluster, " SubmitTime=");
    if (iop_compare_text(logged->job.cluster, "unknown") == 0)
        logged->job.cluster = NULL;
    logged->job.qos = up_to(qos, " WcKey=");
    logged->job.account = up_to(account, " QOS=");
    logged->job.gpus = iop_gpus_in_tres(up_to(tres, " Account="));
    return up_to(submitted, " ");
}

/* Counts the meanings of the two times that begin after `earliest` and last at most `longest`. */
static size_t choose(struct iop_moment start, struct iop_moment end, iop_time earliest,
                     iop_time longest, struct iop_job *job) {
    size_t meanings = 0;
    for (unsigned later = 0; later < 4; later++) {
        iop_time from = later & 1 ? start.later : start.earlier;
        iop_time to = later & 2 ? end.later : end.earlier;
        bool is_repeat = meanings > 0 && from == job->start && to == job->end;
        if (is_repeat || from < earliest || to < from || to - from > longest)
            continue;
        job->start = from;
        job->end = to;
        meanings++;
    }
    return meanings;
}

static int read_times(char *const middle[MIDDLE_FIELDS], const char *submitted, iop_time known_end,
                      struct iop_job *job, struct iop_error *err) {
    struct iop_moment start, end, submission = { 0 };
    uint64_t minutes = 0;
    if (iop_parse_moment(middle[START], &start, err) != 0)
        return iop_fail_at(err, "StartTime");
    if (iop_parse_moment(middle[END], &end, err) != 0)
        return iop_fail_at(err, "EndTime");
    if (known_end == end.earlier || known_end == end.later)
        end.earlier = end.later = known_end;
    size_t meanings = choose(start, end, 0, IOP_FOREVER, job);
    if (meanings == 0)
        return iop_fail(err, "it ends (%s) before it starts (%s)", middle[END], middle[START]);
    if (meanings == 1)
        return 0;
    if (!submitted || iop_parse_moment(submitted, &submission, err) != 0)
        submission.earlier = 0;
    bool is_limited = iop_scan_count(middle[TIME_LIMIT], &minutes) && minutes < UINT32_MAX;
    iop_time longest = is_limited ? (iop_time)minutes * IOP_MINUTE + OVERRUN : IOP_FOREVER;
    if (choose(start, end, submission.earlier, longest, job) == 1)
        return 0;
    iop_error_set(err,
                  "%s is ambiguous, because that hour repeats when clocks go back; take this "
                  "job from sacct --json",
                  middle[start.earlier != start.later ? START : END]);
    return IOP_UNCLEAR;
}

/* Takes a record apart, in place. The id is set even on failure, which may be IOP_UNCLEAR.
 * `known_end` is what its end time means, or IOP_NO_TIME. */
static int jobcomp_read(char *record, iop_time known_end, struct iop_logged_job *logged,
                        struct iop_error *err) {
    *logged = (struct iop_logged_job){
        .job = { .gpus = IOP_NO_COUNT, .start = IOP_NO_TIME, .end = IOP_NO_TIME }
    };
    iop_scan_digits(record + strlen("JobId="), &logged->id);
    char *user = strchr(record + strlen("JobId="), '=') + 1, *name = strstr(user, ") Name=");
    char *middle[MIDDLE_FIELDS];
    name = name ? name + strlen(") Name=") : NULL;
    if (!name || !split_middle(name, middle))
        return iop_fail(err, "the record is cut short, or lacks a field from Name to NodeCnt");
    if (find_middle(middle[NODE_COUNT], (char *[MIDDLE_FIELDS]){ 0 }))
        return iop_fail(err, "its name or folder imitates the fields from JobState to NodeCnt, so "
                             "its times and nodes are in doubt; take this job from sacct --json");
    if (strcasecmp(middle[START], "Unknown") == 0 || strcmp(middle[NODES], "(null)") == 0)
        return 0;
    logged->job.user = up_to(user, "(");
    logged->job.name = *name ? name : NULL;
    logged->job.state = *middle[STATE] ? middle[STATE] : NULL;
    logged->job.partition = *middle[PARTITION] ? middle[PARTITION] : NULL;
    logged->hostlist = middle[NODES];
    return read_times(middle, read_tail(middle[NODE_COUNT], logged), known_end, &logged->job, err);
}

enum { RECORD_LIMIT = 8 << 20 };

struct jobcomp {
    struct iop_buffer record; /* that may go on in the next line */
    struct iop_hosts hosts;
    bool has_begun;
    /* A job is logged as it ends, so the log's order settles ends in the hour that repeats. */
    struct iop_repeated_hour hour;
    struct iop_placed_time end; /* of the latest line that has one */
    bool knows_order;
};

static bool note_end(void *instance, struct iop_line *line) {
    struct jobcomp *self = instance;
    if (end_time(line->text, &self->end.moment)) {
        self->end.position++;
        if (!self->knows_order)
            iop_repeated_hour_note(&self->hour, &self->end);
    }
    return true;
}

static void follow_order(struct jobcomp *self, const struct iop_producer_host *host,
                         struct iop_line *line) {
    note_end(self, line);
    const struct iop_placed_time end = self->end;
    if (self->knows_order || end.moment.earlier == end.moment.later || !host->look_ahead)
        return;
    host->look_ahead(host->file, note_end, self);
    self->end = end;
    self->knows_order = true;
}

static int take_record(void *instance, const struct iop_producer_host *host,
                       struct iop_error *err) {
    struct jobcomp *self = instance;
    struct iop_logged_job logged;
    if (self->record.size == 0)
        return 0;
    char *record = iop_buffer_text(&self->record);
    self->record.size = 0;
    bool is_ambiguous = self->end.moment.earlier != self->end.moment.later;
    iop_time end = is_ambiguous ? iop_repeated_hour_settle(&self->hour, &self->end) : IOP_NO_TIME;
    int rc = jobcomp_read(record, end, &logged, err);
    rc = rc ? rc : iop_emit_logged_job(&logged, host->names, &self->hosts, &host->out, err);
    if (rc != 0)
        iop_error_prefix(err, "job %" PRIu64, logged.id);
    return rc;
}

/* Takes what precedes the first record of a line. */
static int continue_record(struct jobcomp *self, const char *text, size_t length,
                           struct iop_error *err) {
    if (text + length <= iop_skip_blanks(text))
        return 0;
    if (self->record.size == 0)
        return self->has_begun && *text != '#' ? iop_fail(err, "expected JobId= and UserId=") : 0;
    if (self->record.size + length > RECORD_LIMIT) {
        self->record.size = 0;
        return iop_fail(err, "the record is longer than %d MiB", RECORD_LIMIT >> 20);
    }
    iop_buffer_putc(&self->record, '\n');
    iop_buffer_add(&self->record, text, length);
    return 0;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct jobcomp *self = instance;
    struct iop_error later; /* the first fault is the one told */
    const char *end = line->text + line->length, *next = jobcomp_find(line->text);
    int rc = continue_record(self, line->text, (size_t)((next ? next : end) - line->text), err);
    while (next) {
        const char *record = next;
        next = jobcomp_find(record + 1);
        int fault = take_record(self, host, rc ? &later : err);
        if (fault != 0 && rc == 0)
            iop_error_prefix(err, "the record before this one");
        rc = rc ? rc : fault;
        iop_buffer_add(&self->record, record, (size_t)((next ? next : end) - record));
        self->has_begun = true;
    }
    follow_order(self, host, line);
    int fault = jobcomp_ends(line->text) ? take_record(self, host, rc ? &later : err) : 0;
    return rc ? rc : fault;
}

static bool recognise(const void *self, const char *line) {
    (void)self;
    line = iop_skip_blanks(line);
    return iop_starts_with(line, "JobId=") && jobcomp_find(line) == line;
}

static void release(void *instance) {
    struct jobcomp *self = instance;
    iop_buffer_free(&self->record);
    iop_repeated_hour_free(&self->hour);
    free(self->hosts.item);
}

const struct iop_producer iop_producer_jobcomp = {
    .plugin = { .name = "jobcomp",
                .summary = "Slurm's job completion log, from jobcomp/filetxt.",
                .size = sizeof(struct jobcomp),
                .release = release },
    .yields = IOP_JOB,
    .recognise = recognise,
    .parse = parse,
    .finish = take_record,
};
