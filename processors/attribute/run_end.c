#include "processors/attribute/run_end.h"

#include "runtime/base/calendar.h"

/* How long a node's epilog is waited for after the scheduler's end. Without a scheduler, one to two
 * of these, once half of the run's nodes have had theirs. */
#define EPILOG_GRACE (5 * IOP_MINUTE)

static bool is_unknown(const char *state) {
    return iop_compare_text(state, IOP_END_UNKNOWN) == 0;
}

void iop_end_set(struct iop_runs *runs, struct iop_run *run, iop_time end, bool presumed) {
    if (!presumed && is_unknown(run->facts.state))
        iop_update_text(&run->facts.state, end == IOP_NO_TIME ? "RUNNING" : "ENDED");
    run->presumed = presumed;
    iop_runs_set_end(runs, run, end);
}

bool iop_end_is_better_known(const struct iop_run *run, const struct iop_job *job) {
    return is_unknown(job->state) && run->told_end != IOP_NO_TIME && !run->presumed;
}

void iop_end_hear_scheduler(struct iop_runs *runs, struct iop_run *run, const struct iop_job *job,
                            iop_time front) {
    if (!run->scheduled) { /* it knows better than hooks and samples */
        iop_end_set(runs, run, IOP_NO_TIME, false);
        run->scheduled = true;
        run->clock_error = job->clock_error;
        run->told_start = job->start == IOP_NO_TIME ? run->facts.start : job->start;
    }
    if (job->start != IOP_NO_TIME)
        run->told_start = IOP_MIN(run->told_start, job->start);
    bool may_move =
        run->told_end == IOP_NO_TIME || run->presumed || IOP_MIN(run->told_end, job->end) > front;
    if (job->end == IOP_NO_TIME && run->presumed && run->told_end != IOP_NO_TIME) { /* it is back */
        iop_runs_set_told_end(runs, run, IOP_NO_TIME);
        iop_end_set(runs, run, IOP_NO_TIME, false);
    } else if (job->end != IOP_NO_TIME && may_move) {
        run->presumed = is_unknown(job->state);
        iop_runs_set_told_end(runs, run, IOP_MAX(job->end, run->told_start));
    }
}

/* A node that crashed has no epilog. The guess is rounded, so that it seldom moves. */
static void end_by_epilogs(struct iop_runs *runs, struct iop_run *run) {
    if (run->open_holds == 0)
        iop_end_set(runs, run, run->last, run->crashed);
    else if (run->closed_holds >= run->open_holds)
        iop_end_set(runs, run, iop_round_down(run->last, EPILOG_GRACE) + 2 * EPILOG_GRACE, true);
    else
        iop_end_set(runs, run, IOP_NO_TIME, false);
}

/* The scheduler's end is rounded down, and a job that is being killed outlives it. */
static iop_time end_after_told(const struct iop_run *run) {
    iop_time latest = run->told_end + EPILOG_GRACE;
    if (run->open_holds > 0)
        return latest;
    bool counts_epilogs = run->closed_holds > 0 && run->last <= latest;
    return IOP_MAX(run->told_end, counts_epilogs ? run->last : run->facts.start);
}

void iop_end_review(struct iop_runs *runs, struct iop_run *run) {
    bool all_have_left = run->closed_holds > 0 && run->closed_holds == run->nodes.count;
    bool lacks_true_end = run->told_end == IOP_NO_TIME || run->presumed;
    if (!run->scheduled)
        end_by_epilogs(runs, run);
    else if (all_have_left && lacks_true_end)
        iop_end_set(runs, run, run->last, true);
    else if (run->told_end != IOP_NO_TIME)
        iop_end_set(runs, run, end_after_told(run), run->presumed);
}

void iop_end_without_epilogs(struct iop_runs *runs, struct iop_run *run) {
    IOP_EACH (node, run->nodes) {
        struct iop_hold *hold = iop_runs_find_hold(runs, run, *node);
        if (iop_hold_is_open(hold))
            iop_runs_close_hold(runs, hold, IOP_MAX(run->told_end, hold->from));
    }
    iop_end_review(runs, run);
}
