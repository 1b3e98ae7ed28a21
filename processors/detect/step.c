#include "processors/detect/step.h"

#include <math.h>

static const double enough_heard = 0.8;

static double part_of_step(const struct iop_detect_step *step, iop_time begin, iop_time end) {
    iop_time inside = IOP_MIN(end, step->to) - IOP_MAX(begin, step->from),
             length = step->to - step->from;
    return inside == length ? 1 : (double)IOP_MAX(inside, 0) / (double)length;
}

static void admit_samples(const struct iop_detect_step *step) {
    struct iop_side_state *side_state = step->side_state;
    while (iop_queue_least(&side_state->waiting) < step->to) {
        struct iop_rated_sample *rated = iop_queue_take(&side_state->waiting, sizeof *rated);
        rated->own_begin = IOP_MAX(rated->own_begin, step->from);
        iop_load_sources_add(&side_state->sources, rated);
    }
}

/* The slot may have gone to another run since the sample came. */
static bool is_of_run(const struct iop_rated_sample *rated, iop_time start) {
    return start < rated->own_end && rated->own_begin < rated->own_end;
}

/* Moves what a sample did up to a time into its run's activity, unless that is NULL. */
static inline void count_bytes(const struct iop_detect_step *step, struct iop_load_source *source,
                               struct iop_job_activity *activity, struct iop_rated_sample *rated,
                               iop_time until) {
    iop_pair bytes = iop_uncounted_bytes(rated, until);
    source->uncounted -= bytes;
    rated->own_begin = IOP_MIN(until, rated->own_end);
    if (activity)
        iop_job_activity_add(activity, rated, step->side_state->side, bytes);
}

/* Something begins or ends at `time`, which makes the step that it lies in unlike the others. */
static iop_time steady_until(const struct iop_detect_step *step, iop_time so_far, iop_time time) {
    return time > step->from && time < so_far ? time : so_far;
}

/* The general case: the sample has times, or its own part is not all of it. */
__attribute__((noinline)) static void add_any_sample(const struct iop_detect_step *step,
                                                     struct iop_load_source *source,
                                                     struct iop_rated_sample *rated,
                                                     bool may_be_own) {
    iop_time until = steady_until(step, IOP_MIN(source->steady_until, rated->end), rated->begin);
    source->steady_until =
        steady_until(step, steady_until(step, until, rated->own_begin), rated->own_end);
    rated->own_part = part_of_step(step, rated->own_begin, rated->own_end);
    rated->is_own = may_be_own && rated->own_part > 0;
    double own_part = rated->is_own ? rated->own_part : 0;
    iop_measures_add(source->rate, rated->rate, own_part);
    iop_measures_add(source->whole, rated->rate,
                     part_of_step(step, rated->begin, rated->end) - own_part);
}

/* Adds the source's own part of the step to `rate`, and the rest to `whole`. Only a sample that
 * ends after `own_after` can be its own. `start` is that of its run. */
static void add_samples(const struct iop_detect_step *step, struct iop_load_source *source,
                        struct iop_job_activity *activity, iop_time start, iop_time own_after) {
    const iop_time from = step->from, to = step->to;
    const double length = (double)(to - from);
    iop_pair sum[IOP_UNTIMED_PAIRS] = { 0 };
    iop_time until = IOP_FOREVER;
    struct iop_rated_sample **kept = source->samples.item, **end = kept + source->samples.count;
    for (struct iop_rated_sample **item = kept; item < end; item++) {
        struct iop_rated_sample *rated = *item;
        __builtin_prefetch(&item[end - item > 4 ? 4 : 0]->begin);
        if (rated->end <= from) {
            count_bytes(step, source, is_of_run(rated, start) ? activity : NULL, rated,
                        IOP_FOREVER);
            iop_rated_sample_retire(rated, &step->side_state->spare);
            continue;
        }
        *kept++ = rated;
        iop_time begin = IOP_MAX(rated->begin, from);
        if (rated->own_begin > begin || rated->own_end != rated->end || rated->end <= own_after ||
            begin >= to || rated->is_timed) {
            add_any_sample(step, source, rated, is_of_run(rated, own_after));
            continue;
        }
        rated->is_own = true;
        rated->own_part = (double)(IOP_MIN(rated->end, to) - begin) / length;
        until = IOP_MIN(until, begin > from ? begin : rated->end);
        for (size_t i = 0; i < IOP_UNTIMED_PAIRS; i++)
            sum[i] += ((const iop_pair *)rated->rate)[i] * rated->own_part;
    }
    source->samples.count = (size_t)(kept - source->samples.item);
    source->steady_until = IOP_MIN(source->steady_until, until);
    for (size_t i = 0; i < IOP_UNTIMED_PAIRS; i++)
        ((iop_pair *)source->rate)[i] += sum[i];
}

/* The length of its latest sample that wrote, or 0. */
static iop_time grain_of(const struct iop_load_source *source) {
    for (size_t i = source->samples.count; source->rate[IOP_MEASURE_WRITTEN] > 0 && i-- > 0;) {
        const struct iop_rated_sample *rated = source->samples.item[i];
        if (rated->is_own && rated->rate[IOP_MEASURE_WRITTEN] > 0)
            return rated->end - rated->begin;
    }
    return 0;
}

