#include "processors/detect/rules.h"
#include "runtime/base/units.h"

#include <math.h>

/* With `all`, a node that has never reported on this file system counts as silent too. */
static bool hears_run(struct iop_step_sums *step_sums, const struct iop_known_run *run, bool all) {
    if (step_sums->side_state->side == IOP_SERVER)
        return iop_step_sums_heard(step_sums) >= 1;
    IOP_EACH (node, run->nodes)
        if (!iop_step_sums_hears(step_sums, *node) &&
            (all || iop_presence_find(&step_sums->side_state->presence, *node)))
            return false;
    return true;
}

static double leaders_share(const struct iop_job_activity *job_activity, size_t direction,
                            double floor) {
    if (job_activity->workers.count == 0 || job_activity->bytes[direction] < floor ||
        job_activity->bytes[direction] <= 0)
        return 0;
    return job_activity->workers.item[job_activity->leader[direction]].bytes[direction] /
           job_activity->bytes[direction];
}

/* Whether one node would have the share, if it did all that the activity still lacks. */
static bool may_be_serial(const struct iop_step_sums *step_sums,
                          const struct iop_job_activity *job_activity,
                          const struct iop_known_run *run) {
    const struct iop_rule *rule = &step_sums->fs_state->rule[IOP_SERIAL_IO];
    const struct iop_load_source *load_source =
        iop_load_sources_run(&step_sums->side_state->load_sources, job_activity->slot);
    if ((double)run->facts.nodes < rule->count)
        return false;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        double more = load_source ? load_source->uncounted[d] : 0,
               all = job_activity->bytes[d] + more;
        double led = job_activity->workers.count
                         ? job_activity->workers.item[job_activity->leader[d]].bytes[d]
                         : 0;
        if (all > 0 && all >= rule->floor && led + more >= rule->share * all)
            return true;
    }
    return job_activity->is_suspect;
}

static void judge_serial(struct iop_step_sums *step_sums, struct iop_job_activity *job_activity,
                         struct iop_known_run *run) {
    const struct iop_rule *rule = &step_sums->fs_state->rule[IOP_SERIAL_IO];
    iop_step_sums_count_job_activity(step_sums, job_activity);
    const double shares[] = { leaders_share(job_activity, IOP_READ, rule->floor),
                              leaders_share(job_activity, IOP_WRITE, rule->floor) };
    size_t d = shares[IOP_WRITE] >= fmin(rule->share, shares[IOP_READ]) ? IOP_WRITE : IOP_READ;
    if ((shares[d] < rule->share && !job_activity->is_suspect) || shares[d] == 0)
        return;
    enum iop_verdict verdict = shares[d] >= rule->share         ? IOP_TROUBLE
                               : shares[d] > 0.75 * rule->share ? IOP_LINGERING
                                                                : IOP_CALM;
    if (verdict == IOP_TROUBLE && (job_activity->is_muddled || !hears_run(step_sums, run, true)))
        verdict = IOP_UNSEEN;
    struct iop_evaluation it = { step_sums, .subject.run = run };
    bool is_due = iop_evaluation_judge_step(&it, IOP_SERIAL_IO, verdict, shares[d]);
    job_activity->is_suspect = it.incident && it.incident->side[it.seen.side].since;
    if (!is_due)
        return;
    const struct iop_worker *leader = &job_activity->workers.item[job_activity->leader[d]];
    char *who = iop_run_title(&run->facts);
    it.alert.node = leader->host ? leader->host : run->nodes.item[job_activity->leader[d]]->text;
    it.alert.operation = d == IOP_READ ? "read" : "write";
    it.alert.threshold = rule->share;
    it.alert.unit = "share";
    iop_evaluation_fire(
        &it,
        "Let all nodes take part in the I/O, with MPI-IO, parallel HDF5 or a file for "
        "each, so that they do not wait for one.",
        "%s has %s %s on %s, %s of it through %s alone of its %.0f nodes.", who,
        d == IOP_READ ? "read" : "written", iop_size_label(job_activity->bytes[d]).text,
        it.alert.fs, iop_percent_label(shares[d]).text, it.alert.node, (double)run->facts.nodes);
    free(who);
}

/* It reads; or the clients see it write, so a server has only lost sight of its id. */
static bool shows_life(const struct iop_step_sums *step_sums,
                       const struct iop_job_activity *job_activity, double floor) {
    const struct iop_load_source *load_source = iop_step_sums_run(step_sums, job_activity->slot);
    const struct iop_job_activity *client =
        iop_job_activity_at(&step_sums->fs_state->side_state[IOP_CLIENT], job_activity->slot);
    return (load_source &&
            load_source->rate[IOP_MEASURE_BYTES] - load_source->rate[IOP_MEASURE_WRITTEN] >
                floor) ||
           (client && !client->is_muddled &&
            client->rhythm.last_busy >
                job_activity->rhythm.last_busy + job_activity->rhythm.period / 2);
}

