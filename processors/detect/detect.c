/* Raises the alerts about jobs and file systems. Samples wait until the watermark has passed a step
 * of ten seconds. The step's rates are then added up by who caused them (step.c), and each rule in
 * rules/ gives its verdict. Profiles pass through here too, to be judged and to get their flags. */
#include "processors/detect/overload.h"
#include "runtime/base/calendar.h"
#include "runtime/hpc/job_id_templates.h"
#include "runtime/hpc/lustre_throttle.h"

#include <math.h>

struct detect {
    iop_time step, warmup;
    uint64_t small;     /* 0 until it is first needed */
    iop_time feed_time; /* 0 if there is no job feed */
    struct iop_run_flags flags;
    struct iop_fs_sides fs_states;
    void *rule_state[IOP_RULES];
    struct iop_detect_step current;
};

static const struct iop_option options[] = {
    { IOP_OPTION(detect, step, DURATION), .fallback = "10s", .min = 100000, .max = IOP_HOUR,
      .help = "The rules judge mean rates over this long. Best is the agents' interval." },
    { IOP_OPTION(detect, warmup, DURATION), .fallback = "30m",
      .help = "How much a norm must have seen before anything is measured against it." },
    { 0 },
};

#define EACH_RULE_WITH(callback)           \
    for (size_t i = 0; i < IOP_RULES; i++) \
        if (iop_detect_rules[i]->callback)

static void *state_of(struct detect *self, size_t rule) {
    if (!self->rule_state[rule])
        self->rule_state[rule] = iop_alloc(iop_detect_rules[rule]->state_size);
    return self->rule_state[rule];
}

/* Turns the step to a file system. */
static struct iop_fs_state *turn_to(struct detect *self, const struct iop_processor_host *host,
                                    struct iop_fs_state *fs_state) {
    self->current.host = host;
    self->current.runs = host->runs;
    self->current.flags = &self->flags;
    self->current.length = self->step;
    self->current.fs_state = fs_state;
    self->current.warm_after =
        (uint64_t)IOP_MAX(1, self->warmup / (IOP_STEPS_PER_VALUE * self->step));
    self->current.jobs_known_until = self->feed_time ? self->feed_time : IOP_FOREVER;
    if (!fs_state->has_rules)
        iop_fs_state_prepare(fs_state, host);
    return fs_state;
}

static struct iop_fs_state *fs_state_of(struct detect *self, const struct iop_processor_host *host,
                                        const struct iop_name *fs) {
    return turn_to(self, host,
                   iop_fs_sides_get(&self->fs_states, fs, IOP_CLIENT, sizeof(struct iop_fs_state)));
}

static struct iop_side_state *side_state_of(struct detect *self, const struct iop_sample *sample) {
    struct iop_fs_state *fs_state =
        iop_fs_sides_get(&self->fs_states, sample->fs, IOP_CLIENT, sizeof *fs_state);
    return &fs_state->side_state[sample->side];
}

/* NULL if no sample of it has come since the rules were first applied. */
static struct iop_fs_state *fs_state_named(struct detect *self,
                                           const struct iop_processor_host *host, const char *fs) {
    IOP_EACH (fs_state, self->fs_states)
        if (strcmp(((struct iop_fs_state *)*fs_state)->key.fs->text, fs) == 0)
            return turn_to(self, host, *fs_state);
    return NULL;
}

static bool are_at_once(const struct iop_attribution *attribution) {
    const struct iop_share *shares = attribution->shares;
    for (size_t i = 0; i < attribution->share_count; i++)
        for (size_t j = 0; j < i; j++)
            if (shares[i].begin < shares[j].end && shares[j].begin < shares[i].end)
                return true;
    return false;
}

static const char *list_candidates(const struct iop_run_table *runs,
                                   struct iop_side_state *side_state,
                                   const struct iop_attribution *attribution) {
    struct iop_buffer jobs = { 0 };
    for (size_t i = 0; i < attribution->share_count; i++) {
        uint32_t slot = attribution->shares[i].slot;
        const char *job = iop_run_at(runs, slot)->facts.job;
        iop_buffer_printf(&jobs, "%s\n", job ? job : "");
        iop_job_activity_of(side_state, slot)->is_muddled = true;
    }
    return iop_buffer_text(&jobs);
}

/* However the sample was divided, it is held against a job only if nobody else can have done it. */
static enum iop_load_source_kind kind_of_source(const struct iop_attribution *attribution) {
    if (attribution->share_count == 1)
        return IOP_LOAD_SOURCE_RUN;
    const char *id = attribution->sample->job;
    if (id && (attribution->share_count == 0 || *id != *IOP_MAY_BE_OF_A_JOB))
        return IOP_LOAD_SOURCE_ID;
    return attribution->share_count == 0 || are_at_once(attribution) ? IOP_LOAD_SOURCE_PLACE
                                                                     : IOP_LOAD_SOURCE_NONE;
}

