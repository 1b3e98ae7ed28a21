#include "processors/detect/step.h"

#include <math.h>

static const double enough_heard = 0.8;

/* Something begins or ends at `time`, which makes the step that it lies in unlike the others. */
static iop_time steady_until(const struct iop_detect_step *step, iop_time so_far, iop_time time) {
    return time > step->from && time < so_far ? time : so_far;
}

static void add_to_source(struct iop_load_source *source, const double *rate, double own,
                          double whole) {
    iop_measures_add(source->rate, rate, own);
    iop_measures_add(source->whole, rate, whole - own);
}

/* For a cohort whose sums do not tell. */
__attribute__((noinline)) static void add_singly(const struct iop_detect_step *step,
                                                 struct iop_load_source *source,
                                                 const struct iop_cohort *cohort) {
    IOP_EACH (rated, cohort->samples) {
        const iop_time times[] = { rated->begin, rated->own_begin, rated->own_end, rated->end };
        double own = iop_own_part(step, rated);
        for (size_t i = 0; i < IOP_COUNT_OF(times); i++)
            source->steady_until = steady_until(step, source->steady_until, times[i]);
        add_to_source(source, rated->rate, own, iop_part_of_step(step, rated->begin, rated->end));
        source->first = source->first || own == 0 ? source->first : rated;
    }
    source->steady_until = IOP_MIN(source->steady_until, cohort->to);
}

static void add_cohort(const struct iop_detect_step *step, struct iop_load_source *source,
                       const struct iop_cohort *cohort) {
    source->uncounted += cohort->bytes;
    source->is_timed |= cohort->is_timed;
    if (cohort->is_mixed || cohort->step != step->to - step->from) {
        add_singly(step, source, cohort);
        return;
    }
    const double *rate = step->from == cohort->from ? cohort->first
                         : step->to == cohort->to   ? cohort->last
                                                    : cohort->between;
    iop_measures_add(source->rate, rate, 1);
    source->steady_until =
        IOP_MIN(source->steady_until, rate == cohort->between ? cohort->to - cohort->step : 0);
    source->first = source->first ? source->first : cohort->samples.item;
}

/* Sets `rate` to the source's own part of the step, and `whole` to the rest. The bytes of cohorts
 * that are over go to `activity`, unless that is NULL. */
static void add_cohorts(const struct iop_detect_step *step, struct iop_load_source *source,
                        struct iop_job_activity *activity) {
    struct iop_cohort **cohorts = source->cohorts.item;
    size_t kept = 0, next = 0, count = source->cohorts.count;
    for (; next < count && cohorts[next]->from < step->to; next++) {
        struct iop_cohort *cohort = cohorts[next];
        if (cohort->to > step->from) {
            if (cohort->to == step->to) /* the next step counts its bytes */
                iop_prefetch(cohort->samples.item,
                             IOP_MIN(cohort->samples.count, 8) * sizeof *cohort->samples.item);
            add_cohort(step, source, cohorts[kept++] = cohort);
            continue;
        }
        if (activity)
            iop_job_activity_add(activity, cohort, step->side_state->side, source->counted,
                                 IOP_FOREVER);
        iop_cohort_clear(cohort);
        *IOP_APPEND(source->spare) = cohort;
    }
    source->begun = kept;
    if (next < count)
        source->steady_until = IOP_MIN(source->steady_until, cohorts[next]->from);
    if (kept < next)
        memmove(cohorts + kept, cohorts + next, (count - next) * sizeof *cohorts);
    source->cohorts.count -= next - kept;
}

/* The length of its latest sample that wrote, or 0. */
static iop_time grain_of(const struct iop_detect_step *step, const struct iop_load_source *source) {
    for (size_t c = source->begun; source->rate[IOP_MEASURE_WRITTEN] > 0 && c-- > 0;) {
        const struct iop_cohort *cohort = source->cohorts.item[c];
        for (size_t i = cohort->samples.count; i-- > 0;) {
            const struct iop_rated_sample *rated = &cohort->samples.item[i];
            if (rated->rate[IOP_MEASURE_WRITTEN] > 0 && iop_own_part(step, rated) > 0)
                return rated->end - rated->begin;
        }
    }
    return 0;
}

static void add_up(const struct iop_detect_step *step, struct iop_load_source *source) {
    bool is_run = source->kind == IOP_LOAD_SOURCE_RUN;
    const struct iop_run_row *run = iop_run_at(step->runs, is_run ? source->number : UINT32_MAX);
    struct iop_job_activity *activity =
        is_run ? iop_job_activity_at(step->side_state, source->number) : NULL;
    if (activity)
        activity->steady_until = 0;
    source->steady_until = steady_until(step, IOP_FOREVER, run->facts.end);
    source->first = NULL;
    source->is_timed = false;
    source->uncounted = (iop_pair){ 0, 0 };
    memset(source->rate, 0, sizeof source->rate);
    memset(source->whole, 0, sizeof source->whole);
    memset(source->busiest, 0, sizeof source->busiest);
    add_cohorts(step, source, activity);
    iop_measures_add(source->whole, source->rate, 1);
    if (is_run ? iop_run_has_ended(run, step->to) : source->kind == IOP_LOAD_SOURCE_NONE)
        source->first = NULL;
    if (!source->first)
        return;
    const char *user = is_run ? run->facts.user : source->first->user;
    source->user_hash = is_run && user == source->user ? source->user_hash : 0;
    source->user = user;
    if (!is_run)
        return;
    activity = activity ? activity : iop_job_activity_of(step->side_state, source->number);
    iop_time grain = grain_of(step, source);
    activity->rhythm.grain = grain ? grain : activity->rhythm.grain;
}

