#include "processors/detect/fs_state.h"

uint32_t iop_presence_note(struct iop_presence *presence, const struct iop_attribution *attribution,
                           iop_time clock) {
    const struct iop_sample *sample = attribution->sample;
    uint32_t number = iop_name_index_number(&presence->name_index, sample->node);
    iop_time from = attribution->overlong ? sample->t1 : sample->t0;
    if (number == presence->places.count)
        *IOP_PUSH(presence->places) = (struct iop_heard_span){ .first = from, .until = from };
    struct iop_heard_span *place = &presence->places.item[number];
    if (from > place->until) {
        place->gap_from = place->gap_to > clock ? place->gap_from : place->until;
        place->gap_to = from;
    }
    place->first = IOP_MIN(place->first, from);
    place->until = IOP_MAX(place->until, sample->t1);
    place->is_metadata_target = sample->metadata_target;
    return number;
}

const struct iop_heard_span *iop_presence_find(const struct iop_presence *presence,
                                               const struct iop_name *name) {
    const struct iop_name_index *name_index = &presence->name_index;
    return iop_name_index_has(name_index, name)
               ? &presence->places.item[iop_name_index_find(name_index, name)]
               : NULL;
}

double iop_presence_share(const struct iop_presence *presence, iop_time time) {
    size_t expected = presence->places.count, heard = expected;
    for (size_t i = 0; i < presence->places.count; i++) {
        const struct iop_heard_span *place = &presence->places.item[i];
        if (iop_heard_span_covers(place, time))
            continue;
        heard--;
        expected -= time < place->first || time >= place->until + IOP_DAY;
    }
    return (double)heard / (double)IOP_MAX(expected, 1);
}

static void presence_persist(struct iop_presence *presence, struct iop_state *state) {
    IOP_STATE_NAME_INDEX(state, presence->name_index, presence->places);
    IOP_EACH (place, presence->places) {
        iop_state_i64(state, &place->first);
        iop_state_i64(state, &place->until);
        iop_state_i64(state, &place->gap_from);
        iop_state_i64(state, &place->gap_to);
        iop_state_bool(state, &place->is_metadata_target);
    }
}

static void presence_free(struct iop_presence *presence) {
    free(presence->places.item);
    iop_name_index_free(&presence->name_index);
}

#define LIST_RULE(number, name) &iop_rule_##name,
#define LIST_KIND(number, name) &iop_rule_##name.kind,

const struct iop_detect_rule *const iop_detect_rules[] = { IOP_RULE_LIST(LIST_RULE) };
const struct iop_rule_kind *const iop_detect_rule_kinds[] = { IOP_RULE_LIST(LIST_KIND) NULL };

/* A saved episode is known by its rule's name, so that rules may be added anywhere in the list. */
enum iop_rule_number iop_rule_number_of(const char *name) {
    enum iop_rule_number number = 0;
    while (number < IOP_RULES && strcmp(iop_detect_rules[number]->kind.name, name) != 0)
        number++;
    return number;
}

static bool is_in_force(const struct iop_fs_state *fs_state, const struct iop_episode *episode) {
    if (episode->mark < IOP_RULES)
        return fs_state->rule[episode->mark].enabled;
    IOP_EACH (rule, fs_state->own_rules)
        if (strcmp(rule->name, episode->rule) == 0)
            return true;
    return false;
}

void iop_fs_state_prepare(struct iop_fs_state *fs_state, const struct iop_processor_host *host) {
    const char *fs = fs_state->key.fs->text;
    struct iop_rule own;
    fs_state->has_rules = true;
    fs_state->side_state[IOP_SERVER].side = IOP_SERVER;
    for (size_t i = 0; i < IOP_RULES; i++) {
        fs_state->rule[i] = iop_rule_read(host->config, &iop_detect_rules[i]->kind, fs);
        fs_state->rule[i].enabled &= iop_is_shared_fs(fs) || iop_detect_rules[i]->for_local_disks;
    }
    for (size_t at = 0; iop_rule_next_own(host->config, fs, &at, &own);)
        if (own.enabled)
            *IOP_PUSH(fs_state->own_rules) = own;
    IOP_EACH (episode, fs_state->episodes.all)
        if (!is_in_force(fs_state, *episode))
            iop_episode_end(*episode, host,
                            IOP_MAX(fs_state->side_state[0].clock, fs_state->side_state[1].clock),
                            "The rule is no longer in force");
}

struct iop_job_activity *iop_job_activity_of(struct iop_side_state *side_state, uint32_t slot) {
    struct iop_job_activity *activity = iop_job_activity_at(side_state, slot);
    if (!activity) {
        activity = *IOP_PUSH(side_state->activities) = iop_alloc(sizeof *activity);
        activity->slot = slot;
        iop_sparse_add(&side_state->activity_by_slot, slot, activity);
    }
    return activity;
}

void iop_side_state_review(struct iop_side_state *side_state, uint32_t slot) {
    struct iop_load_source *source = iop_load_sources_run(&side_state->sources, slot);
    struct iop_job_activity *activity = iop_job_activity_at(side_state, slot);
    if (source) {
        source->steady_until = 0;
        source->user_hash = 0;
    }
    if (activity)
        activity->steady_until = 0;
}