__attribute__((noinline)) static void add_texts(const struct iop_run_table *runs,
                                                struct iop_side_state *side_state,
                                                const struct iop_attribution *attribution,
                                                struct iop_rated_sample *rated) {
    enum iop_load_source_kind kind = kind_of_source(attribution);
    rated->host = iop_strdup(attribution->origin.host);
    if (kind == IOP_LOAD_SOURCE_ID) {
        rated->label = iop_strdup(attribution->sample->job);
        rated->user = iop_strdup(attribution->origin.user);
        rated->program = iop_strdup(attribution->origin.program);
    } else if (kind == IOP_LOAD_SOURCE_PLACE && attribution->share_count > 0) {
        rated->label = list_candidates(runs, side_state, attribution);
    }
}

static void add_busy_sample(struct detect *self, const struct iop_run_table *runs,
                            struct iop_side_state *side_state,
                            const struct iop_attribution *attribution, uint32_t place) {
    const struct iop_sample *sample = attribution->sample;
    const struct iop_share *share = attribution->shares;
    enum iop_load_source_kind kind = kind_of_source(attribution);
    bool is_run = kind == IOP_LOAD_SOURCE_RUN;
    iop_time own_begin = IOP_MAX(is_run ? share->begin : sample->t0, side_state->clock),
             own_end = is_run ? share->end : sample->t1;
    struct iop_load_source *source =
        is_run ? iop_load_sources_run(&side_state->sources, share->slot) : NULL;
    if (!source)
        source = iop_load_source_of(&side_state->sources, kind, is_run ? share->slot : place,
                                    kind == IOP_LOAD_SOURCE_ID ? sample->job : NULL);
    if (sample->side == IOP_SERVER && sample->job && !source->lustre_id)
        source->lustre_id = iop_strdup(
            iop_lustre_id_of(sample->job, is_run ? iop_run_at(runs, share->slot)->facts.job : NULL)
                .text);
    struct iop_cohort *cohort = iop_load_source_cohort(
        source, sample, self->step, own_begin != sample->t0 || own_end != sample->t1);
    struct iop_rated_sample *rated = iop_cohort_add(cohort, attribution, self->small);
    source->steady_until = IOP_MIN(source->steady_until, cohort->from);
    rated->own_begin = own_begin;
    rated->own_end = own_end;
    rated->place = place;
    rated->node = is_run ? share->node : 0;
    for (size_t i = 0; i < attribution->share_count; i++)
        rated->is_start_up |=
            sample->t0 - iop_run_at(runs, share[i].slot)->facts.start < sample->t1 - sample->t0;
    if (is_run && !attribution->origin.host)
        return;
    cohort->has_texts = true;
    add_texts(runs, side_state, attribution, rated);
}

static void add_sample(struct detect *self, const struct iop_processor_host *host,
                       const struct iop_attribution *attribution) {
    const struct iop_sample *sample = attribution->sample;
    struct iop_side_state *side_state = side_state_of(self, sample);
    uint32_t place = iop_presence_note(&side_state->presence, attribution, side_state->clock);
    side_state->latest = IOP_MAX(side_state->latest, sample->t1);
    if (attribution->overlong || sample->t1 <= side_state->clock || !attribution->flows.nonzero)
        return;
    if (!self->small)
        self->small = (uint64_t)iop_config_number(host->config, "profile", "small");
    add_busy_sample(self, host->runs, side_state, attribution, place);
}

/* A step cannot be judged again, so a node that is always late is judged one sample behind. */
__attribute__((noinline)) static void add_delayed(struct detect *self,
                                                  const struct iop_processor_host *host,
                                                  const struct iop_attribution *attribution,
                                                  iop_time delay) {
    struct iop_sample later = *attribution->sample;
    struct iop_attribution delayed = *attribution;
    struct iop_share *shares = iop_alloc(attribution->share_count * sizeof *shares);
    later.t0 += delay;
    later.t1 += delay;
    for (size_t i = 0; i < attribution->share_count; i++) {
        shares[i] = attribution->shares[i];
        shares[i].begin += delay;
        shares[i].end += delay;
    }
    delayed.sample = &later;
    delayed.shares = shares;
    add_sample(self, host, &delayed);
    free(shares);
}

