/* Makes a job feed by asking a live Slurm. squeue has the running jobs and most ends. sacct has the
 * rest: the runs that were requeued, and those that the controller forgot while nobody was
 * asking. */
#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"
#include "runtime/hpc/hostlist.h"
#include "runtime/parsing/slurm_job.h"
#include "runtime/plugin/contract.h"
#include "runtime/plugin/read_plan.h"
#include "schemas/formats/buffer.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

/* The rows that squeue and sacct are asked for.
 *
 * Neither escapes anything, and users choose the account and the name, so these can look like whole
 * rows. Each read therefore has a random mark that they cannot know. Slurm prints it before every
 * time, and a row begins with a time:
 *
 *     SUBMIT|RAW ID|ID|CLUSTER|USER|STATE|START|END|NODES|PARTITION|QOS|TRES|ACCOUNT|SUBMIT|NAME|
 */

/* Hexadecimal digits and a colon. With a time, it fits the 31 bytes that Slurm has for one. */
enum { MARK_LENGTH = 17 };

static const char squeue_columns[] =
    "SubmitTime:|,JobID:|,JobArrayID:|,Cluster:|,UserName:|,State:|,"
    "StartTime:|,EndTime:|,NodeList:|,Partition:|,QOS:|,tres-alloc:|,"
    "Account:|,SubmitTime:|,Name:|";
/* A time that is wider than its column is not printed. */
static const char sacct_columns[] = "Submit%32,JobIDRaw,JobID,Cluster,User,State,Start%32,End%32,"
                                    "NodeList,Partition,QOS,AllocTRES,Account,Submit%32,JobName";

enum slurm_column {
    SUBMIT,
    RAW_ID,
    ID,
    CLUSTER,
    USER,
    STATE,
    START,
    END,
    NODES,
    PARTITION,
    QOS,
    TRES,
    ACCOUNT,
    NAME,
    COLUMNS
};

/* What Slurm itself allows for a name or an account. */
enum { LONGEST_TEXT = 1024 };

/* An end that is further ahead than this is a forecast: no time limit is shorter than a minute. */
#define CLOCK_SLACK (30 * IOP_SECOND)

static bool split(char *row, char *cells[COLUMNS]) {
    char mark[MARK_LENGTH + 2] = "|";
    strncat(mark, row, MARK_LENGTH);
    for (size_t i = 0; i < ACCOUNT; i++)
        cells[i] = strsep(&row, "|");
    char *second_time = row ? strstr(row, mark) : NULL;
    char *bar = second_time ? strchr(second_time + 1, '|') : NULL;
    char *last_bar = bar ? strrchr(bar + 1, '|') : NULL;
    if (!last_bar || last_bar[1] != '\0')
        return false;
    *second_time = *last_bar = '\0';
    cells[ACCOUNT] = row;
    cells[NAME] = bar + 1;
    return true;
}

/* Whether all of `text` is a time in seconds. */
static bool slurm_seconds(const char *text, iop_time *time) {
    uint64_t seconds = 0;
    if (!iop_scan_count(text, &seconds) || seconds >= IOP_TIME_LIMIT / IOP_SECOND)
        return false;
    *time = (iop_time)seconds * IOP_SECOND;
    return true;
}

/* A word without the mark, such as Unknown, None or N/A, is no time. */
static bool read_time(const char *cell, const char *mark, iop_time *time) {
    *time = IOP_NO_TIME;
    if (strncmp(cell, mark, MARK_LENGTH) != 0)
        return *cell >= 'A' && *cell <= 'Z';
    return slurm_seconds(cell + MARK_LENGTH, time);
}

static const char *known(char *text) {
    text[strnlen(text, LONGEST_TEXT)] = '\0';
    return *text && strcmp(text, "(null)") != 0 ? text : NULL;
}

static bool is_one_of(const char *state, const char *const *states) {
    while (*states && strcmp(state, *states) != 0)
        states++;
    return *states;
}

