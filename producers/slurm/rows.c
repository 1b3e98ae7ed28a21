#include "producers/slurm/rows.h"

#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"

const char iop_squeue_columns[] = "SubmitTime:|,JobID:|,JobArrayID:|,Cluster:|,UserName:|,State:|,"
                                  "StartTime:|,EndTime:|,NodeList:|,Account:|,SubmitTime:|,Name:|";
/* A time that is wider than its column is not printed. */
const char iop_sacct_columns[] = "Submit%32,JobIDRaw,JobID,Cluster,User,State,Start%32,End%32,"
                                 "NodeList,Account,Submit%32,JobName";

enum column { SUBMIT, RAW_ID, ID, CLUSTER, USER, STATE, START, END, NODES, ACCOUNT, NAME, COLUMNS };

/* What Slurm itself allows for a name or an account. */
enum { LONGEST_TEXT = 1024 };

/* An end that is further ahead than this is a forecast: no time limit is shorter than a minute. */
#define CLOCK_SLACK (30 * IOP_SECOND)

static bool split(char *row, char *cells[COLUMNS]) {
    char mark[IOP_MARK_LENGTH + 2] = "|";
    strncat(mark, row, IOP_MARK_LENGTH);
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

bool iop_slurm_seconds(const char *text, iop_time *time) {
    uint64_t seconds = 0;
    if (!iop_scan_count(text, &seconds) || seconds >= IOP_TIME_LIMIT / IOP_SECOND)
        return false;
    *time = (iop_time)seconds * IOP_SECOND;
    return true;
}

/* A word without the mark, such as Unknown, None or N/A, is no time. */
static bool read_time(const char *cell, const char *mark, iop_time *time) {
    *time = IOP_NO_TIME;
    if (strncmp(cell, mark, IOP_MARK_LENGTH) != 0)
        return *cell >= 'A' && *cell <= 'Z';
    return iop_slurm_seconds(cell + IOP_MARK_LENGTH, time);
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

int iop_slurm_take_row(char *row, struct iop_hosts *hosts, const struct iop_producer_host *host,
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