static void take_attribution(void *instance, const struct iop_processor_host *host,
                             const struct iop_attribution *attribution) {
    struct detect *self = instance;
    const struct iop_sample *sample = attribution->sample;
    if (attribution->repeated)
        return;
    iop_time delay = attribution->is_slow && !attribution->overlong
                         ? side_state_of(self, sample)->clock - sample->t0
                         : 0;
    if (delay <= 0 || delay > 3 * (sample->t1 - sample->t0) / 2)
        add_sample(self, host, attribution);
    else
        add_delayed(self, host, attribution, delay);
}

/* The next time at which anything can happen. After a day without data, nothing does. */
static iop_time skip_void(const struct iop_side_state *side_state, iop_time until) {
    iop_time next = IOP_FOREVER;
    IOP_EACH (source, side_state->sources.all)
        IOP_EACH (cohort, (*source)->cohorts)
            next = (*cohort)->to > side_state->clock ? IOP_MIN(next, (*cohort)->from) : next;
    IOP_EACH (place, side_state->presence.places)
        if (side_state->clock == 0 || place->until > side_state->clock - 2 * IOP_DAY)
            next = IOP_MIN(next, place->gap_from < side_state->clock - 2 * IOP_DAY &&
                                         place->gap_to > side_state->clock
                                     ? place->gap_to
                                     : place->first);
    return IOP_MAX(side_state->clock, IOP_MIN(next, until));
}

static void follow_rhythm(const struct iop_detect_step *step, struct iop_job_activity *activity) {
    iop_rhythm_step(&activity->rhythm, step->from, step->to, activity->written,
                    step->fs_state->rule[IOP_STALLED].floor);
}

static void judge_job(struct iop_detect_step *step, struct iop_job_activity *activity) {
    const struct iop_run_row *run = iop_run_at(step->runs, activity->slot);
    if (iop_run_has_ended(run, step->to)) {
        iop_fs_state_end_run(step->fs_state, step->host, step->side_state->side, activity->slot,
                             run->facts.end);
        return;
    }
    const struct iop_load_source *source = iop_step_run(step, activity->slot);
    activity->written = source ? source->rate[IOP_MEASURE_WRITTEN] : 0;
    follow_rhythm(step, activity);
    activity->steady_until = run->facts.end == IOP_NO_TIME ? IOP_FOREVER : run->facts.end;
    EACH_RULE_WITH (judge_job) {
        iop_time until = iop_detect_rules[i]->judge_job(step, activity, run);
        activity->steady_until = IOP_MIN(activity->steady_until, until);
    }
}

static void judge_jobs(struct iop_detect_step *step) {
    for (size_t i = step->side_state->activities.count; i-- > 0;) {
        struct iop_job_activity *activity = step->side_state->activities.item[i];
        if (step->to > activity->steady_until)
            judge_job(step, activity);
        else if (activity->written > 0)
            follow_rhythm(step, activity);
    }
}

static void advance(struct detect *self, struct iop_side_state *side_state, iop_time until) {
    struct iop_detect_step *step = &self->current;
    for (;;) {
        if (side_state->clock % IOP_DAY < self->step)
            side_state->clock = IOP_MAX(side_state->clock,
                                        iop_round_down(skip_void(side_state, until), self->step));
        iop_time to = iop_round_down(side_state->clock, self->step) + self->step;
        if (to > until)
            return;
        iop_step_set(step, side_state, side_state->clock, to);
        EACH_RULE_WITH (judge_step)
            iop_detect_rules[i]->judge_step(step);
        iop_learn_baselines(step);
        judge_jobs(step);
        iop_close_step(step);
        side_state->clock = to;
    }
}

static void take_profile(struct detect *self, const struct iop_processor_host *host,
                         const struct iop_record *record) {
    struct iop_profile profile = *record->profile;
    /* An alert cannot be taken back, so nothing is judged that the watermark has not passed. */
    struct iop_fs_state *fs_state =
        host->is_cut_off ? NULL : fs_state_named(self, host, profile.fs);
    const struct iop_run_row *run = iop_run_at(host->runs, profile.slot);
    enum iop_side side = iop_side_of(profile.side);
    if (fs_state && run->facts.job && profile.interim)
        iop_judge_site_rules(&self->current, record);
    enum iop_turn turn = fs_state && run->facts.job && profile.final
                             ? iop_run_flags_take_turn(&self->flags, &profile)
                             : IOP_NO_TURN;
    if (turn != IOP_NO_TURN) {
        advance(self, &fs_state->side_state[side], profile.run.end);
        EACH_RULE_WITH (judge_profile)
            iop_detect_rules[i]->judge_profile(&self->current, &profile, turn == IOP_FIRST_TURN,
                                               state_of(self, i));
        if (turn == IOP_FIRST_TURN)
            iop_judge_site_rules(&self->current, record);
        iop_fs_state_end_run(fs_state, host, side, profile.slot, profile.run.end);
    }
    if (profile.interim)
        return;
    if (fs_state && !profile.final) /* it tells of no time that the watermark has not passed */
        advance(self, &fs_state->side_state[side],
                profile.run.start + llround(profile.seconds * 1e6));
    profile.flags = iop_run_flags_of(&self->flags, &profile);
    iop_emit(&host->out, IOP_PROFILE, &profile);
    free((void *)profile.flags.items);
}

