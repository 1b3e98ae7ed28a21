#include "processors/detect/rules.h"
#include "runtime/util/units.h"

#include <math.h>

/* With `all`, a node that has never reported on this file system counts as silent too. */
static bool hears_run(struct iop_scene *scene, const struct iop_known_run *run, bool all) {
    if (scene->lookout->side == IOP_SERVER)
        return iop_scene_heard(scene) >= 1;
    IOP_EACH (node, run->nodes)
        if (!iop_scene_hears(scene, *node) &&
            (all || iop_presence_find(&scene->lookout->presence, *node)))
            return false;
    return true;
}

static double leaders_share(const struct iop_habit *habit, size_t direction, double floor) {
    if (habit->workers.count == 0 || habit->bytes[direction] < floor ||
        habit->bytes[direction] <= 0)
        return 0;
    return habit->workers.item[habit->leader[direction]].bytes[direction] / habit->bytes[direction];
}

/* Whether one node would have the share, if it did all that the habit still lacks. */
static bool may_be_serial(const struct iop_scene *scene, const struct iop_habit *habit,
                          const struct iop_known_run *run) {
    const struct iop_rule *rule = &scene->watch->rule[IOP_SERIAL_IO];
    const struct iop_actor *actor = iop_actors_run(&scene->lookout->actors, habit->slot);
    if ((double)run->facts.nodes < rule->count)
        return false;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        double more = actor ? actor->uncounted[d] : 0, all = habit->bytes[d] + more;
        double led = habit->workers.count ? habit->workers.item[habit->leader[d]].bytes[d] : 0;
        if (all > 0 && all >= rule->floor && led + more >= rule->share * all)
            return true;
    }
    return habit->is_suspect;
}

static void judge_serial(struct iop_scene *scene, struct iop_habit *habit,
                         struct iop_known_run *run) {
    const struct iop_rule *rule = &scene->watch->rule[IOP_SERIAL_IO];
    iop_scene_count_habit(scene, habit);
    const double shares[] = { leaders_share(habit, IOP_READ, rule->floor),
                              leaders_share(habit, IOP_WRITE, rule->floor) };
    size_t d = shares[IOP_WRITE] >= fmin(rule->share, shares[IOP_READ]) ? IOP_WRITE : IOP_READ;
    if ((shares[d] < rule->share && !habit->is_suspect) || shares[d] == 0)
        return;
    enum iop_verdict verdict = shares[d] >= rule->share         ? IOP_TROUBLE
                               : shares[d] > 0.75 * rule->share ? IOP_LINGERING
                                                                : IOP_CALM;
    if (verdict == IOP_TROUBLE && (habit->is_muddled || !hears_run(scene, run, true)))
        verdict = IOP_UNSEEN;
    struct iop_case it = { scene, .subject.run = run };
    bool is_due = iop_case_judge_step(&it, IOP_SERIAL_IO, verdict, shares[d]);
    habit->is_suspect = it.incident && it.incident->side[it.seen.side].since;
    if (!is_due)
        return;
    const struct iop_worker *leader = &habit->workers.item[habit->leader[d]];
    char *who = iop_run_title(&run->facts);
    it.alert.node = leader->host ? leader->host : run->nodes.item[habit->leader[d]]->text;
    it.alert.operation = d == IOP_READ ? "read" : "write";
    it.alert.threshold = rule->share;
    it.alert.unit = "share";
    iop_case_fire(&it,
                  "Let all nodes take part in the I/O, with MPI-IO, parallel HDF5 or a file for "
                  "each, so that they do not wait for one.",
                  "%s has %s %s on %s, %s of it through %s alone of its %.0f nodes.", who,
                  d == IOP_READ ? "read" : "written", iop_size_label(habit->bytes[d]).text,
                  it.alert.fs, iop_percent_label(shares[d]).text, it.alert.node,
                  (double)run->facts.nodes);
    free(who);
}

/* It reads; or the clients see it write, so a server has only lost sight of its id. */
static bool shows_life(const struct iop_scene *scene, const struct iop_habit *habit, double floor) {
    const struct iop_actor *actor = iop_scene_run(scene, habit->slot);
    const struct iop_habit *client = iop_habit_at(&scene->watch->lookout[IOP_CLIENT], habit->slot);
    return (actor && actor->rate[IOP_MEASURE_BYTES] - actor->rate[IOP_MEASURE_WRITTEN] > floor) ||
           (client && !client->is_muddled &&
            client->rhythm.last_busy > habit->rhythm.last_busy + habit->rhythm.period / 2);
}

