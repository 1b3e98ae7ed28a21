#include "processors/detect/step_sums.h"

static const double enough_heard = 0.8;

static double part_of_step(const struct iop_step_sums *step_sums, iop_time begin, iop_time end) {
    iop_time inside = IOP_MIN(end, step_sums->to) - IOP_MAX(begin, step_sums->from),
             step = step_sums->to - step_sums->from;
    return inside == step ? 1 : (double)IOP_MAX(inside, 0) / (double)step;
}

static void add_rates(double *restrict sum, const double *restrict rate, double part) {
    for (size_t i = 0; i < IOP_MEASURES; i++)
        sum[i] += rate[i] * part;
}

static void admit_rate_list(const struct iop_step_sums *step_sums) {
    struct iop_side_state *side_state = step_sums->side_state;
    while (iop_queue_least(&side_state->waiting) < step_sums->to) {
        struct iop_sample_rates *sample_rates =
            iop_queue_take(&side_state->waiting, sizeof *sample_rates);
        sample_rates->own_begin = IOP_MAX(sample_rates->own_begin, step_sums->from);
        iop_load_sources_add(&side_state->load_sources, sample_rates);
    }
}

/* The slot may have gone to another run since the sample came. */
static bool is_of_run(const struct iop_sample_rates *sample_rates,
                      const struct iop_known_run *run) {
    return run->facts.start < sample_rates->own_end &&
           sample_rates->own_begin < sample_rates->own_end;
}

static void drop_past_rate_list(const struct iop_step_sums *step_sums,
                                struct iop_load_source *load_source,
                                const struct iop_known_run *run) {
    struct iop_job_activity *job_activity =
        run ? iop_job_activity_at(step_sums->side_state, load_source->number) : NULL;
    enum { AHEAD = 4 };
    size_t kept = 0;
    if (job_activity)
        job_activity->steady_until = 0;
    IOP_EACH (sample_rates, load_source->rate_list) {
        if (load_source->rate_list.item + load_source->rate_list.count - sample_rates > AHEAD)
            iop_prefetch(sample_rates[AHEAD], sizeof **sample_rates);
        if ((*sample_rates)->end > step_sums->from) {
            load_source->rate_list.item[kept++] = *sample_rates;
            continue;
        }
        if (job_activity && is_of_run(*sample_rates, run))
            iop_job_activity_add(job_activity, *sample_rates, step_sums->side_state->side,
                                 IOP_FOREVER);
        iop_sample_rates_retire(*sample_rates, &step_sums->side_state->spare);
    }
    load_source->rate_list.count = kept;
}

/* Something begins or ends at `time`, which makes the step that it lies in unlike the others. */
static iop_time steady_until(const struct iop_step_sums *step_sums, iop_time so_far,
                             iop_time time) {
    return time > step_sums->from && time < so_far ? time : so_far;
}

static void add_sample_rates(const struct iop_step_sums *step_sums,
                             struct iop_load_source *load_source,
                             struct iop_sample_rates *sample_rates, bool may_be_own) {
    iop_time until = steady_until(step_sums, IOP_MIN(load_source->steady_until, sample_rates->end),
                                  sample_rates->begin);
    load_source->steady_until = steady_until(
        step_sums, steady_until(step_sums, until, sample_rates->own_begin), sample_rates->own_end);
    add_rates(load_source->whole, sample_rates->rate,
              part_of_step(step_sums, sample_rates->begin, sample_rates->end));
    sample_rates->own_part =
        part_of_step(step_sums, sample_rates->own_begin, sample_rates->own_end);
    sample_rates->is_own = may_be_own && sample_rates->own_part > 0;
    if (!sample_rates->is_own)
        return;
    add_rates(load_source->rate, sample_rates->rate, sample_rates->own_part);
    load_source->first = load_source->first ? load_source->first : sample_rates;
}

static void add_rate_list_of_run(const struct iop_step_sums *step_sums,
                                 struct iop_load_source *load_source,
                                 const struct iop_known_run *run) {
    bool is_running = !iop_run_has_ended(run, step_sums->to);
    iop_time grain = 0;
    load_source->steady_until = steady_until(step_sums, IOP_FOREVER, run->facts.end);
    IOP_EACH (item, load_source->rate_list) {
        struct iop_sample_rates *sample_rates = *item;
        add_sample_rates(step_sums, load_source, sample_rates,
                         is_running && is_of_run(sample_rates, run));
        iop_add_uncounted(load_source->uncounted, sample_rates, IOP_FOREVER);
        if (sample_rates->is_own && sample_rates->rate[IOP_MEASURE_WRITTEN] > 0)
            grain = sample_rates->end - sample_rates->begin;
    }
    if (!load_source->first)
        return;
    struct iop_rhythm *rhythm =
        &iop_job_activity_of(step_sums->side_state, load_source->number)->rhythm;
    rhythm->grain = grain ? grain : rhythm->grain;
}

static void add_up(const struct iop_step_sums *step_sums, struct iop_load_source *load_source) {
    const struct iop_known_run *run = load_source->kind == IOP_LOAD_SOURCE_RUN
                                          ? &IOP_AT(*step_sums->runs, load_source->number)
                                          : NULL;
    drop_past_rate_list(step_sums, load_source, run);
    *load_source =
        (struct iop_load_source){ load_source->kind, load_source->number, load_source->id,
                                  load_source->rate_list, .steady_until = IOP_FOREVER };
    if (run)
        add_rate_list_of_run(step_sums, load_source, run);
    else
        IOP_EACH (sample_rates, load_source->rate_list)
            add_sample_rates(step_sums, load_source, *sample_rates,
                             load_source->kind != IOP_LOAD_SOURCE_NONE);
    load_source->user = run                  ? run->facts.user
                        : load_source->first ? load_source->first->user
                                             : NULL;
}