/* Sets the state and the end as they are to be told. Returns whether there is a run to tell of. */
static bool interpret(struct iop_job *job) {
    static const char *const running[] = { "RUNNING",  "SUSPENDED", "STOPPED",
                                           "RESIZING", "SIGNALING", NULL };
    /* A job whose nodes are booting gets a new start once they are up. */
    static const char *const waiting[] = { "PENDING", "CONFIGURING", "REVOKED", NULL };
    static const char *const finishing[] = { "COMPLETING", "STAGE_OUT", NULL };
    if (job->start == IOP_NO_TIME || is_one_of(job->state, waiting))
        return false;
    if (is_one_of(job->state, running)) {
        job->end = IOP_NO_TIME;
        return true;
    }
    /* While a requeued job completes, squeue shows the times of its next run. */
    if (job->end < job->start || job->end > iop_wall_clock() + CLOCK_SLACK)
        return false;
    if (is_one_of(job->state, finishing)) /* these hide how it ended */
        job->state = NULL;
    return true;
}

/* Emits the row's job, unless that has not run. The row is changed. */
static int slurm_take_row(char *row, struct iop_hosts *hosts, const struct iop_producer_host *host,
                          struct iop_error *err) {
    char *cells[COLUMNS];
    if (!split(row, cells))
        return iop_fail(err, "a row does not have the %d columns that were asked for", COLUMNS + 1);
    cells[STATE][strcspn(cells[STATE], " ")] = '\0'; /* sacct adds who cancelled it */
    struct iop_job job = { .id = cells[RAW_ID],
                           .alias = strcmp(cells[ID], cells[RAW_ID]) ? known(cells[ID]) : NULL,
                           .cluster = known(cells[CLUSTER]),
                           .user = known(cells[USER]),
                           .account = known(cells[ACCOUNT]),
                           .name = known(cells[NAME]),
                           .partition = known(cells[PARTITION]),
                           .qos = known(cells[QOS]),
                           .gpus = iop_gpus_in_tres(cells[TRES]),
                           .state = cells[STATE] };
    if (!iop_scan_count(job.id, &(uint64_t){ 0 }))
        return iop_fail(err, "the job id \"%.40s\" is not a number", job.id);
    if (!read_time(cells[START], row, &job.start) || !read_time(cells[END], row, &job.end))
        return iop_fail(err, "job %s: its start or end is not a time", job.id);
    if (!interpret(&job))
        return 0;
    if (iop_expand_hostlist(cells[NODES], host->names, hosts, err) != 0)
        return iop_fail_at(err, "job %s", job.id);
    job.nodes = (struct iop_list){ hosts->item, hosts->count };
    if (hosts->count > 0 || job.end != job.start) /* else it was cancelled while it waited */
        iop_emit(&host->out, IOP_JOB, &job);
    return 0;
}

/* The calls of squeue and sacct that make up one read. */

/* After sacct's rows comes the mark, this, and STATUS|UNTIL|WHAT IT SAID. Its exit status is 0 if
 * all ends up to the time UNTIL were among the rows. */
#define SACCT_OUTCOME "outcome|"

struct slurm_queries {
    char *squeue, *sacct; /* paths; the latter may be NULL */
    iop_time lag, deadline;
};

/* Each read of the books goes back this far, for what slurmdbd has learnt late. */
#define OVERLAP (10 * IOP_MINUTE)
/* A long outage is repaired in steps, so that each query can meet its deadline. */
#define LONGEST_STEP (6 * IOP_HOUR)

/* Not RESIZING: the job goes on. */
#define ENDED_STATES "BF,CA,CD,DL,F,NF,OOM,PR,RQ,TO"

/* A failure of sacct is an answer like any other, because what squeue said still counts. */
static const char sacct_script[] =
    "{ said=$(timeout --foreground --signal=KILL \"$@\" 2>&1 >&3); } 3>&1\n"
    "printf '\\n%s" SACCT_OUTCOME "%s|%s|%s\\n' \"${SLURM_TIME_FORMAT%?s}\" $? $0 \"$said\"";

struct environment {
    char **item;
    size_t count, capacity;
};

/* It goes through the environment, which other users cannot see. */
static char *time_format_with_mark(void) {
    uint64_t mark = (uint64_t)iop_steady_clock();
    if (getrandom(&mark, sizeof mark, GRND_NONBLOCK) < 0) /* just after booting */
        mark = mark * UINT64_C(0x9e3779b97f4a7c15) + (uint64_t)getpid();
    return iop_format("SLURM_TIME_FORMAT=%016" PRIx64 ":%%s", mark);
}

