#include "producers/slurm/queries.h"

#include "producers/slurm/rows.h"
#include "runtime/base/calendar.h"
#include "runtime/base/scan.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

/* Each read of the books goes back this far, for what slurmdbd has learnt late. */
#define OVERLAP (10 * IOP_MINUTE)
/* A long outage is repaired in steps, so that each query can meet its deadline. */
#define LONGEST_STEP (6 * IOP_HOUR)

/* Not RESIZING: the job goes on. */
#define ENDED_STATES "BF,CA,CD,DL,F,NF,OOM,PR,RQ,TO"

/* A failure of sacct is an answer like any other, because what squeue said still counts. */
static const char sacct_script[] =
    "{ said=$(timeout --foreground --signal=KILL \"$@\" 2>&1 >&3); } 3>&1\n"
    "printf '\\n%s" IOP_SACCT_OUTCOME "%s|%s|%s\\n' \"${SLURM_TIME_FORMAT%?s}\" $? $0 \"$said\"";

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

static void plan_sacct(const struct iop_slurm_queries *queries, const char *const *environment,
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
        "--format", iop_sacct_columns, NULL
    };
    /* clang-format on */
    iop_plan_program(plan, "sacct", arguments, environment, NULL);
}

/* The controller sends all its jobs whatever is asked for, so one call takes all states. */
void iop_slurm_plan(const struct iop_slurm_queries *queries, struct iop_plan *plan) {
    struct environment own = { 0 };
    make_environment(&own);
    const char *const *environment = (const char *const *)own.item;
    plan->deadline = 2 * queries->deadline;
    iop_plan_program(plan, "squeue",
                     (const char *[]){ queries->squeue, "--local", "--all", "--states=all",
                                       "--noheader", "--Format", iop_squeue_columns, NULL },
                     environment, NULL);
    if (queries->sacct)
        plan_sacct(queries, environment, plan);
    IOP_EACH (variable, own)
        free(*variable);
    free(own.item);
}