static void add_up_targets(struct iop_step_sums *step_sums) {
    IOP_EXTEND(step_sums->targets, step_sums->side_state->presence.places.count);
    IOP_EACH_SAMPLE_RATES(sample_rates, step_sums->side_state->load_sources)
    add_rates(step_sums->targets.item[(*sample_rates)->place].rate, (*sample_rates)->rate,
              part_of_step(step_sums, (*sample_rates)->begin, (*sample_rates)->end));
}

void iop_step_sums_set(struct iop_step_sums *step_sums, struct iop_side_state *side_state,
                       iop_time from, iop_time to) {
    struct iop_load_sources *load_sources = &side_state->load_sources;
    size_t kept = 0;
    memset(step_sums->rate, 0, sizeof step_sums->rate);
    step_sums->heard = -1;
    step_sums->load_sources.count = step_sums->targets.count = 0;
    step_sums->side_state = side_state;
    step_sums->from = from;
    step_sums->to = to;
    admit_rate_list(step_sums);
    IOP_EACH (item, load_sources->all) {
        struct iop_load_source *load_source = *item;
        if (to > load_source->steady_until)
            add_up(step_sums, load_source);
        if (load_source->rate_list.count == 0) {
            iop_load_sources_dismiss(load_sources, load_source);
            continue;
        }
        load_sources->all.item[kept++] = load_source;
        add_rates(step_sums->rate, load_source->whole, 1);
        if (load_source->first)
            *IOP_PUSH(step_sums->load_sources) = load_source;
    }
    load_sources->all.count = kept;
    if (side_state->side == IOP_SERVER)
        add_up_targets(step_sums);
}

void iop_step_sums_count_job_activity(const struct iop_step_sums *step_sums,
                                      struct iop_job_activity *job_activity) {
    struct iop_load_source *load_source =
        iop_load_sources_run(&step_sums->side_state->load_sources, job_activity->slot);
    if (!load_source)
        return;
    memset(load_source->uncounted, 0, sizeof load_source->uncounted);
    IOP_EACH (sample_rates, load_source->rate_list) {
        if ((*sample_rates)->own_begin < step_sums->to &&
            is_of_run(*sample_rates, &step_sums->runs->item[job_activity->slot]))
            iop_job_activity_add(job_activity, *sample_rates, step_sums->side_state->side,
                                 step_sums->to);
        iop_add_uncounted(load_source->uncounted, *sample_rates, IOP_FOREVER);
    }
}

/* Ties go by name, so that the order of the samples does not matter. */
void iop_step_sums_compare(const struct iop_step_sums *step_sums,
                           const struct iop_sample_rates **busiest,
                           const struct iop_sample_rates *other, size_t measure) {
    double rate = other ? other->rate[measure] * other->own_part : 0;
    double best = *busiest ? (*busiest)->rate[measure] * (*busiest)->own_part : 0;
    if (rate > best || (rate == best && rate > 0 && *busiest &&
                        strcmp(iop_step_sums_place(step_sums, other->place)->text,
                               iop_step_sums_place(step_sums, (*busiest)->place)->text) < 0))
        *busiest = other;
}

const struct iop_sample_rates *iop_step_sums_busiest(const struct iop_step_sums *step_sums,
                                                     struct iop_load_source *load_source,
                                                     size_t measure) {
    if (!load_source->busiest[measure])
        IOP_EACH (sample_rates, load_source->rate_list)
            if ((*sample_rates)->is_own)
                iop_step_sums_compare(step_sums, &load_source->busiest[measure], *sample_rates,
                                      measure);
    return load_source->busiest[measure];
}

/* In the middle of the step, since nodes do not begin and end at its bounds. */
static iop_time moment_of(const struct iop_step_sums *step_sums) {
    return step_sums->from + (step_sums->to - step_sums->from) / 2;
}

double iop_step_sums_heard(struct iop_step_sums *step_sums) {
    if (step_sums->heard < 0)
        step_sums->heard =
            iop_presence_share(&step_sums->side_state->presence, moment_of(step_sums));
    return step_sums->heard;
}

bool iop_step_sums_is_seen(struct iop_step_sums *step_sums) {
    return iop_step_sums_heard(step_sums) >= enough_heard;
}

bool iop_step_sums_hears(const struct iop_step_sums *step_sums, const struct iop_name *place) {
    const struct iop_heard_span *known = iop_presence_find(&step_sums->side_state->presence, place);
    return known && iop_heard_span_covers(known, moment_of(step_sums));
}

const struct iop_load_source *iop_step_sums_run(const struct iop_step_sums *step_sums,
                                                uint32_t slot) {
    const struct iop_load_source *load_source =
        iop_load_sources_run(&step_sums->side_state->load_sources, slot);
    return load_source && load_source->first ? load_source : NULL;
}

void iop_step_sums_free(struct iop_step_sums *step_sums) {
    free(step_sums->load_sources.item);
    free(step_sums->targets.item);
}