static void take_change(struct detect *self, const struct iop_processor_host *host,
                        const struct iop_run_change *change) {
    IOP_EACH (item, self->fs_states) {
        struct iop_fs_state *fs_state = *item;
        for (enum iop_side side = IOP_CLIENT; side <= IOP_SERVER; side++) {
            iop_side_state_review(&fs_state->side_state[side], change->slot);
            if (!change->forgotten)
                continue;
            iop_load_sources_forget_run(&fs_state->side_state[side].sources, change->slot);
            iop_fs_state_end_run(fs_state, host, side, change->slot, change->run->facts.end);
        }
    }
    if (change->forgotten)
        iop_run_flags_forget(&self->flags, change->slot);
}

/* The gauges of one time are judged together, when something later comes. */
static void judge_gauges(const struct iop_detect_step *step, iop_time now) {
    struct iop_space *space = &step->fs_state->space;
    if (space->due == 0 || now <= space->due)
        return;
    EACH_RULE_WITH (judge_gauges)
        iop_detect_rules[i]->judge_gauges(step);
    space->due = 0;
}

static void take_gauge(const struct iop_detect_step *step, const struct iop_gauge *gauge) {
    struct iop_space *space = &step->fs_state->space;
    iop_time time = iop_time_of_gauge(step->host, gauge);
    judge_gauges(step, time);
    uint32_t number = iop_name_index_number(&space->name_index, gauge->node);
    struct iop_target_space *target = &IOP_AT(space->targets, number);
    if (time < target->time)
        return;
    IOP_EACH_BIT (i, gauge->levels.present & IOP_FULLNESS_LEVELS)
        iop_counters_set(&target->levels, i, gauge->levels.value[i]);
    target->is_metadata_target = gauge->metadata_target;
    target->time = time;
    space->due = IOP_MAX(space->due, time);
}

static void judge_all_space(struct detect *self, const struct iop_processor_host *host,
                            iop_time now) {
    IOP_EACH (fs_state, self->fs_states) {
        if (((struct iop_fs_state *)*fs_state)->space.targets.count == 0)
            continue;
        turn_to(self, host, *fs_state);
        judge_gauges(&self->current, now);
    }
}

/* Its other side, or its gauges, may still be there. */
static bool is_gone(const struct iop_fs_state *fs_state, iop_time time) {
    iop_time latest =
        IOP_MAX(fs_state->side_state[IOP_CLIENT].latest, fs_state->side_state[IOP_SERVER].latest);
    IOP_EACH (target, fs_state->space.targets)
        latest = IOP_MAX(latest, target->time);
    return latest < time - IOP_DAY / 2;
}

static void take_watermark(struct detect *self, const struct iop_processor_host *host,
                           const struct iop_watermark *watermark) {
    struct iop_fs_state *fs_state = fs_state_of(self, host, watermark->fs);
    advance(self, &fs_state->side_state[watermark->side], watermark->time);
    judge_all_space(self, host, watermark->time);
    if (!watermark->forgotten || !is_gone(fs_state, watermark->time))
        return;
    IOP_EACH (episode, fs_state->episodes.all)
        iop_episode_end(*episode, host, watermark->time, "The file system has gone");
    iop_fs_sides_remove(&self->fs_states, fs_state, iop_fs_state_free);
}