/* Of a job that has missed a burst. It looks the same when it has ended while the feed is silent.
 */
static void judge_stall(struct iop_step_sums *step_sums, struct iop_job_activity *job_activity,
                        struct iop_known_run *run, iop_time period, iop_time was_busy) {
    struct iop_rule rule = step_sums->fs_state->rule[IOP_STALLED];
    struct iop_rhythm *rhythm = &job_activity->rhythm;
    struct iop_evaluation it = { step_sums, &rule, .subject.run = run };
    iop_time least = rule.duration;
    rule.duration = 0;
    if (rhythm->last_busy == step_sums->to) {
        iop_evaluation_judge_step(&it, IOP_STALLED, IOP_CALM, 0);
        if (it.incident)
            iop_incident_end(it.incident, step_sums->host, step_sums->to, "The job writes again");
        return;
    }
    if ((double)rhythm->bursts < rule.count)
        return;
    if (job_activity->is_muddled || iop_run_may_be_over(step_sums, run) ||
        !hears_run(step_sums, run, false) || shows_life(step_sums, job_activity, rule.floor))
        rhythm->last_unseen = step_sums->to;
    iop_time last = rhythm->start[(rhythm->bursts - 1) % IOP_BURSTS_KEPT];
    iop_time silence = step_sums->to - IOP_MAX(was_busy, rhythm->last_unseen);
    double missed = (double)silence / (double)period;
    if (missed <= rule.threshold || silence < least ||
        !iop_evaluation_judge_step(&it, IOP_STALLED, IOP_TROUBLE, missed))
        return;
    char *who = iop_run_title(&run->facts);
    it.alert.since = last + period;
    it.alert.threshold = rule.threshold;
    it.alert.unit = "periods";
    iop_evaluation_fire(&it,
                        "Unless the file system itself is stuck, check whether the job still makes "
                        "progress, and cancel it if it hangs.",
                        "%s wrote to %s every %s, but has not for %s.", who, it.alert.fs,
                        iop_duration_label(iop_seconds(period)).text,
                        iop_duration_label(iop_seconds(step_sums->to - was_busy)).text);
    free(who);
}

static void go_on_writing(const struct iop_step_sums *step_sums,
                          struct iop_job_activity *job_activity) {
    iop_rhythm_step(&job_activity->rhythm, step_sums->from, step_sums->to, job_activity->written,
                    step_sums->fs_state->rule[IOP_STALLED].floor);
}

/* A job that is known only from its samples cannot be seen to stall, as it may have ended. */
static void follow_rhythm(struct iop_step_sums *step_sums, struct iop_job_activity *job_activity,
                          struct iop_known_run *run) {
    const struct iop_load_source *load_source = iop_step_sums_run(step_sums, job_activity->slot);
    iop_time period = job_activity->rhythm.period, was_busy = job_activity->rhythm.last_busy;
    job_activity->written = load_source ? load_source->rate[IOP_MEASURE_WRITTEN] : 0;
    go_on_writing(step_sums, job_activity);
    if (period > 0 && !run->inferred && step_sums->to - was_busy >= period)
        judge_stall(step_sums, job_activity, run, period, was_busy);
}

/* Unless its sample rates or its run change before. */
static iop_time steady_until(const struct iop_rhythm *rhythm, const struct iop_known_run *run) {
    iop_time end = run->facts.end == IOP_NO_TIME ? IOP_FOREVER : run->facts.end;
    return rhythm->period > 0 ? IOP_MIN(end, rhythm->last_busy + rhythm->period - 1) : end;
}

static void judge_job_activity(struct iop_step_sums *step_sums,
                               struct iop_job_activity *job_activity) {
    struct iop_known_run *run = &IOP_AT(*step_sums->runs, job_activity->slot);
    if (iop_run_has_ended(run, step_sums->to)) {
        iop_fs_state_end_run(step_sums->fs_state, step_sums->host, step_sums->side_state->side,
                             job_activity->slot, run->facts.end);
        return;
    }
    bool is_watched = may_be_serial(step_sums, job_activity, run);
    if (is_watched)
        judge_serial(step_sums, job_activity, run);
    follow_rhythm(step_sums, job_activity, run);
    job_activity->steady_until = is_watched ? 0 : steady_until(&job_activity->rhythm, run);
}

void iop_judge_job_activities(struct iop_step_sums *step_sums) {
    const struct iop_side_state *side_state = step_sums->side_state;
    for (size_t i = side_state->job_activities.count; i-- > 0;) {
        struct iop_job_activity *job_activity = side_state->job_activities.item[i];
        if (step_sums->to > job_activity->steady_until)
            judge_job_activity(step_sums, job_activity);
        else if (job_activity->written > 0)
            go_on_writing(step_sums, job_activity);
    }
}
