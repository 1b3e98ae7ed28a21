/* A job spends most of its time waiting for I/O, so faster I/O would make it faster. Where the
 * source times its calls, the job is judged by that time while it runs. Otherwise all that is known
 * is for how much of its time it moved data, which is judged at its end. */
#include "processors/detect/evaluation.h"
#include "runtime/base/units.h"

#include <math.h>

/* In bytes per second. Below both, a job that writes all the time still does not wait for it. */
static const double trickle_of_node = 2 << 20, trickle_of_job = 50 << 20;

/* A job that waits for a slow server has nothing to change. */
static const char *advice_for(const struct iop_evaluation *it, const struct iop_io_mix *mix) {
    IOP_EACH (episode, it->step->fs_state->episodes.all)
        if ((*episode)->mark == IOP_SLOW_SERVER && iop_episode_is_open(*episode))
            return "The file system is slower than usual at the moment, so this may not be the "
                   "job's own fault.";
    return iop_advice_on_waiting(mix, it->alert.fs);
}

static void fire_for_waiting(struct iop_evaluation *it, const struct iop_io_mix *mix,
                             double seconds) {
    const struct iop_run_facts *run = &it->subject.run->facts;
    double threads = mix->waited / seconds / (double)run->nodes;
    iop_evaluation_fire(
        it, advice_for(it, mix),
        "%s has waited for %s for %s%s in %s. On average, %s threads on each node were waiting.",
        iop_run_title(run).text, it->alert.fs, it->seen.side == IOP_SERVER ? "at least " : "",
        iop_duration_label(mix->waited).text, iop_duration_label(seconds).text,
        iop_ratio_label(threads).text);
}

/* In each step at most one thread for each node counts, or a short checkpoint by many ranks would
 * look like hours of waiting. It fires only while the job waits, and so not after a slow start. */
static iop_time judge_running(struct iop_detect_step *step, struct iop_job_activity *activity,
                              const struct iop_run_row *run) {
    static const struct iop_io_mix idle;
    const struct iop_load_source *source = iop_step_run(step, activity->slot);
    bool is_timed = source && source->is_timed;
    if ((!is_timed && !activity->waiting.since) || run->facts.nodes == 0 || run->inferred)
        return IOP_FOREVER;
    double nodes = (double)run->facts.nodes, seconds = iop_seconds(step->to - run->facts.start);
    iop_waiting_step(&activity->waiting, step->from,
                     is_timed ? iop_io_mix_of_rates(source->rate) : idle, nodes);
    struct iop_rule rule = step->fs_state->rule[IOP_IO_BOUND];
    bool waits_now =
        iop_verdict_on(activity->waiting.node_rate / nodes, rule.threshold) == IOP_TROUBLE;
    if (!waits_now && !iop_episodes_of(&step->fs_state->episodes, activity->slot + 1))
        return IOP_FOREVER;
    if (step->to - run->facts.start < IOP_MAX(rule.duration, 1))
        return run->facts.start + rule.duration - 1;

    struct iop_waiting so_far = iop_waiting_at(activity->waiting, step->to);
    double share = so_far.node_seconds / nodes / seconds;
    enum iop_verdict verdict = iop_verdict_on(share, rule.threshold);
    if (!waits_now && verdict == IOP_TROUBLE)
        verdict = IOP_LINGERING;
    if (verdict == IOP_CALM && !iop_step_hears_run(step, run, false))
        verdict = IOP_UNSEEN;
    rule.duration = 0;
    struct iop_evaluation it = { step, &rule, .subject.run = run };
    if (iop_evaluation_judge_step(&it, IOP_IO_BOUND, verdict, share)) {
        it.alert.threshold = rule.threshold;
        it.alert.unit = "share";
        fire_for_waiting(&it, &so_far.sums, seconds);
    }
    return waits_now || (it.episode && iop_episode_is_open(it.episode)) ? 0 : IOP_FOREVER;
}

/* Servers without times must not overrule clients that have them. */
static bool clients_have_times(const struct iop_detect_step *step) {
    const struct iop_baselines *baselines = &step->fs_state->side_state[IOP_CLIENT].baselines;
    return baselines->latency[IOP_READ].learned || baselines->latency[IOP_WRITE].learned;
}

/* With times, this is for a job whose samples came too late for the steps, or were too long. */
static void judge_finished(const struct iop_detect_step *step, const struct iop_profile *profile,
                           bool is_first, void *state) {
    (void)is_first;
    (void)state;
    const struct iop_rule *rule = &step->fs_state->rule[IOP_IO_BOUND];
    struct iop_evaluation it = { .step = step };
    struct iop_io_mix mix = iop_io_mix_of(profile);
    double intensity = profile->pattern.activity.intensity, busy = intensity * profile->seconds;
    /* On average a burst looks one sample longer than it was. */
    double blur = iop_count_or_zero(profile->pattern.bursts) * profile->interval;
    if (!iop_profile_is_sure(profile) || profile->seconds < iop_seconds(rule->duration) ||
        !(busy - blur > rule->threshold * profile->seconds))
        return;
    if (!isnan(profile->wait.threads)) {
        if (profile->wait.threads > rule->threshold &&
            iop_evaluation_judge_run(&it, IOP_IO_BOUND, profile, fmin(profile->wait.threads, 1),
                                     rule->threshold, "share"))
            fire_for_waiting(&it, &mix, profile->seconds);
        return;
    }
    double trickle =
        fmin(trickle_of_node * fmax(1, iop_count_or_zero(profile->run.nodes)), trickle_of_job);
    if (mix.bytes >= fmax(rule->floor, trickle * busy) &&
        !(iop_side_of(profile->side) == IOP_SERVER && clients_have_times(step)) &&
        iop_evaluation_judge_run(&it, IOP_IO_BOUND, profile, intensity, rule->threshold, "share"))
        iop_evaluation_fire(&it, iop_advice_on_waiting(&mix, profile->fs),
                            "%s did I/O on %s for %s of its time, %s in all.",
                            iop_run_title(&profile->run).text, profile->fs,
                            iop_percent_label(intensity).text, iop_size_label(mix.bytes).text);
}

const struct iop_detect_rule iop_rule_io_bound = {
    .kind = { "io_bound", "severity=info threshold=0.5 floor=1GiB duration=10m calm=5m",
              "A job has run for `duration`, and has spent more than `threshold` of that time"
              " waiting for I/O. If its calls are not timed, the rule fires at the job's end,"
              " when it moved more than `floor` and was busy with I/O for that share of its "
              "time." },
    .for_local_disks = true,
    .judge_job = judge_running,
    .judge_profile = judge_finished,
};