/* Without the variables that filter jobs, change the columns or choose another cluster. */
static void make_environment(struct environment *own) {
    for (char **variable = environ; *variable; variable++)
        if (iop_starts_with(*variable, "SQUEUE_") || iop_starts_with(*variable, "SACCT_") ||
            iop_starts_with(*variable, "SLURM_CLUSTERS="))
            *IOP_PUSH(*own) = iop_format("%.*s", (int)strcspn(*variable, "="), *variable);
    *IOP_PUSH(*own) = time_format_with_mark();
    *IOP_PUSH(*own) = iop_strdup("TZ=UTC0");
    *IOP_PUSH(*own) = iop_strdup("LC_ALL=C");
    *IOP_PUSH(*own) = NULL;
}

static struct iop_label date_of(iop_time time) {
    struct iop_label label;
    struct tm parts;
    gmtime_r(&(time_t){ time / IOP_SECOND }, &parts);
    strftime(label.text, sizeof label.text, "%Y-%m-%dT%H:%M:%S", &parts);
    return label;
}

static void plan_sacct(const struct slurm_queries *queries, const char *const *environment,
                       struct iop_plan *plan) {
    iop_time since = plan->last_read ? plan->last_read : plan->now;
    iop_time until = IOP_MIN(since + LONGEST_STEP, plan->now - queries->lag);
    struct iop_label from = date_of(since - OVERLAP);
    struct iop_label to = date_of(until + queries->lag + IOP_SECOND);
    char complete[24], deadline[32];
    snprintf(complete, sizeof complete, "%" PRId64, until / IOP_SECOND);
    snprintf(deadline, sizeof deadline, "%.3f", iop_seconds(queries->deadline));
    /* clang-format off */
    const char *arguments[] = {
        "/bin/sh", "-c", sacct_script, complete, deadline,
        queries->sacct, "--local", "--allusers", "--allocations", "--duplicates", "--noheader",
        "--parsable", "--state", ENDED_STATES, "--starttime", from.text, "--endtime", to.text,
        "--format", sacct_columns, NULL
    };
    /* clang-format on */
    iop_plan_program(plan, "sacct", arguments, environment, NULL);
}

/* The controller sends all its jobs whatever is asked for, so one call takes all states. */
static void slurm_plan(const struct slurm_queries *queries, struct iop_plan *plan) {
    struct environment own = { 0 };
    make_environment(&own);
    const char *const *environment = (const char *const *)own.item;
    plan->deadline = 2 * queries->deadline;
    iop_plan_program(plan, "squeue",
                     (const char *[]){ queries->squeue, "--local", "--all", "--states=all",
                                       "--noheader", "--Format", squeue_columns, NULL },
                     environment, NULL);
    if (queries->sacct)
        plan_sacct(queries, environment, plan);
    IOP_EACH (variable, own)
        free(*variable);
    free(own.item);
}

/* Users' text ends far sooner. */
enum { LONGEST_ROW = 8 << 20 };

struct slurm {
    const char *squeue, *sacct;
    iop_time interval;
    struct slurm_queries queries;
    char mark[MARK_LENGTH + 1];
    struct iop_buffer row; /* whole once the next one begins, because a name may have line breaks */
    struct iop_hosts hosts;
    bool is_at_sacct, has_outcome;
};

#define OPTION(key, member, kind) \
    .name = (key), .type = IOP_OPT_##kind, .offset = offsetof(struct slurm, member)

static const struct iop_option options[] = {
    { IOP_OPTION(slurm, squeue, TEXT), .help = "The path of squeue, if it is not in PATH." },
    { IOP_OPTION(slurm, sacct, TEXT), .help = "The path of sacct, if it is not in PATH." },
    { IOP_OPTION(slurm, interval, DURATION), .fallback = "20s", .min = 10000, .max = IOP_HOUR,
      .help =
          "How often Slurm is asked; at most once in agent.interval. Keep it below MinJobAge." },
    { OPTION("lag", queries.lag, DURATION), .fallback = "10s", .max = IOP_HOUR,
      .help = "How long a job's end may take to show in sacct. Results wait this long." },
    { OPTION("deadline", queries.deadline, DURATION), .fallback = "20s", .min = 10000,
      .max = IOP_HOUR, .help = "The time that sacct gets. With squeue, it is twice this." },
    { 0 },
};

static int take_row(struct slurm *self, const struct iop_producer_host *host,
                    struct iop_error *err) {
    if (self->row.size == 0)
        return 0;
    char *row = iop_buffer_text(&self->row);
    self->row.size = 0;
    return slurm_take_row(row, &self->hosts, host, err);
}

