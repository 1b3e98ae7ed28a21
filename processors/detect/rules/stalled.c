/* A job that wrote at regular times has missed several of them, so it may hang. */
#include "processors/detect/evaluation.h"
#include "runtime/base/units.h"

/* It reads; or the clients see it write, so a server has only lost sight of its id. */
static bool shows_life(const struct iop_detect_step *step, const struct iop_job_activity *activity,
                       double floor) {
    const struct iop_load_source *source = iop_step_run(step, activity->slot);
    const struct iop_job_activity *client =
        iop_job_activity_at(&step->fs_state->side_state[IOP_CLIENT], activity->slot);
    return (source &&
            source->rate[IOP_MEASURE_BYTES] - source->rate[IOP_MEASURE_WRITTEN] > floor) ||
           (client && !client->is_muddled &&
            client->rhythm.last_busy > activity->rhythm.last_busy + activity->rhythm.period / 2);
}

/* Of a job that has missed a burst. It looks the same when it has ended while the feed is silent.
 */
static void judge_stall(struct iop_detect_step *step, struct iop_job_activity *activity,
                        const struct iop_run_row *run, iop_time period, iop_time was_busy) {
    struct iop_rule rule = step->fs_state->rule[IOP_STALLED];
    struct iop_rhythm *rhythm = &activity->rhythm;
    struct iop_evaluation it = { step, &rule, .subject.run = run };
    iop_time least = rule.duration;
    rule.duration = 0;
    if (rhythm->last_busy == step->to) {
        iop_evaluation_judge_step(&it, IOP_STALLED, IOP_CALM, 0);
        if (it.episode)
            iop_episode_end(it.episode, step->host, step->to, "The job writes again");
        return;
    }
    if ((double)rhythm->bursts < rule.count)
        return;
    if (activity->is_muddled || iop_run_may_be_over(step, run) ||
        !iop_step_hears_run(step, run, false) || shows_life(step, activity, rule.floor))
        rhythm->last_unseen = step->to;
    iop_time last = rhythm->start[(rhythm->bursts - 1) % IOP_BURSTS_KEPT];
    iop_time silence = step->to - IOP_MAX(was_busy, rhythm->last_unseen);
    double missed = (double)silence / (double)period;
    if (missed <= rule.threshold || silence < least ||
        !iop_evaluation_judge_step(&it, IOP_STALLED, IOP_TROUBLE, missed))
        return;
    it.alert.since = last + period;
    it.alert.threshold = rule.threshold;
    it.alert.unit = "periods";
    iop_evaluation_fire(&it,
                        "Unless the file system itself is stuck, check whether the job still makes "
                        "progress, and cancel it if it hangs.",
                        "%s wrote to %s every %s, but has not for %s.",
                        iop_run_title(&run->facts).text, it.alert.fs,
                        iop_duration_label(iop_seconds(period)).text,
                        iop_duration_label(iop_seconds(step->to - was_busy)).text);
}

/* A job that is known only from its samples cannot be seen to stall, as it may have ended. */
static iop_time judge(struct iop_detect_step *step, struct iop_job_activity *activity,
                      const struct iop_run_row *run) {
    const struct iop_rhythm *rhythm = &activity->rhythm;
    if (rhythm->last_period > 0 && !run->inferred &&
        step->to - rhythm->was_busy >= rhythm->last_period)
        judge_stall(step, activity, run, rhythm->last_period, rhythm->was_busy);
    return rhythm->period > 0 ? rhythm->last_busy + rhythm->period - 1 : IOP_FOREVER;
}

const struct iop_detect_rule iop_rule_stalled = {
    .kind = { "stalled", "count=4 threshold=3 floor=1MiB/s duration=10m",
              "A job wrote `count` regular checkpoints, and has now missed `threshold` of "
              "them in a row. It may be hung." },
    .for_local_disks = true,
    .judge_job = judge,
};
