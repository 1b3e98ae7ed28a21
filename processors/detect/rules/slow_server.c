/* Requests to a target, or to a whole file system, take far longer than usual. */
#include "processors/detect/contributors.h"
#include "runtime/base/units.h"

static const char *const latency_names[IOP_TIMED_MEASURES] = { [IOP_READ] = "read",
                                                               [IOP_WRITE] = "write",
                                                               [IOP_OTHER_METADATA_CALLS] =
                                                                   "metadata",
                                                               [IOP_OPEN_CALLS] = "open" };

/* A metadata server answers from memory or flash, so it is slow long before a disk is. */
static const double metadata_floor_share = 0.25;

static double latency_limit(const struct iop_detect_step *step,
                            const struct iop_baselines *baselines, size_t which, double bulk) {
    const struct iop_rule *rule = &step->fs_state->rule[IOP_SLOW_SERVER];
    bool is_quick = which >= IOP_DIRECTIONS && step->side_state->side == IOP_SERVER;
    return iop_limit_by(step, &baselines->latency[which], rule->threshold * bulk,
                        rule->floor * (is_quick ? metadata_floor_share : 1));
}

/* Without enough requests there is no telling: a server that hangs completes none. */
static struct iop_worst worst_latency(const struct iop_detect_step *step,
                                      const struct iop_baselines *baselines, const double *rate) {
    const struct iop_rule *rule = &step->fs_state->rule[IOP_SLOW_SERVER];
    struct iop_worst worst = { .verdict = IOP_UNSEEN };
    for (size_t i = 0; i < IOP_TIMED_MEASURES; i++)
        if (rate[IOP_MEASURE_TIMED + i] >= rule->ops_floor && rate[IOP_MEASURE_TIMED + i] > 0)
            iop_worst_consider(&worst, i, rate[IOP_MEASURE_TIME + i] / rate[IOP_MEASURE_TIMED + i],
                               latency_limit(step, baselines, i, iop_bulk_of(rate, i)),
                               baselines->latency[i].usual * iop_bulk_of(rate, i));
    return worst;
}

/* Any of the loads can slow a server. It is held against the limit of the rule for that load. */
static struct iop_worst worst_load(const struct iop_detect_step *step, const double *rate,
                                   int64_t place) {
    bool is_whole = place == IOP_EVERYWHERE;
    const struct iop_rule *rule = &step->fs_state->rule[is_whole ? IOP_LOAD_SPIKE : IOP_HOT_TARGET];
    const struct iop_baselines *baselines =
        is_whole ? &step->side_state->baselines : &step->side_state->target_baselines.item[place];
    struct iop_worst worst = { .verdict = IOP_UNSEEN };
    for (size_t i = 0; i < IOP_LOADS; i++)
        iop_worst_consider(
            &worst, i, rate[i],
            iop_limit_by(step, &baselines->load[i], rule->threshold, iop_floor_for(rule, i)),
            baselines->load[i].usual);
    return worst;
}

static void report_latency(struct iop_evaluation *it, struct iop_worst worst, int64_t place) {
    const double *rate =
        place == IOP_EVERYWHERE ? it->step->rate : it->step->targets.item[place].rate;
    size_t measure = worst.which < IOP_DIRECTIONS ? IOP_MEASURE_OPS : IOP_MEASURE_META;
    char *blame = iop_name_contributors(it, worst_load(it->step, rate, place), place, false);
    it->alert.threshold = worst.limit;
    it->alert.unit = "s";
    it->alert.operation = latency_names[worst.which];
    it->alert.share = rate[measure] / it->step->rate[measure];
    iop_evaluation_fire(
        it,
        it->alert.contributors.count + it->alert.candidates.count > 0
            ? "Ask the owners of the jobs named to lower their load. If the server stays slow, "
              "look for a failed disk, a rebuild or a network fault."
            : "Look at the servers for a failed disk, a rebuild or a network fault.",
        "%s takes %s for %s %s request, where up to %s is usual.%s",
        it->alert.node ? it->alert.node : it->alert.fs, iop_duration_label(worst.value).text,
        worst.which == IOP_OPEN_CALLS ? "an" : "a", it->alert.operation,
        iop_duration_label(worst.usual).text, blame);
    free(blame);
}

static iop_time grain_of(const struct iop_side_state *side_state) {
    iop_time grain = 0;
    IOP_EACH_RATED_SAMPLE (rated, side_state->sources)
        grain = IOP_MAX(grain, rated->end - rated->begin);
    return grain;
}

/* If most targets are slow it is one alert, for the file system. */
static void judge(struct iop_detect_step *step) {
    struct iop_side_state *side_state = step->side_state;
    struct iop_evaluation whole = { step, .subject = { NULL, "fs", "" } };
    size_t slow = 0, known = 0;
    for (size_t t = 0; t < step->targets.count; t++) {
        enum iop_verdict verdict =
            worst_latency(step, &side_state->target_baselines.item[t], step->targets.item[t].rate)
                .verdict;
        slow += verdict > IOP_UNSEEN;
        known += verdict != IOP_UNSEEN;
    }
    bool is_general = side_state->side == IOP_CLIENT || (slow > 2 && 2 * slow > known);
    struct iop_worst worst = worst_latency(step, &side_state->baselines, step->rate);
    if (worst.verdict == IOP_UNSEEN || (is_general && worst.verdict != IOP_CALM))
        if (iop_evaluation_judge_step(&whole, IOP_SLOW_SERVER, worst.verdict, worst.value) &&
            (side_state->side == IOP_SERVER ||
             !iop_evaluation_must_yield(&whole, 1e-9, grain_of(side_state))))
            report_latency(&whole, worst, IOP_EVERYWHERE);
    bool is_covered =
        is_general && (worst.verdict == IOP_TROUBLE || (whole.episode && whole.episode->is_firing));
    for (uint32_t t = 0; t < step->targets.count; t++) {
        struct iop_evaluation it = { .step = step };
        worst =
            worst_latency(step, &side_state->target_baselines.item[t], step->targets.item[t].rate);
        if (worst.verdict == IOP_TROUBLE && is_covered)
            worst.verdict = IOP_LINGERING;
        if (worst.verdict != IOP_CALM && iop_judge_target(&it, IOP_SLOW_SERVER, t, worst))
            report_latency(&it, worst, t);
    }
}

const struct iop_detect_rule iop_rule_slow_server = {
    .kind = { "slow_server", "threshold=3 floor=2ms ops_floor=2/s duration=3m calm=10m",
              "Requests to a target or a file system take `threshold` times as long as usual,"
              " and longer than `floor`." },
    .judge_step = judge,
};
