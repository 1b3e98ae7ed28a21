#include "processors/detect/rules.h"
#include "runtime/util/units.h"

#include <math.h>

enum { CONTRIBUTORS = 5, LATENCIES = 3, EVERYWHERE = -1 };

static const char *const load_names[IOP_LOADS] = { "traffic", "requests", "metadata operations" };
static const char *const latency_names[LATENCIES] = { "read", "write", "metadata" };

/* A request of this many bytes is taken to need as long for its transfer as for all else. */
static const double break_even = 256 * 1024;

/* A metadata server answers from memory or flash, so it is slow long before a disk is. */
static const double metadata_floor_share = 0.25;

/* The measure that is furthest over its limit. */
struct worst {
    size_t which;
    double value, limit, usual;
    enum iop_verdict verdict;
};

double iop_limit_by(const struct iop_scene *scene, const struct iop_norm *norm, double factor,
                    double floor) {
    return norm->learned >= scene->warm_after ? fmax(factor * norm->usual, floor)
                                              : (double)INFINITY;
}

static void consider(struct worst *worst, size_t which, double value, double limit, double usual) {
    if (worst->verdict == IOP_UNSEEN || value * worst->limit > worst->value * limit)
        *worst = (struct worst){ which, value, limit, usual, iop_verdict_on(value, limit) };
}

static double floor_for(const struct iop_rule *rule, size_t measure) {
    return measure == IOP_MEASURE_BYTES ? rule->floor : rule->ops_floor;
}

static struct iop_label load_label(size_t measure, double rate) {
    struct iop_label label =
        measure == IOP_MEASURE_BYTES ? iop_rate_label(rate) : iop_count_label(rate);
    if (measure != IOP_MEASURE_BYTES)
        strncat(label.text, "/s", sizeof label.text - strlen(label.text) - 1);
    return label;
}

static int compare_parties(const void *a, const void *b) {
    const struct iop_party *x = a, *y = b;
    int order = IOP_COMPARE(llround(y->share * 1e9), llround(x->share * 1e9));
    return order ? order : iop_compare_text(x->job, y->job);
}

static struct iop_party party_of(const struct iop_scene *scene, const struct iop_actor *actor,
                                 size_t measure, int64_t place, double whole) {
    struct iop_party party = { actor->id, actor->user, 0 };
    if (actor->kind == IOP_ACTOR_RUN)
        party.job = scene->runs->item[actor->number].facts.job;
    IOP_EACH (effort, actor->efforts)
        if (party.job && whole > 0 && (*effort)->is_own &&
            (place == EVERYWHERE || (*effort)->place == place))
            party.share += (*effort)->rate[measure] * (*effort)->own_part / whole;
    return party;
}

/* Sets the alert's contributors, whose items the caller frees, and returns a sentence about them.
 */
static char *name_contributors(struct iop_case *it, size_t measure, int64_t place, double whole) {
    const struct iop_scene *scene = it->scene;
    struct iop_party *parties = iop_alloc((scene->actors.count + 1) * sizeof *parties);
    struct iop_buffer text = { 0 };
    size_t count = 0;
    for (size_t i = 0; i < scene->actors.count; i++)
        parties[i] = party_of(scene, scene->actors.item[i], measure, place, whole);
    qsort(parties, scene->actors.count, sizeof *parties, compare_parties);
    for (; count < IOP_MIN(scene->actors.count, CONTRIBUTORS) && parties[count].share >= 0.005;
         count++)
        iop_buffer_printf(&text, "%s%s (%s)", count ? ", " : " The load comes mostly from ",
                          parties[count].job, iop_percent_label(parties[count].share).text);
    iop_buffer_puts(&text, count ? "." : "");
    it->alert.contributors = (struct iop_list){ parties, count };
    return iop_buffer_text(&text);
}