static void add_up(const struct iop_detect_step *step, struct iop_load_source *source) {
    bool is_run = source->kind == IOP_LOAD_SOURCE_RUN;
    const struct iop_run_row *run = iop_run_at(step->runs, is_run ? source->number : UINT32_MAX);
    struct iop_job_activity *activity =
        is_run ? iop_job_activity_at(step->side_state, source->number) : NULL;
    bool is_nobody =
        is_run ? iop_run_has_ended(run, step->to) : source->kind == IOP_LOAD_SOURCE_NONE;
    if (activity)
        activity->steady_until = 0;
    source->steady_until = steady_until(step, IOP_FOREVER, run->facts.end);
    memset(source->rate, 0, sizeof source->rate);
    memset(source->whole, 0, sizeof source->whole);
    memset(source->busiest, 0, sizeof source->busiest);
    add_samples(step, source, activity, run->facts.start,
                is_nobody ? IOP_FOREVER : run->facts.start);
    iop_measures_add(source->whole, source->rate, 1);
    source->first = NULL;
    for (size_t i = 0; i < source->samples.count && !source->first; i++)
        source->first = source->samples.item[i]->is_own ? source->samples.item[i] : NULL;
    const char *user = is_run ? run->facts.user : source->first ? source->first->user : NULL;
    source->user_hash = is_run && user == source->user ? source->user_hash : 0;
    source->user = user;
    if (!is_run || !source->first)
        return;
    activity = activity ? activity : iop_job_activity_of(step->side_state, source->number);
    iop_time grain = grain_of(source);
    activity->rhythm.grain = grain ? grain : activity->rhythm.grain;
}

static void add_up_targets(struct iop_detect_step *step) {
    IOP_EXTEND(step->targets, step->side_state->presence.places.count);
    IOP_EACH_RATED_SAMPLE (rated, step->side_state->sources)
        iop_measures_add(step->targets.item[(*rated)->place].rate, (*rated)->rate,
                         part_of_step(step, (*rated)->begin, (*rated)->end));
}

void iop_step_set(struct iop_detect_step *step, struct iop_side_state *side_state, iop_time from,
                  iop_time to) {
    struct iop_load_sources *sources = &side_state->sources;
    size_t kept = 0;
    memset(step->rate, 0, sizeof step->rate);
    step->heard = -1;
    step->sources.count = step->targets.count = 0;
    step->side_state = side_state;
    step->from = from;
    step->to = to;
    admit_samples(step);
    IOP_EACH (item, sources->all) {
        struct iop_load_source *source = *item;
        if (to > source->steady_until)
            add_up(step, source);
        if (source->samples.count == 0) {
            iop_load_sources_dismiss(sources, source);
            continue;
        }
        sources->all.item[kept++] = source;
        iop_measures_add(step->rate, source->whole, 1);
        if (source->first)
            *IOP_APPEND(step->sources) = source;
    }
    sources->all.count = kept;
    if (side_state->side == IOP_SERVER)
        add_up_targets(step);
    IOP_EXTEND(side_state->target_baselines, step->targets.count);
}

void iop_step_count_job_activity(const struct iop_detect_step *step,
                                 struct iop_job_activity *activity) {
    struct iop_load_source *source =
        iop_load_sources_run(&step->side_state->sources, activity->slot);
    iop_time start = iop_run_at(step->runs, activity->slot)->facts.start;
    if (source)
        IOP_EACH (rated, source->samples)
            if ((*rated)->own_begin < step->to && is_of_run(*rated, start))
                count_bytes(step, source, activity, *rated, step->to);
}

/* Ties go by name, so that the order of the samples does not matter. */
void iop_step_compare(const struct iop_detect_step *step, const struct iop_rated_sample **busiest,
                      const struct iop_rated_sample *other, size_t measure) {
    double rate = other ? other->rate[measure] * other->own_part : 0;
    double best = *busiest ? (*busiest)->rate[measure] * (*busiest)->own_part : 0;
    if (rate > best || (rate == best && rate > 0 && *busiest &&
                        strcmp(iop_step_place(step, other->place)->text,
                               iop_step_place(step, (*busiest)->place)->text) < 0))
        *busiest = other;
}

const struct iop_rated_sample *iop_step_busiest(const struct iop_detect_step *step,
                                                struct iop_load_source *source, size_t measure) {
    if (!source->busiest[measure])
        IOP_EACH (rated, source->samples)
            if ((*rated)->is_own)
                iop_step_compare(step, &source->busiest[measure], *rated, measure);
    return source->busiest[measure];
}

/* In the middle of the step, since nodes do not begin and end at its bounds. */
static iop_time moment_of(const struct iop_detect_step *step) {
    return step->from + (step->to - step->from) / 2;
}

/* Of the nodes or targets. */
static double share_heard(struct iop_detect_step *step) {
    if (step->heard < 0)
        step->heard = iop_presence_share(&step->side_state->presence, moment_of(step));
    return step->heard;
}

bool iop_step_is_seen(struct iop_detect_step *step) {
    return share_heard(step) >= enough_heard;
}

bool iop_step_hears(const struct iop_detect_step *step, const struct iop_name *place) {
    const struct iop_heard_span *known = iop_presence_find(&step->side_state->presence, place);
    return known && iop_heard_span_covers(known, moment_of(step));
}

const struct iop_load_source *iop_step_run(const struct iop_detect_step *step, uint32_t slot) {
    const struct iop_load_source *source = iop_load_sources_run(&step->side_state->sources, slot);
    return source && source->first ? source : NULL;
}

bool iop_step_hears_run(struct iop_detect_step *step, const struct iop_run_row *run, bool all) {
    if (step->side_state->side == IOP_SERVER)
        return share_heard(step) >= 1;
    IOP_EACH (node, run->nodes)
        if (!iop_step_hears(step, *node) &&
            (all || iop_presence_find(&step->side_state->presence, *node)))
            return false;
    return true;
}

double iop_limit_by(const struct iop_detect_step *step, const struct iop_baseline *baseline,
                    double factor, double floor) {
    return baseline->learned >= step->warm_after ? fmax(factor * baseline->usual, floor)
                                                 : (double)INFINITY;
}

void iop_step_free(struct iop_detect_step *step) {
    free(step->sources.item);
    free(step->targets.item);
}