void iop_fs_state_end_run(struct iop_fs_state *fs_state, const struct iop_processor_host *host,
                          enum iop_side side, uint32_t slot, iop_time time) {
    struct iop_side_state *side_state = &fs_state->side_state[side];
    for (struct iop_episode *episode = iop_episodes_of(&fs_state->episodes, slot + 1); episode;
         episode = episode->same_owner) {
        episode->owner_start = 0;
        if (episode->is_firing)
            iop_episode_end(episode, host, time, "The job has ended");
        else /* the other side may not have come this far */
            episode->side[side] = (struct iop_evidence){ 0 };
    }
    struct iop_job_activity *activity = iop_job_activity_at(side_state, slot);
    if (!activity)
        return;
    IOP_EACH (other, side_state->activities)
        if (*other == activity)
            *other = side_state->activities.item[--side_state->activities.count];
    iop_sparse_remove(&side_state->activity_by_slot, slot);
    iop_job_activity_destroy(activity);
}

void iop_fs_state_end_archive(struct iop_fs_state *fs_state,
                              const struct iop_processor_host *host) {
    iop_time end =
        IOP_MAX(fs_state->side_state[IOP_CLIENT].latest, fs_state->side_state[IOP_SERVER].latest);
    IOP_EACH (target, fs_state->space.targets)
        end = IOP_MAX(end, target->time);
    IOP_EACH (episode, fs_state->episodes.all)
        iop_episode_end(*episode, host, end, "The archive ends");
}

static void persist_baselines(struct iop_baselines *baselines, struct iop_state *state) {
    for (size_t i = 0; i < IOP_LOADS; i++)
        iop_baseline_persist(&baselines->load[i], state);
    for (size_t i = 0; i < IOP_COUNT_OF(baselines->latency); i++)
        if (state->version >= 4 || i != IOP_OPEN_CALLS)
            iop_baseline_persist(&baselines->latency[i], state);
}

static void persist_side_state(struct iop_side_state *side_state, struct iop_state *state) {
    iop_state_i64(state, &side_state->clock);
    iop_state_i64(state, &side_state->latest);
    presence_persist(&side_state->presence, state);
    iop_load_sources_persist(&side_state->sources, side_state->presence.places.count, state);
    IOP_STATE_LENGTH(state, side_state->activities);
    IOP_EACH (item, side_state->activities) {
        struct iop_job_activity *activity = *item = *item ? *item : iop_alloc(sizeof *activity);
        iop_job_activity_persist(activity, state);
        if (state->loading &&
            iop_state_require(state, activity->slot < 1U << 24 &&
                                         !iop_job_activity_at(side_state, activity->slot)))
            iop_sparse_add(&side_state->activity_by_slot, activity->slot, activity);
    }
    persist_baselines(&side_state->baselines, state);
    IOP_STATE_LENGTH(state, side_state->target_baselines);
    IOP_EACH (baselines, side_state->target_baselines)
        persist_baselines(baselines, state);
}

void iop_fs_state_persist(void *item, struct iop_state *state) {
    struct iop_fs_state *fs_state = item;
    for (size_t i = 0; i < IOP_COUNT_OF(fs_state->side_state); i++)
        persist_side_state(&fs_state->side_state[i], state);
    iop_state_i64(state, &fs_state->space.due);
    IOP_STATE_NAME_INDEX(state, fs_state->space.name_index, fs_state->space.targets);
    IOP_EACH (target, fs_state->space.targets) {
        iop_state_i64(state, &target->time);
        iop_state_bool(state, &target->is_metadata_target);
        iop_state_counters(state, &target->levels);
    }
    if (state->version >= 4)
        iop_usage_persist(&fs_state->space.history, state);
    iop_episodes_persist(&fs_state->episodes, state);
    IOP_EACH (episode, fs_state->episodes.all)
        (*episode)->mark = state->failed ? IOP_OWN_RULE : iop_rule_number_of((*episode)->rule);
}

static void free_baselines(struct iop_baselines *baselines) {
    for (size_t i = 0; i < IOP_LOADS; i++)
        free(baselines->load[i].buckets.item);
    for (size_t i = 0; i < IOP_COUNT_OF(baselines->latency); i++)
        free(baselines->latency[i].buckets.item);
}

static void free_side_state(struct iop_side_state *side_state) {
    iop_load_sources_free(&side_state->sources);
    IOP_EACH (activity, side_state->activities)
        iop_job_activity_destroy(*activity);
    IOP_EACH (baselines, side_state->target_baselines)
        free_baselines(baselines);
    free_baselines(&side_state->baselines);
    presence_free(&side_state->presence);
    iop_sparse_free(&side_state->activity_by_slot);
    free(side_state->activities.item);
    free(side_state->target_baselines.item);
}

void iop_fs_state_free(void *item) {
    struct iop_fs_state *fs_state = item;
    for (size_t i = 0; i < IOP_COUNT_OF(fs_state->side_state); i++)
        free_side_state(&fs_state->side_state[i]);
    free(fs_state->space.targets.item);
    iop_usage_free(&fs_state->space.history);
    iop_name_index_free(&fs_state->space.name_index);
    iop_episodes_free(&fs_state->episodes);
    iop_buffer_free(&fs_state->episode_key);
    free(fs_state->own_rules.item);
}
