#include "processors/detect/watch.h"

const struct iop_rule_kind iop_detect_rules[] = {
    { "metadata_storm", "threshold=2000/s duration=1m calm=5m",
      "A job, user, unknown id or node keeps up more metadata operations than the threshold." },
    { "small_io", "threshold=2000/s duration=3m calm=5m", "The same for small requests." },
    { "heavy_io", "threshold=4 share=50% floor=200MiB/s duration=5m calm=5m",
      "One job has the share of the traffic, which is above the floor and so many times its "
      "norm." },
    { "load_spike", "threshold=4 floor=200MiB/s ops_floor=5000/s duration=5m calm=5m",
      "A file system's bytes, requests or metadata operations are so many times their norm." },
    { "slow_server", "threshold=3 floor=2ms ops_floor=2/s duration=3m calm=10m",
      "The latency of a target or a file system is so many times its norm." },
    { "hot_target", "threshold=4 floor=100MiB/s ops_floor=2000/s duration=5m calm=5m",
      "A target's load is so many times both its norm and that of the others." },
    { "serial_io", "count=4 share=90% floor=10GiB duration=5m calm=5m",
      "A job of so many nodes has read or written the floor, and the share of it through one." },
    { "stalled", "count=4 threshold=3 floor=1MiB/s duration=10m",
      "A job wrote so many regular bursts, and has missed the threshold's number of them." },
    { "io_bound", "severity=info threshold=0.5 floor=1GiB duration=10m",
      "A finished job of the duration and the floor's volume has an intensity above the "
      "threshold." },
    { "bursty", "severity=info threshold=5GiB count=3 share=20% floor=100MiB/s",
      "A finished job had so many bursts of the threshold's volume, in at most the share of its "
      "time." },
    { "unusual_run", "severity=info threshold=10 count=3 floor=1GiB ops_floor=100k",
      "A finished run differs by the threshold's factor from so many earlier ones of its user and "
      "name." },
    { "nearly_full", "threshold=90%", "A file system or a target is fuller than the threshold." },
    { 0 },
};

_Static_assert(IOP_COUNT_OF(iop_detect_rules) == IOP_RULES + 1, "each rule has a number");

/* Nobody competes for a node's own disks. */
static const uint64_t for_local_disks = IOP_BIT(IOP_SMALL_IO) | IOP_BIT(IOP_STALLED) |
                                        IOP_BIT(IOP_IO_BOUND) | IOP_BIT(IOP_UNUSUAL_RUN) |
                                        IOP_BIT(IOP_NEARLY_FULL);

static bool is_in_force(const struct iop_watch *watch, const struct iop_incident *incident) {
    if (incident->mark < IOP_RULES)
        return watch->rule[incident->mark].enabled;
    IOP_EACH (rule, watch->own_rules)
        if (strcmp(rule->name, incident->rule) == 0)
            return true;
    return false;
}

void iop_watch_prepare(struct iop_watch *watch, const struct iop_processor_host *host) {
    const char *fs = watch->key.fs->text;
    struct iop_rule own;
    watch->has_rules = true;
    watch->lookout[IOP_SERVER].side = IOP_SERVER;
    for (size_t i = 0; i < IOP_RULES; i++) {
        watch->rule[i] = iop_rule_read(host->config, &iop_detect_rules[i], fs);
        watch->rule[i].enabled &= !iop_is_local_fs(fs) || for_local_disks & IOP_BIT(i);
    }
    for (size_t at = 0; iop_rule_next_own(host->config, fs, &at, &own);)
        if (own.enabled)
            *IOP_PUSH(watch->own_rules) = own;
    IOP_EACH (incident, watch->incidents.all)
        if (!is_in_force(watch, *incident))
            iop_incident_end(*incident, host,
                             IOP_MAX(watch->lookout[0].clock, watch->lookout[1].clock),
                             "The rule is no longer in force");
}

struct iop_habit *iop_habit_of(struct iop_lookout *lookout, uint32_t slot) {
    struct iop_habit *habit = iop_habit_at(lookout, slot);
    if (!habit) {
        habit = *IOP_PUSH(lookout->habits) = iop_alloc(sizeof *habit);
        habit->slot = slot;
        iop_sparse_add(&lookout->habit_by_slot, slot, habit);
    }
    return habit;
}

void iop_lookout_review(struct iop_lookout *lookout, uint32_t slot) {
    struct iop_actor *actor = iop_actors_run(&lookout->actors, slot);
    struct iop_habit *habit = iop_habit_at(lookout, slot);
    if (actor)
        actor->steady_until = 0;
    if (habit)
        habit->steady_until = 0;
}

void iop_watch_end_run(struct iop_watch *watch, const struct iop_processor_host *host,
                       enum iop_side side, uint32_t slot, iop_time time) {
    struct iop_lookout *lookout = &watch->lookout[side];
    IOP_EACH (item, watch->incidents.all) {
        struct iop_incident *incident = *item;
        if (incident->owner == slot + 1 && incident->is_firing)
            iop_incident_end(incident, host, time, "The job has ended");
        else if (incident->owner == slot + 1) /* the other side may not have come this far */
            incident->side[side] = (struct iop_testimony){ 0 };
    }
    struct iop_habit *habit = iop_habit_at(lookout, slot);
    if (!habit)
        return;
    IOP_EACH (other, lookout->habits)
        if (*other == habit)
            *other = lookout->habits.item[--lookout->habits.count];
    iop_sparse_remove(&lookout->habit_by_slot, slot);
    iop_habit_destroy(habit);
}