/* Of a job that has missed a burst. It looks the same when it has ended while the feed is silent.
 */
static void judge_stall(struct iop_scene *scene, struct iop_habit *habit, struct iop_known_run *run,
                        iop_time period, iop_time was_busy) {
    struct iop_rule rule = scene->watch->rule[IOP_STALLED];
    struct iop_rhythm *rhythm = &habit->rhythm;
    struct iop_case it = { scene, &rule, .subject.run = run };
    iop_time least = rule.duration;
    rule.duration = 0;
    if (rhythm->last_busy == scene->to) {
        iop_case_judge_step(&it, IOP_STALLED, IOP_CALM, 0);
        if (it.incident)
            iop_incident_end(it.incident, scene->host, scene->to, "The job writes again");
        return;
    }
    if ((double)rhythm->bursts < rule.count)
        return;
    if (habit->is_muddled || iop_run_may_be_over(scene, run) || !hears_run(scene, run, false) ||
        shows_life(scene, habit, rule.floor))
        rhythm->last_unseen = scene->to;
    iop_time last = rhythm->start[(rhythm->bursts - 1) % IOP_BURSTS_KEPT];
    iop_time silence = scene->to - IOP_MAX(was_busy, rhythm->last_unseen);
    double missed = (double)silence / (double)period;
    if (missed <= rule.threshold || silence < least ||
        !iop_case_judge_step(&it, IOP_STALLED, IOP_TROUBLE, missed))
        return;
    char *who = iop_run_title(&run->facts);
    it.alert.since = last + period;
    it.alert.threshold = rule.threshold;
    it.alert.unit = "periods";
    iop_case_fire(&it,
                  "Unless the file system itself is stuck, check whether the job still makes "
                  "progress, and cancel it if it hangs.",
                  "%s wrote to %s every %s, but has not for %s.", who, it.alert.fs,
                  iop_duration_label(iop_seconds(period)).text,
                  iop_duration_label(iop_seconds(scene->to - was_busy)).text);
    free(who);
}

static void go_on_writing(const struct iop_scene *scene, struct iop_habit *habit) {
    iop_rhythm_step(&habit->rhythm, scene->from, scene->to, habit->written,
                    scene->watch->rule[IOP_STALLED].floor);
}

/* A job that is known only from its samples cannot be seen to stall, as it may have ended. */
static void follow_rhythm(struct iop_scene *scene, struct iop_habit *habit,
                          struct iop_known_run *run) {
    const struct iop_actor *actor = iop_scene_run(scene, habit->slot);
    iop_time period = habit->rhythm.period, was_busy = habit->rhythm.last_busy;
    habit->written = actor ? actor->rate[IOP_MEASURE_WRITTEN] : 0;
    go_on_writing(scene, habit);
    if (period > 0 && !run->inferred && scene->to - was_busy >= period)
        judge_stall(scene, habit, run, period, was_busy);
}

/* Unless its efforts or its run change before. */
static iop_time steady_until(const struct iop_rhythm *rhythm, const struct iop_known_run *run) {
    iop_time end = run->facts.end == IOP_NO_TIME ? IOP_FOREVER : run->facts.end;
    return rhythm->period > 0 ? IOP_MIN(end, rhythm->last_busy + rhythm->period - 1) : end;
}

static void judge_habit(struct iop_scene *scene, struct iop_habit *habit) {
    struct iop_known_run *run = &IOP_AT(*scene->runs, habit->slot);
    if (iop_run_has_ended(run, scene->to)) {
        iop_watch_end_run(scene->watch, scene->host, scene->lookout->side, habit->slot,
                          run->facts.end);
        return;
    }
    bool is_watched = may_be_serial(scene, habit, run);
    if (is_watched)
        judge_serial(scene, habit, run);
    follow_rhythm(scene, habit, run);
    habit->steady_until = is_watched ? 0 : steady_until(&habit->rhythm, run);
}

void iop_judge_habits(struct iop_scene *scene) {
    const struct iop_lookout *lookout = scene->lookout;
    for (size_t i = lookout->habits.count; i-- > 0;) {
        struct iop_habit *habit = lookout->habits.item[i];
        if (scene->to > habit->steady_until)
            judge_habit(scene, habit);
        else if (habit->written > 0)
            go_on_writing(scene, habit);
    }
}