/* Whoever has an alert of their own, or is exempt from one, need not wake anyone twice. */
static bool is_explained(const struct iop_scene *scene, struct worst worst) {
    static const enum iop_rule_number rules[IOP_LOADS] = { IOP_HEAVY_IO, IOP_SMALL_IO,
                                                           IOP_METADATA_STORM };
    double rate[2] = { 0, 0 };
    bool has_heavy = false;
    IOP_EACH (item, scene->watch->incidents.all) {
        const struct iop_incident *incident = *item;
        for (size_t side = 0; side < 2; side++) {
            rate[side] += incident->mark == rules[worst.which] && incident->side[side].since
                              ? incident->side[side].value
                              : 0;
            has_heavy |= incident->mark == IOP_HEAVY_IO && incident->side[side].since;
        }
    }
    return fmax(rate[0], rate[1]) >= worst.value / 2 ||
           (has_heavy && worst.which == IOP_MEASURE_OPS);
}

static void report_load(struct iop_case *it, struct worst worst, int64_t place,
                        const char *advice) {
    const struct iop_scene *scene = it->scene;
    char *blame = name_contributors(it, worst.which, place, worst.value);
    bool has_cache_hits = it->seen.side == IOP_CLIENT && worst.which != IOP_MEASURE_META;
    it->alert.threshold = worst.limit;
    it->alert.unit = worst.which == IOP_MEASURE_BYTES ? "B/s" : "ops/s";
    it->alert.share = worst.value / scene->rate[worst.which];
    if (is_explained(scene, worst))
        it->alert.severity = iop_severities[IOP_INFO];
    iop_case_fire(it, advice, "%s has %s of %s%s, where up to %s is usual.%s",
                  it->alert.node ? it->alert.node : it->alert.fs,
                  load_label(worst.which, worst.value).text, load_names[worst.which],
                  has_cache_hits ? " (cache hits included)" : "",
                  load_label(worst.which, worst.usual).text, blame);
    free((void *)it->alert.contributors.items);
    free(blame);
}

static const struct iop_name *busiest_place(const struct iop_scene *scene, size_t measure) {
    const struct iop_effort *busiest = NULL;
    IOP_EACH_EFFORT (effort, scene->lookout->actors)
        iop_scene_compare(scene, &busiest, *effort, measure);
    return busiest ? iop_scene_place(scene, busiest->place) : NULL;
}

static void judge_spike(struct iop_scene *scene) {
    const struct iop_rule *rule = &scene->watch->rule[IOP_LOAD_SPIKE];
    struct iop_case it = { scene, .subject = { NULL, "fs", "" } };
    struct worst worst = { .verdict = IOP_UNSEEN };
    for (size_t i = 0; i < IOP_LOADS; i++) {
        const struct iop_norm *norm = &scene->lookout->norms.load[i];
        consider(&worst, i, scene->rate[i],
                 iop_limit_by(scene, norm, rule->threshold, floor_for(rule, i)), norm->usual);
    }
    if (worst.verdict > IOP_UNSEEN &&
        iop_case_judge_step(&it, IOP_LOAD_SPIKE, worst.verdict, worst.value))
        report_load(&it, worst, EVERYWHERE,
                    "Ask the owners of the jobs named whether this load is meant, and to spread it "
                    "over time if it is.");
    if (it.incident && worst.verdict == IOP_TROUBLE)
        it.incident->side[it.seen.side].witness = busiest_place(scene, worst.which);
}

/* Returns whether the incident is due to fire. */
static bool judge_target(struct iop_case *it, enum iop_rule_number rule, uint32_t place,
                         struct worst worst) {
    const struct iop_name *target = iop_scene_place(it->scene, place);
    it->subject = (struct iop_subject){ NULL, "target", target->text };
    bool is_due = iop_case_judge_step(it, rule, worst.verdict, worst.value);
    if (it->incident)
        it->incident->side[IOP_SERVER].witness = target;
    it->alert.node = target->text;
    return is_due;
}

