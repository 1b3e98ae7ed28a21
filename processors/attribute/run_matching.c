#include "processors/attribute/run_matching.h"

/* A hook and the scheduler's books give one start at slightly different times. */
#define SAME_START_WITHIN IOP_MINUTE
/* For times that the books round down and for clocks that differ. Slurm keeps a requeued job
 * waiting for longer than this. */
#define SLACK (5 * IOP_SECOND)

bool iop_same_cluster(const struct iop_run *run, const struct iop_job *job) {
    return !run->row.facts.cluster || !job->cluster ||
           strcmp(run->row.facts.cluster, job->cluster) == 0;
}

static bool overlaps(const struct iop_job *job, iop_time start, iop_time end, iop_time slack) {
    return job->start - slack < end && (job->end == IOP_NO_TIME || job->end + slack > start);
}

static const struct iop_hold *hold_of_hook(struct iop_runs *runs, const struct iop_run *run,
                                           const struct iop_job *job) {
    return job->partial && job->nodes.count ? iop_runs_find_hold(runs, run, iop_job_node(job, 0))
                                            : NULL;
}

static bool is_prolog_of(struct iop_runs *runs, const struct iop_job *job,
                         const struct iop_run *run) {
    const struct iop_hold *hold = hold_of_hook(runs, run, job);
    if (hold && job->start >= hold->to)
        return false;
    if (run->scheduled && job->start < run->row.facts.start - SAME_START_WITHIN)
        return false;
    bool may_be_late = run->told_end != IOP_NO_TIME || job->start <= run->row.facts.start + SLACK;
    return overlaps(job, run->row.facts.start, iop_run_told_end(run), may_be_late ? SLACK : 0);
}

/* The next run can start in the very second of this one's last epilog. */
static bool is_schedule_of_hooked(const struct iop_job *job, const struct iop_run *run) {
    iop_time later_by = job->start - run->row.facts.start;
    if (later_by > SLACK)
        return later_by <= SAME_START_WITHIN && job->start + IOP_SECOND <= iop_run_end(run);
    return overlaps(job, run->row.facts.start, IOP_FOREVER, SLACK);
}

static bool is_schedule_again(const struct iop_job *job, const struct iop_run *run) {
    iop_time apart = llabs(job->start - run->told_start);
    /* Slurm's books give what remains of a resized job a start of its own. */
    bool is_rest = job->end != IOP_NO_TIME && job->end == run->told_end &&
                   run->told_start < job->start && job->start < job->end;
    bool both_from_books = job->start % IOP_SECOND == 0 && run->told_start % IOP_SECOND == 0;
    if (apart == 0 || is_rest)
        return true;
    if (both_from_books)
        return apart <= SLACK && overlaps(job, run->told_start, iop_run_told_end(run), 0);
    return apart <= SAME_START_WITHIN &&
           overlaps(job, run->told_start, iop_run_told_end(run), apart <= SLACK ? SLACK : 0);
}

static bool may_tell_of(struct iop_runs *runs, const struct iop_job *job,
                        const struct iop_run *run) {
    if (job->start == IOP_NO_TIME)
        return run->row.facts.start <= job->end + (job->partial && run->scheduled ? SLACK : 0);
    if (job->start == run->row.facts.start)
        return true;
    if (job->partial)
        return is_prolog_of(runs, job, run);
    if (run->scheduled)
        return is_schedule_again(job, run);
    if (iop_run_is_hooked(run))
        return is_schedule_of_hooked(job, run);
    return overlaps(job, run->row.facts.start, iop_run_end(run), 0);
}

/* Best is a run that awaits this very epilog, then one that had begun, then one that had not. */
static int rank_of(struct iop_runs *runs, const struct iop_job *job, const struct iop_run *run) {
    if (job->start != IOP_NO_TIME)
        return run->row.facts.start <= job->start;
    const struct iop_hold *hold = hold_of_hook(runs, run, job);
    if (hold && iop_hold_is_open(hold) && hold->from <= job->end && job->end < iop_run_end(run))
        return 2;
    return run->row.facts.start <= job->end;
}

struct iop_run *iop_matching_run(struct iop_runs *runs, const struct iop_job *job) {
    struct iop_run *best = NULL;
    int best_rank = -1;
    for (struct iop_run *run = iop_runs_with_id(runs, job->id); run; run = run->same_id) {
        if (!iop_same_cluster(run, job) || !may_tell_of(runs, job, run))
            continue;
        int rank = rank_of(runs, job, run);
        bool is_nearer = best && (rank > 0) == (run->row.facts.start > best->row.facts.start);
        if (rank > best_rank || (rank == best_rank && is_nearer)) {
            best = run;
            best_rank = rank;
        }
    }
    return best;
}
