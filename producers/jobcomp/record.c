#include "producers/jobcomp/record.h"

#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"

#include <stdio.h>

/* The fields between name and folder, which hold no spaces. */
enum { STATE, PARTITION, TIME_LIMIT, START, END, NODES, NODE_COUNT, MIDDLE_FIELDS };

/* A job is killed somewhat after its time limit. */
#define OVERRUN (10 * IOP_MINUTE)

char *iop_jobcomp_find(const char *text) {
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

bool iop_jobcomp_ends(const char *line) {
    const char *rest = after_last(line, " DerivedExitCode=");
    rest = rest ? strchr(rest, ' ') : NULL;
    if (!rest || !iop_starts_with(rest, " ExitCode="))
        return false;
    rest += strlen(" ExitCode=");
    return *iop_skip_blanks(rest + strspn(rest, "0123456789:")) == '\0';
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

bool iop_jobcomp_end_time(const char *text, struct iop_moment *end) {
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
    char *account = strstr(tail, " Account="), *cluster = after_last(tail, " Cluster=");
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
    logged->job.account = up_to(account ? account + strlen(" Account=") : NULL, " QOS=");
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

int iop_jobcomp_read(char *record, iop_time known_end, struct iop_logged_job *logged,
                     struct iop_error *err) {
    *logged = (struct iop_logged_job){ .job = { .start = IOP_NO_TIME, .end = IOP_NO_TIME } };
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
    logged->hostlist = middle[NODES];
    return read_times(middle, read_tail(middle[NODE_COUNT], logged), known_end, &logged->job, err);
}