/* A target is hot only against the others of its kind. If all are, that is a spike. */
static void judge_hot_targets(struct iop_scene *scene) {
    const struct iop_rule *rule = &scene->watch->rule[IOP_HOT_TARGET];
    const struct iop_place *places = scene->lookout->presence.places.item;
    double sum[2][IOP_LOADS] = { 0 }, count[2] = { 0, 0 };
    for (size_t t = 0; t < scene->targets.count; t++) {
        count[places[t].is_metadata_target] += iop_place_is_heard(&places[t], scene->from);
        for (size_t i = 0; i < IOP_LOADS; i++)
            sum[places[t].is_metadata_target][i] += scene->targets.item[t].rate[i];
    }
    for (uint32_t t = 0; t < scene->targets.count; t++) {
        const double *rate = scene->targets.item[t].rate,
                     others = count[places[t].is_metadata_target] - 1;
        struct worst worst = { .verdict = IOP_UNSEEN };
        struct iop_case it = { .scene = scene };
        for (size_t i = 0; i < IOP_LOADS && others > 0; i++) {
            const struct iop_norm *norm = &scene->lookout->target_norms.item[t].load[i];
            double mean = (sum[places[t].is_metadata_target][i] - rate[i]) / others;
            consider(&worst, i, rate[i],
                     iop_limit_by(scene, norm, rule->threshold,
                                  fmax(floor_for(rule, i), rule->threshold * mean)),
                     norm->usual);
        }
        if (worst.verdict > IOP_UNSEEN && judge_target(&it, IOP_HOT_TARGET, t, worst))
            report_load(&it, worst, t,
                        "Stripe the busy files, or spread the busy folders, over more targets.");
    }
}

/* How many times as long as a tiny request the mean one should take. The norms of latency are those
 * of tiny requests, or a turn to larger ones would look like a fault. */
static double bulk_of(const double *rate, size_t which) {
    double requests = rate[IOP_MEASURE_TIMED + which], written = rate[IOP_MEASURE_WRITTEN];
    if (which == IOP_DIRECTIONS || requests <= 0)
        return 1;
    return 1 + (which == IOP_WRITE ? written : rate[IOP_MEASURE_BYTES] - written) / requests /
                   break_even;
}

static double latency_limit(const struct iop_scene *scene, const struct iop_norms *norms,
                            size_t which, double bulk) {
    const struct iop_rule *rule = &scene->watch->rule[IOP_SLOW_SERVER];
    bool is_quick = which == IOP_DIRECTIONS && scene->lookout->side == IOP_SERVER;
    return iop_limit_by(scene, &norms->latency[which], rule->threshold * bulk,
                        rule->floor * (is_quick ? metadata_floor_share : 1));
}

/* Without enough requests there is no telling: a server that hangs completes none. */
static struct worst worst_latency(const struct iop_scene *scene, const struct iop_norms *norms,
                                  const double *rate) {
    const struct iop_rule *rule = &scene->watch->rule[IOP_SLOW_SERVER];
    struct worst worst = { .verdict = IOP_UNSEEN };
    for (size_t i = 0; i < LATENCIES; i++)
        if (rate[IOP_MEASURE_TIMED + i] >= rule->ops_floor && rate[IOP_MEASURE_TIMED + i] > 0)
            consider(&worst, i, rate[IOP_MEASURE_TIME + i] / rate[IOP_MEASURE_TIMED + i],
                     latency_limit(scene, norms, i, bulk_of(rate, i)),
                     norms->latency[i].usual * bulk_of(rate, i));
    return worst;
}

static void report_latency(struct iop_case *it, struct worst worst, int64_t place) {
    const double *rate =
        place == EVERYWHERE ? it->scene->rate : it->scene->targets.item[place].rate;
    size_t measure = worst.which < IOP_DIRECTIONS ? IOP_MEASURE_OPS : IOP_MEASURE_META;
    char *blame = name_contributors(it, measure, place, rate[measure]);
    it->alert.threshold = worst.limit;
    it->alert.unit = "s";
    it->alert.operation = latency_names[worst.which];
    it->alert.share = rate[measure] / it->scene->rate[measure];
    iop_case_fire(it,
                  "Look at the servers for a failed disk, a rebuild or a network fault; if there "
                  "is none, the load is the cause.",
                  "%s takes %s for a %s request, where up to %s is usual.%s",
                  it->alert.node ? it->alert.node : it->alert.fs,
                  iop_duration_label(worst.value).text, it->alert.operation,
                  iop_duration_label(worst.usual).text, blame);
    free((void *)it->alert.contributors.items);
    free(blame);
}