/* A site without accounting gets no progress, which says that there is nothing to wait for. */
static int take_outcome(struct slurm *self, const struct iop_producer_host *host, char *said,
                        struct iop_error *err) {
    struct iop_progress books = { .state = IOP_REPORTER_UP };
    struct iop_error reason;
    const char *status = strsep(&said, "|"), *until = strsep(&said, "|");
    if (!said || !slurm_seconds(until, &books.time))
        return iop_fail(err, "the outcome of sacct cannot be read");
    if (strcmp(status, "0") == 0) {
        iop_emit(&host->out, IOP_PROGRESS, &books);
        return take_row(self, host, err);
    }
    self->row.size = 0; /* it may have been cut short */
    if (strcasestr(said, "accounting storage is disabled"))
        return 0;
    if (strcmp(status, "124") == 0 || strcmp(status, "137") == 0) /* from timeout */
        iop_error_set(&reason, "sacct: no answer within slurm.deadline");
    else
        iop_error_set(&reason, "sacct: exit status %s%s%.200s", status, *said ? ": " : "", said);
    books = (struct iop_progress){ .state = IOP_REPORTER_DOWN, .reason = reason.text };
    iop_emit(&host->out, IOP_PROGRESS, &books);
    return 0;
}

/* No user's text comes before the first mark. */
static bool is_marked(struct slurm *self, const char *line) {
    if (!*self->mark && strspn(line, "0123456789abcdef") == MARK_LENGTH - 1 &&
        line[MARK_LENGTH - 1] == ':')
        memcpy(self->mark, line, MARK_LENGTH);
    return *self->mark && iop_starts_with(line, self->mark);
}

static int take_line(struct slurm *self, const struct iop_producer_host *host, char *line,
                     struct iop_error *err) {
    if (is_marked(self, line)) {
        char *rest = line + MARK_LENGTH;
        self->has_outcome = iop_starts_with(rest, SACCT_OUTCOME);
        if (self->has_outcome)
            return take_outcome(self, host, rest + strlen(SACCT_OUTCOME), err);
        int rc = take_row(self, host, err);
        iop_buffer_puts(&self->row, line);
        return rc;
    }
    if (self->row.size == 0)
        return iop_fail(err, "expected a job's row, got \"%.80s\"", line);
    if (self->row.size > LONGEST_ROW)
        return iop_fail(err, "a row is longer than %d MiB", LONGEST_ROW >> 20);
    iop_buffer_printf(&self->row, "\n%s", line);
    return 0;
}

static int parse(void *instance, const struct iop_producer_host *host, struct iop_line *line,
                 struct iop_error *err) {
    struct slurm *self = instance;
    if (self->has_outcome) /* more of what sacct said */
        return 0;
    bool was_at_sacct = self->is_at_sacct;
    self->is_at_sacct = strcmp(host->path, "sacct") == 0;
    int rc = self->is_at_sacct == was_at_sacct ? 0 : take_row(self, host, err);
    return take_line(self, host, line->text, err) == 0 ? rc : -1;
}

static int finish(void *instance, const struct iop_producer_host *host, struct iop_error *err) {
    return take_row(instance, host, err);
}

static int locate(void *instance, const char *root, struct iop_error *err) {
    struct slurm *self = instance;
    self->queries.squeue = iop_locate_program(self->squeue, "squeue", root, NULL);
    if (!self->queries.squeue)
        return iop_fail(err, "no squeue in PATH; set slurm.squeue");
    self->queries.sacct = iop_locate_program(self->sacct, "sacct", root, NULL);
    return 0;
}

static void plan_read(void *instance, struct iop_plan *plan) {
    const struct slurm *self = instance;
    plan->interval = self->interval;
    slurm_plan(&self->queries, plan);
}

static void release(void *instance) {
    struct slurm *self = instance;
    free(self->queries.squeue);
    free(self->queries.sacct);
    iop_buffer_free(&self->row);
    free(self->hosts.item);
}

const struct iop_producer iop_producer_slurm = {
    .plugin = { .name = "slurm",
                .summary = "A job feed from squeue and sacct, for one host of a cluster.",
                .options = options,
                .size = sizeof(struct slurm),
                .release = release },
    .yields = IOP_JOB,
    .parse = parse,
    .finish = finish,
    .live = { locate, plan_read, .on_request = true },
};
