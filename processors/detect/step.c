#include "processors/detect/step.h"

#include <math.h>

static const double enough_heard = 0.8;

static double part_of_step(const struct iop_detect_step *step, iop_time begin, iop_time end) {
    iop_time inside = IOP_MIN(end, step->to) - IOP_MAX(begin, step->from),
             length = step->to - step->from;
    return inside == length ? 1 : (double)IOP_MAX(inside, 0) / (double)length;
}

static void add_rates(double *restrict sum, const double *restrict rate, double part) {
    for (size_t i = 0; i < IOP_MEASURES; i++)
        sum[i] += rate[i] * part;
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
static bool is_of_run(const struct iop_rated_sample *rated, const struct iop_run_row *run) {
    return run->facts.start < rated->own_end && rated->own_begin < rated->own_end;
}

static void drop_past_samples(const struct iop_detect_step *step, struct iop_load_source *source,
                              const struct iop_run_row *run) {
    struct iop_job_activity *activity =
        run ? iop_job_activity_at(step->side_state, source->number) : NULL;
    enum { AHEAD = 4 };
    size_t kept = 0;
    if (activity)
        activity->steady_until = 0;
    IOP_EACH (rated, source->samples) {
        if (source->samples.item + source->samples.count - rated > AHEAD)
            iop_prefetch(rated[AHEAD], sizeof **rated);
        if ((*rated)->end > step->from) {
            source->samples.item[kept++] = *rated;
            continue;
        }
        if (activity && is_of_run(*rated, run))
            iop_job_activity_add(activity, *rated, step->side_state->side, IOP_FOREVER);
        iop_rated_sample_retire(*rated, &step->side_state->spare);
    }
    source->samples.count = kept;
}

/* Something begins or ends at `time`, which makes the step that it lies in unlike the others. */
static iop_time steady_until(const struct iop_detect_step *step, iop_time so_far, iop_time time) {
    return time > step->from && time < so_far ? time : so_far;
}

static void add_rated_sample(const struct iop_detect_step *step, struct iop_load_source *source,
                             struct iop_rated_sample *rated, bool may_be_own) {
    iop_time until = steady_until(step, IOP_MIN(source->steady_until, rated->end), rated->begin);
    source->steady_until =
        steady_until(step, steady_until(step, until, rated->own_begin), rated->own_end);
    add_rates(source->whole, rated->rate, part_of_step(step, rated->begin, rated->end));
    rated->own_part = part_of_step(step, rated->own_begin, rated->own_end);
    rated->is_own = may_be_own && rated->own_part > 0;
    if (!rated->is_own)
        return;
    add_rates(source->rate, rated->rate, rated->own_part);
    source->first = source->first ? source->first : rated;
}

static void add_samples_of_run(const struct iop_detect_step *step, struct iop_load_source *source,
                               const struct iop_run_row *run) {
    bool is_running = !iop_run_has_ended(run, step->to);
    iop_time grain = 0;
    source->steady_until = steady_until(step, IOP_FOREVER, run->facts.end);
    IOP_EACH (item, source->samples) {
        struct iop_rated_sample *rated = *item;
        add_rated_sample(step, source, rated, is_running && is_of_run(rated, run));
        iop_add_uncounted(source->uncounted, rated, IOP_FOREVER);
        if (rated->is_own && rated->rate[IOP_MEASURE_WRITTEN] > 0)
            grain = rated->end - rated->begin;
    }
    if (!source->first)
        return;
    struct iop_rhythm *rhythm = &iop_job_activity_of(step->side_state, source->number)->rhythm;
    rhythm->grain = grain ? grain : rhythm->grain;
}

static void add_up(const struct iop_detect_step *step, struct iop_load_source *source) {
    const struct iop_run_row *run =
        source->kind == IOP_LOAD_SOURCE_RUN ? &IOP_AT(*step->runs, source->number) : NULL;
    drop_past_samples(step, source, run);
    *source = (struct iop_load_source){ source->kind, source->number, source->id, source->samples,
                                        .steady_until = IOP_FOREVER };
    if (run)
        add_samples_of_run(step, source, run);
    else
        IOP_EACH (rated, source->samples)
            add_rated_sample(step, source, *rated, source->kind != IOP_LOAD_SOURCE_NONE);
    source->user = run ? run->facts.user : source->first ? source->first->user : NULL;
}

static void add_up_targets(struct iop_detect_step *step) {
    IOP_EXTEND(step->targets, step->side_state->presence.places.count);
    IOP_EACH_RATED_SAMPLE (rated, step->side_state->sources)
        add_rates(step->targets.item[(*rated)->place].rate, (*rated)->rate,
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
        add_rates(step->rate, source->whole, 1);
        if (source->first)
            *IOP_PUSH(step->sources) = source;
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
    if (!source)
        return;
    memset(source->uncounted, 0, sizeof source->uncounted);
    IOP_EACH (rated, source->samples) {
        if ((*rated)->own_begin < step->to && is_of_run(*rated, &step->runs->item[activity->slot]))
            iop_job_activity_add(activity, *rated, step->side_state->side, step->to);
        iop_add_uncounted(source->uncounted, *rated, IOP_FOREVER);
    }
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