static void finish(struct detect *self, const struct iop_processor_host *host) {
    IOP_EACH (item, self->fs_states) {
        struct iop_fs_state *fs_state = turn_to(self, host, *item);
        for (size_t side = 0; side < IOP_COUNT_OF(fs_state->side_state) && !host->is_cut_off;
             side++)
            advance(self, &fs_state->side_state[side], fs_state->side_state[side].latest);
    }
    judge_all_space(self, host, IOP_FOREVER);
    for (size_t i = 0; host->is_replay && i < self->fs_states.count; i++)
        iop_fs_state_end_archive(self->fs_states.item[i], host);
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct detect *self = instance;
    switch (record->type) {
    case IOP_PROGRESS:
        self->feed_time = record->progress->fs ? self->feed_time
                                               : IOP_MAX(self->feed_time, record->progress->time);
        break;
    case IOP_WATERMARK:
        take_watermark(self, host, record->watermark);
        break;
    case IOP_RUN_CHANGE:
        take_change(self, host, record->run_change);
        break;
    case IOP_PROFILE:
        take_profile(self, host, record);
        break;
    case IOP_LOAD:
        if (!host->is_cut_off && !record->load->is_revised &&
            fs_state_named(self, host, record->load->fs))
            iop_judge_site_rules(&self->current, record);
        break;
    case IOP_GAUGE:
        if (!(record->gauge->levels.present & IOP_FULLNESS_LEVELS))
            break;
        fs_state_of(self, host, record->gauge->fs);
        take_gauge(&self->current, record->gauge);
        break;
    default:
        finish(self, host);
    }
}

static void prefetch(const void *instance, struct iop_upcoming *upcoming) {
    const struct detect *self = instance;
    const struct iop_fs_state *fs_state =
        iop_fs_sides_find(&self->fs_states, upcoming->fs, IOP_CLIENT);
    if (!fs_state)
        return;
    const struct iop_side_state *side_state = &fs_state->side_state[upcoming->side];
    const struct iop_load_source *source =
        iop_load_sources_run(&side_state->sources, upcoming->slot);
    IOP_PREFETCH_NAMED(side_state->presence.places, side_state->presence.name_index,
                       upcoming->node);
    if (source && source->cohorts.count > 0)
        iop_prefetch(source->cohorts.item[source->cohorts.count - 1], sizeof(struct iop_cohort));
}

static uint64_t follows(const struct iop_config *config) {
    uint64_t types = 0;
    struct iop_rule rule;
    for (size_t at = 0; iop_rule_next_own(config, NULL, &at, &rule);)
        types |= IOP_BIT(rule.type);
    return types;
}

/* Each rule's state follows its name, so that adding a rule leaves old checkpoints readable. */
static void persist_rules(struct detect *self, struct iop_state *state) {
    for (size_t i = 0; iop_state_has(state, i < IOP_RULES); i++) {
        const char *name = state->loading ? NULL : iop_detect_rules[i]->kind.name;
        iop_state_text(state, &name);
        size_t number = name ? iop_rule_number_of(name) : IOP_RULES;
        bool is_known = number < IOP_RULES && iop_detect_rules[number]->persist;
        if (iop_state_has(state, is_known) && iop_state_require(state, is_known))
            iop_detect_rules[number]->persist(state_of(self, number), state);
        if (state->loading)
            free((char *)name);
    }
}

static void persist(void *instance, struct iop_state *state) {
    struct detect *self = instance;
    iop_state_i64(state, &self->feed_time);
    iop_run_flags_persist(&self->flags, state);
    iop_fs_sides_persist(&self->fs_states, state, sizeof(struct iop_fs_state),
                         iop_fs_state_persist);
    if (state->version < 4)
        iop_rule_unusual_run.persist(state_of(self, IOP_UNUSUAL_RUN), state);
    else
        persist_rules(self, state);
}

static void release(void *instance) {
    struct detect *self = instance;
    iop_run_flags_free(&self->flags);
    iop_fs_sides_free(&self->fs_states, iop_fs_state_free);
    EACH_RULE_WITH (release)
        iop_detect_rules[i]->release(state_of(self, i));
    for (size_t i = 0; i < IOP_RULES; i++)
        free(self->rule_state[i]);
    iop_step_free(&self->current);
}

const struct iop_processor iop_processor_detect = {
    .plugin = { .name = "detect",
                .summary = "Raises alerts about jobs and file systems, and flags the profiles.",
                .options = options,
                .size = sizeof(struct detect),
                .release = release },
    .takes = IOP_BIT(IOP_ATTRIBUTION) | IOP_BIT(IOP_PROGRESS) | IOP_BIT(IOP_WATERMARK) |
             IOP_BIT(IOP_RUN_CHANGE) | IOP_BIT(IOP_PROFILE) | IOP_BIT(IOP_GAUGE) | IOP_BIT(IOP_END),
    .gives = IOP_BIT(IOP_ALERT) | IOP_BIT(IOP_PROFILE),
    .process = process,
    .on_second_thread = true,
    .prefetch = prefetch,
    .take_attribution = take_attribution,
    .persist = persist,
    .state_version = 4,
    .oldest_state = 3,
    .amends = IOP_BIT(IOP_PROFILE),
    .follows = follows,
    .rules = iop_detect_rule_kinds,
};