static iop_time grain_of(const struct iop_lookout *lookout) {
    iop_time grain = 0;
    IOP_EACH_EFFORT (effort, lookout->actors)
        grain = IOP_MAX(grain, (*effort)->end - (*effort)->begin);
    return grain;
}

/* If most targets are slow it is one alert, for the file system. */
static void judge_latency(struct iop_scene *scene) {
    struct iop_lookout *lookout = scene->lookout;
    struct iop_case whole = { scene, .subject = { NULL, "fs", "" } };
    size_t slow = 0, known = 0;
    for (size_t t = 0; t < scene->targets.count; t++) {
        enum iop_verdict verdict =
            worst_latency(scene, &lookout->target_norms.item[t], scene->targets.item[t].rate)
                .verdict;
        slow += verdict > IOP_UNSEEN;
        known += verdict != IOP_UNSEEN;
    }
    bool is_general = lookout->side == IOP_CLIENT || (slow > 2 && 2 * slow > known);
    struct worst worst = worst_latency(scene, &lookout->norms, scene->rate);
    if (worst.verdict == IOP_UNSEEN || (is_general && worst.verdict != IOP_CALM))
        if (iop_case_judge_step(&whole, IOP_SLOW_SERVER, worst.verdict, worst.value) &&
            (lookout->side == IOP_SERVER || !iop_case_must_yield(&whole, 1e-9, grain_of(lookout))))
            report_latency(&whole, worst, EVERYWHERE);
    bool is_covered = is_general && (worst.verdict == IOP_TROUBLE ||
                                     (whole.incident && whole.incident->is_firing));
    for (uint32_t t = 0; t < scene->targets.count; t++) {
        struct iop_case it = { .scene = scene };
        worst = worst_latency(scene, &lookout->target_norms.item[t], scene->targets.item[t].rate);
        if (worst.verdict == IOP_TROUBLE && is_covered)
            worst.verdict = IOP_LINGERING;
        if (worst.verdict != IOP_CALM && judge_target(&it, IOP_SLOW_SERVER, t, worst))
            report_latency(&it, worst, t);
    }
}

static void add_to_norms(struct iop_norms *norms, const double *rate) {
    for (size_t i = 0; i < IOP_LOADS; i++)
        iop_norm_add(&norms->load[i], rate[i], 1);
    for (size_t i = 0; i < LATENCIES; i++)
        iop_norm_add(&norms->latency[i], rate[IOP_MEASURE_TIME + i] / bulk_of(rate, i),
                     rate[IOP_MEASURE_TIMED + i]);
}

static void learn(const struct iop_scene *scene, struct iop_norms *norms,
                  const struct iop_rule *rule, bool is_seen) {
    const struct iop_rule *slow = &scene->watch->rule[IOP_SLOW_SERVER];
    for (size_t i = 0; i < IOP_LOADS; i++)
        iop_norm_learn(&norms->load[i], is_seen ? 1 : (double)INFINITY,
                       iop_limit_by(scene, &norms->load[i], rule->threshold, floor_for(rule, i)));
    for (size_t i = 0; i < LATENCIES; i++)
        iop_norm_learn(&norms->latency[i], slow->ops_floor,
                       iop_limit_by(scene, &norms->latency[i], slow->threshold, 0));
}

void iop_judge_strain(struct iop_scene *scene, bool learns) {
    struct iop_lookout *lookout = scene->lookout;
    const struct iop_rule *rule = scene->watch->rule;
    IOP_EXTEND(lookout->target_norms, scene->targets.count);
    judge_spike(scene);
    judge_hot_targets(scene);
    judge_latency(scene);

    add_to_norms(&lookout->norms, scene->rate);
    if (learns)
        learn(scene, &lookout->norms, &rule[IOP_LOAD_SPIKE], iop_scene_is_seen(scene));
    for (size_t t = 0; t < scene->targets.count; t++) {
        add_to_norms(&lookout->target_norms.item[t], scene->targets.item[t].rate);
        if (learns)
            learn(scene, &lookout->target_norms.item[t], &rule[IOP_HOT_TARGET],
                  iop_place_is_heard(&lookout->presence.places.item[t], scene->from));
    }
}