void iop_watch_end_archive(struct iop_watch *watch, const struct iop_processor_host *host) {
    iop_time end = IOP_MAX(watch->lookout[IOP_CLIENT].latest, watch->lookout[IOP_SERVER].latest);
    IOP_EACH (store, watch->space.stores)
        end = IOP_MAX(end, store->time);
    IOP_EACH (incident, watch->incidents.all)
        iop_incident_end(*incident, host, end, "The archive ends");
}

static void persist_norms(struct iop_norms *norms, struct iop_state *state) {
    for (size_t i = 0; i < IOP_LOADS; i++)
        iop_norm_persist(&norms->load[i], state);
    for (size_t i = 0; i < IOP_COUNT_OF(norms->latency); i++)
        iop_norm_persist(&norms->latency[i], state);
}

static void *persist_effort(void *context, void *item, struct iop_state *state) {
    const struct iop_lookout *lookout = context;
    struct iop_effort *effort = item ? item : iop_alloc(sizeof *effort);
    iop_effort_persist(effort, state);
    iop_state_require(state, effort->place < lookout->presence.places.count);
    return effort;
}

static void persist_actors(struct iop_lookout *lookout, struct iop_state *state) {
    size_t count = 0;
    IOP_EACH (actor, lookout->actors.all)
        count += (*actor)->efforts.count;
    count = iop_state_count(state, count);
    IOP_EACH_EFFORT (effort, lookout->actors)
        persist_effort(lookout, *effort, state);
    for (size_t i = 0; state->loading && i < count; i++) {
        struct iop_effort *effort = persist_effort(lookout, NULL, state);
        if (state->failed)
            iop_effort_destroy(effort);
        else
            iop_actors_add(&lookout->actors, effort);
    }
}

static void persist_lookout(struct iop_lookout *lookout, struct iop_state *state) {
    iop_state_i64(state, &lookout->clock);
    iop_state_i64(state, &lookout->latest);
    iop_presence_persist(&lookout->presence, state);
    iop_state_queue(state, &lookout->waiting, persist_effort, lookout);
    persist_actors(lookout, state);
    IOP_STATE_LENGTH(state, lookout->habits);
    IOP_EACH (item, lookout->habits) {
        struct iop_habit *habit = *item = *item ? *item : iop_alloc(sizeof *habit);
        iop_habit_persist(habit, state);
        if (state->loading &&
            iop_state_require(state, habit->slot < 1U << 24 && !iop_habit_at(lookout, habit->slot)))
            iop_sparse_add(&lookout->habit_by_slot, habit->slot, habit);
    }
    persist_norms(&lookout->norms, state);
    IOP_STATE_LENGTH(state, lookout->target_norms);
    IOP_EACH (norms, lookout->target_norms)
        persist_norms(norms, state);
}

void iop_watch_persist(void *item, struct iop_state *state) {
    struct iop_watch *watch = item;
    for (size_t i = 0; i < IOP_COUNT_OF(watch->lookout); i++)
        persist_lookout(&watch->lookout[i], state);
    iop_state_i64(state, &watch->space.due);
    IOP_STATE_ROSTER(state, watch->space.roster, watch->space.stores);
    IOP_EACH (store, watch->space.stores) {
        iop_state_i64(state, &store->time);
        iop_state_bool(state, &store->is_metadata_target);
        iop_state_counters(state, &store->levels);
    }
    iop_incidents_persist(&watch->incidents, state);
}

static void free_norms(struct iop_norms *norms) {
    for (size_t i = 0; i < IOP_LOADS; i++)
        free(norms->load[i].buckets.item);
    for (size_t i = 0; i < IOP_COUNT_OF(norms->latency); i++)
        free(norms->latency[i].buckets.item);
}

static void free_lookout(struct iop_lookout *lookout) {
    IOP_EACH_QUEUED (effort, lookout->waiting)
        iop_effort_destroy((struct iop_effort *)effort);
    iop_actors_free(&lookout->actors);
    IOP_EACH (effort, lookout->spare)
        free(*effort);
    IOP_EACH (habit, lookout->habits)
        iop_habit_destroy(*habit);
    IOP_EACH (norms, lookout->target_norms)
        free_norms(norms);
    free_norms(&lookout->norms);
    iop_presence_free(&lookout->presence);
    iop_sparse_free(&lookout->habit_by_slot);
    void *owned[] = { lookout->waiting.runs.item, lookout->spare.item, lookout->habits.item,
                      lookout->target_norms.item };
    for (size_t i = 0; i < IOP_COUNT_OF(owned); i++)
        free(owned[i]);
}

void iop_watch_free(void *item) {
    struct iop_watch *watch = item;
    for (size_t i = 0; i < IOP_COUNT_OF(watch->lookout); i++)
        free_lookout(&watch->lookout[i]);
    free(watch->space.stores.item);
    iop_roster_free(&watch->space.roster);
    iop_incidents_free(&watch->incidents);
    iop_buffer_free(&watch->incident_key);
    free(watch->own_rules.item);
}
