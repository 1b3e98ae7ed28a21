/* A job of many nodes does nearly all of its I/O through one of them, while the others wait. */
#include "processors/detect/evaluation.h"
#include "runtime/base/units.h"

#include <math.h>

/* A job may have moved exactly the floor, and then the rounding of a sum must not decide. */
static bool reaches(double bytes, double floor) {
    return bytes > 0 && bytes >= floor * (1 - 1e-9);
}

static double leaders_share(const struct iop_job_activity *activity, size_t direction,
                            double floor) {
    if (activity->workers.count == 0 || !reaches(activity->bytes[direction], floor))
        return 0;
    return activity->workers.item[activity->leader[direction]].bytes[direction] /
           activity->bytes[direction];
}

/* Whether one node would have the share, if it did all that the activity still lacks. */
static bool may_be_serial(const struct iop_detect_step *step,
                          const struct iop_job_activity *activity, const struct iop_run_row *run) {
    const struct iop_rule *rule = &step->fs_state->rule[IOP_SERIAL_IO];
    const struct iop_load_source *source =
        iop_load_sources_run(&step->side_state->sources, activity->slot);
    if ((double)run->facts.nodes < rule->count)
        return false;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        double more = source ? source->uncounted[d] : 0, all = activity->bytes[d] + more;
        double led =
            activity->workers.count ? activity->workers.item[activity->leader[d]].bytes[d] : 0;
        if (reaches(all, rule->floor) && led + more >= rule->share * all)
            return true;
    }
    return activity->is_suspect;
}

static void judge_serial(struct iop_detect_step *step, struct iop_job_activity *activity,
                         const struct iop_run_row *run) {
    const struct iop_rule *rule = &step->fs_state->rule[IOP_SERIAL_IO];
    iop_step_count_job_activity(step, activity);
    const double shares[] = { leaders_share(activity, IOP_READ, rule->floor),
                              leaders_share(activity, IOP_WRITE, rule->floor) };
    size_t d = shares[IOP_WRITE] >= fmin(rule->share, shares[IOP_READ]) ? IOP_WRITE : IOP_READ;
    if ((shares[d] < rule->share && !activity->is_suspect) || shares[d] == 0)
        return;
    enum iop_verdict verdict = shares[d] >= rule->share         ? IOP_TROUBLE
                               : shares[d] > 0.75 * rule->share ? IOP_LINGERING
                                                                : IOP_CALM;
    if (verdict == IOP_TROUBLE && (activity->is_muddled || !iop_step_hears_run(step, run, true)))
        verdict = IOP_UNSEEN;
    struct iop_evaluation it = { step, .subject.run = run };
    bool is_due = iop_evaluation_judge_step(&it, IOP_SERIAL_IO, verdict, shares[d]);
    activity->is_suspect = it.episode && it.episode->side[it.seen.side].since;
    if (!is_due)
        return;
    const struct iop_worker *leader = &activity->workers.item[activity->leader[d]];
    it.alert.node = leader->host ? leader->host : run->nodes.item[activity->leader[d]]->text;
    it.alert.operation = d == IOP_READ ? "read" : "write";
    it.alert.threshold = rule->share;
    it.alert.unit = "share";
    iop_evaluation_fire(
        &it,
        "Let all nodes take part in the I/O, with MPI-IO, parallel HDF5 or a file for "
        "each, so that they do not wait for one.",
        "%s has %s %s on %s, %s of it through %s alone of its %.0f nodes.",
        iop_run_title(&run->facts).text, d == IOP_READ ? "read" : "written",
        iop_size_label(activity->bytes[d]).text, it.alert.fs, iop_percent_label(shares[d]).text,
        it.alert.node, (double)run->facts.nodes);
}

static iop_time judge(struct iop_detect_step *step, struct iop_job_activity *activity,
                      const struct iop_run_row *run) {
    if (!may_be_serial(step, activity, run))
        return IOP_FOREVER;
    judge_serial(step, activity, run);
    return 0;
}

const struct iop_detect_rule iop_rule_serial_io = {
    .kind = { "serial_io", "count=4 share=90% floor=10GiB duration=5m calm=5m",
              "A job of at least `count` nodes has moved more than `floor`, and `share` of it"
              " went through one node." },
    .judge_job = judge,
};