/* A job that pauses will soon need the room for its samples again, so that is kept for a while. */
static bool is_spent(const struct iop_detect_step *step, struct iop_load_source *source) {
    const iop_time kept_for = 3 * IOP_MINUTE;
    source->empty_since = source->cohorts.count ? 0
                          : source->empty_since ? source->empty_since
                                                : step->to;
    if (!source->empty_since)
        return false;
    source->steady_until = source->empty_since + kept_for;
    return source->kind != IOP_LOAD_SOURCE_RUN || step->to > source->steady_until ||
           iop_run_has_ended(iop_run_at(step->runs, source->number), step->to);
}

/* Returns how many of the sources must be added up anew, and lists them in `due`. Their cohorts
 * were filled some steps ago, so it starts to load those. */
static size_t find_due(const struct iop_load_sources *sources, iop_time to,
                       struct iop_load_source **due) {
    size_t count = 0;
    for (size_t i = 0, all = sources->all.count; i < all; i++) {
        due[count] = sources->all.item[i];
        count += to > due[count]->steady_until;
    }
    for (size_t i = 0; i < IOP_MIN(count, 32); i++)
        for (size_t c = 0; c < IOP_MIN(due[i]->cohorts.count, due[i]->begun + 1); c++)
            iop_prefetch(due[i]->cohorts.item[c], sizeof(struct iop_cohort));
    return count;
}

static void add_up_targets(struct iop_detect_step *step) {
    IOP_EXTEND(step->targets, step->side_state->presence.places.count);
    IOP_EACH_RATED_SAMPLE (rated, step->side_state->sources)
        iop_measures_add(step->targets.item[rated->place].rate, rated->rate,
                         iop_part_of_step(step, rated->begin, rated->end));
}

void iop_step_set(struct iop_detect_step *step, struct iop_side_state *side_state, iop_time from,
                  iop_time to) {
    struct iop_load_sources *sources = &side_state->sources;
    size_t kept = 0, own = 0;
    step->heard = -1;
    step->targets.count = 0;
    step->side_state = side_state;
    step->from = from;
    step->to = to;
    IOP_EXTEND(step->sources, sources->all.count);
    for (size_t i = 0, due = find_due(sources, to, step->sources.item); i < due; i++) {
        struct iop_load_source *source = step->sources.item[i];
        add_up(step, source);
        source->is_spent = is_spent(step, source);
    }
    iop_pair sum[IOP_MEASURE_PAIRS] = { 0 };
    for (size_t i = 0, count = sources->all.count; i < count; i++) {
        struct iop_load_source *source = sources->all.item[i];
        if (source->is_spent) {
            iop_load_sources_dismiss(sources, source);
            continue;
        }
        sources->all.item[kept++] = step->sources.item[own] = source;
        own += source->first != NULL;
        const iop_pair *whole = (const iop_pair *)source->whole;
        for (size_t pair = 0; pair < IOP_UNTIMED_PAIRS; pair++)
            sum[pair] += whole[pair];
        for (size_t pair = IOP_UNTIMED_PAIRS; source->is_timed && pair < IOP_MEASURE_PAIRS; pair++)
            sum[pair] += whole[pair];
    }
    memcpy(step->rate, sum, sizeof sum);
    sources->all.count = kept;
    step->sources.count = own;
    if (side_state->side == IOP_SERVER)
        add_up_targets(step);
    IOP_EXTEND(side_state->target_baselines, step->targets.count);
}

void iop_step_count_job_activity(const struct iop_detect_step *step,
                                 struct iop_job_activity *activity) {
    struct iop_load_source *source =
        iop_load_sources_run(&step->side_state->sources, activity->slot);
    if (!source)
        return;
    for (size_t i = 0; i < source->begun; i++)
        iop_job_activity_add(activity, source->cohorts.item[i], step->side_state->side,
                             source->counted, step->to);
    source->counted = step->to;
}

/* Ties go by name, so that the order of the samples does not matter. */
void iop_step_compare(const struct iop_detect_step *step, const struct iop_rated_sample **busiest,
                      const struct iop_rated_sample *other, size_t measure) {
    double rate = other ? other->rate[measure] * iop_own_part(step, other) : 0;
    double best = *busiest ? (*busiest)->rate[measure] * iop_own_part(step, *busiest) : 0;
    if (rate > best || (rate == best && rate > 0 && *busiest &&
                        strcmp(iop_step_place(step, other->place)->text,
                               iop_step_place(step, (*busiest)->place)->text) < 0))
        *busiest = other;
}

const struct iop_rated_sample *iop_step_busiest(const struct iop_detect_step *step,
                                                struct iop_load_source *source, size_t measure) {
    const struct iop_rated_sample **busiest = &source->busiest[measure];
    double most = 0;
    if (*busiest)
        return *busiest;
    IOP_EACH_SAMPLE_OF (rated, source) {
        if (rated->rate[measure] < most) /* its part of the step is at most all of it */
            continue;
        iop_step_compare(step, busiest, rated, measure);
        most = *busiest == rated ? rated->rate[measure] * iop_own_part(step, rated) : most;
    }
    return *busiest;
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
    free(step->lesser.item);
    free(step->targets.item);
}
