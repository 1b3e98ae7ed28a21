#include "processors/detect/fs_state.h"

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

static bool is_in_force(const struct iop_fs_state *fs_state, const struct iop_incident *incident) {
    if (incident->mark < IOP_RULES)
        return fs_state->rule[incident->mark].enabled;
    IOP_EACH (rule, fs_state->own_rules)
        if (strcmp(rule->name, incident->rule) == 0)
            return true;
    return false;
}

void iop_fs_state_prepare(struct iop_fs_state *fs_state, const struct iop_processor_host *host) {
    const char *fs = fs_state->key.fs->text;
    struct iop_rule own;
    fs_state->has_rules = true;
    fs_state->side_state[IOP_SERVER].side = IOP_SERVER;
    for (size_t i = 0; i < IOP_RULES; i++) {
        fs_state->rule[i] = iop_rule_read(host->config, &iop_detect_rules[i], fs);
        fs_state->rule[i].enabled &= !iop_is_local_fs(fs) || for_local_disks & IOP_BIT(i);
    }
    for (size_t at = 0; iop_rule_next_own(host->config, fs, &at, &own);)
        if (own.enabled)
            *IOP_PUSH(fs_state->own_rules) = own;
    IOP_EACH (incident, fs_state->incidents.all)
        if (!is_in_force(fs_state, *incident))
            iop_incident_end(*incident, host,
                             IOP_MAX(fs_state->side_state[0].clock, fs_state->side_state[1].clock),
                             "The rule is no longer in force");
}

struct iop_job_activity *iop_job_activity_of(struct iop_side_state *side_state, uint32_t slot) {
    struct iop_job_activity *job_activity = iop_job_activity_at(side_state, slot);
    if (!job_activity) {
        job_activity = *IOP_PUSH(side_state->job_activities) = iop_alloc(sizeof *job_activity);
        job_activity->slot = slot;
        iop_sparse_add(&side_state->job_activity_by_slot, slot, job_activity);
    }
    return job_activity;
}

void iop_side_state_review(struct iop_side_state *side_state, uint32_t slot) {
    struct iop_load_source *load_source = iop_load_sources_run(&side_state->load_sources, slot);
    struct iop_job_activity *job_activity = iop_job_activity_at(side_state, slot);
    if (load_source)
        load_source->steady_until = 0;
    if (job_activity)
        job_activity->steady_until = 0;
}

void iop_fs_state_end_run(struct iop_fs_state *fs_state, const struct iop_processor_host *host,
                          enum iop_side side, uint32_t slot, iop_time time) {
    struct iop_side_state *side_state = &fs_state->side_state[side];
    IOP_EACH (item, fs_state->incidents.all) {
        struct iop_incident *incident = *item;
        if (incident->owner == slot + 1 && incident->is_firing)
            iop_incident_end(incident, host, time, "The job has ended");
        else if (incident->owner == slot + 1) /* the other side may not have come this far */
            incident->side[side] = (struct iop_evidence){ 0 };
    }
    struct iop_job_activity *job_activity = iop_job_activity_at(side_state, slot);
    if (!job_activity)
        return;
    IOP_EACH (other, side_state->job_activities)
        if (*other == job_activity)
            *other = side_state->job_activities.item[--side_state->job_activities.count];
    iop_sparse_remove(&side_state->job_activity_by_slot, slot);
    iop_job_activity_destroy(job_activity);
}

void iop_fs_state_end_archive(struct iop_fs_state *fs_state,
                              const struct iop_processor_host *host) {
    iop_time end =
        IOP_MAX(fs_state->side_state[IOP_CLIENT].latest, fs_state->side_state[IOP_SERVER].latest);
    IOP_EACH (target_space, fs_state->space.target_spaces)
        end = IOP_MAX(end, target_space->time);
    IOP_EACH (incident, fs_state->incidents.all)
        iop_incident_end(*incident, host, end, "The archive ends");
}

static void persist_baselines(struct iop_baselines *baselines, struct iop_state *state) {
    for (size_t i = 0; i < IOP_LOADS; i++)
        iop_baseline_persist(&baselines->load[i], state);
    for (size_t i = 0; i < IOP_COUNT_OF(baselines->latency); i++)
        iop_baseline_persist(&baselines->latency[i], state);
}

static void *persist_sample_rates(void *context, void *item, struct iop_state *state) {
    const struct iop_side_state *side_state = context;
    struct iop_sample_rates *sample_rates = item ? item : iop_alloc(sizeof *sample_rates);
    iop_sample_rates_persist(sample_rates, state);
    iop_state_require(state, sample_rates->place < side_state->presence.places.count);
    return sample_rates;
}

static void persist_load_sources(struct iop_side_state *side_state, struct iop_state *state) {
    size_t count = 0;
    IOP_EACH (load_source, side_state->load_sources.all)
        count += (*load_source)->rate_list.count;
    count = iop_state_count(state, count);
    IOP_EACH_SAMPLE_RATES(sample_rates, side_state->load_sources)
    persist_sample_rates(side_state, *sample_rates, state);
    for (size_t i = 0; state->loading && i < count; i++) {
        struct iop_sample_rates *sample_rates = persist_sample_rates(side_state, NULL, state);
        if (state->failed)
            iop_sample_rates_destroy(sample_rates);
        else
            iop_load_sources_add(&side_state->load_sources, sample_rates);
    }
}

static void persist_side_state(struct iop_side_state *side_state, struct iop_state *state) {
    iop_state_i64(state, &side_state->clock);
    iop_state_i64(state, &side_state->latest);
    iop_presence_persist(&side_state->presence, state);
    iop_state_queue(state, &side_state->waiting, persist_sample_rates, side_state);
    persist_load_sources(side_state, state);
    IOP_STATE_LENGTH(state, side_state->job_activities);
    IOP_EACH (item, side_state->job_activities) {
        struct iop_job_activity *job_activity = *item =
            *item ? *item : iop_alloc(sizeof *job_activity);
        iop_job_activity_persist(job_activity, state);
        if (state->loading &&
            iop_state_require(state, job_activity->slot < 1U << 24 &&
                                         !iop_job_activity_at(side_state, job_activity->slot)))
            iop_sparse_add(&side_state->job_activity_by_slot, job_activity->slot, job_activity);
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
    IOP_STATE_NAME_INDEX(state, fs_state->space.name_index, fs_state->space.target_spaces);
    IOP_EACH (target_space, fs_state->space.target_spaces) {
        iop_state_i64(state, &target_space->time);
        iop_state_bool(state, &target_space->is_metadata_target);
        iop_state_counters(state, &target_space->levels);
    }
    iop_incidents_persist(&fs_state->incidents, state);
}

static void free_baselines(struct iop_baselines *baselines) {
    for (size_t i = 0; i < IOP_LOADS; i++)
        free(baselines->load[i].buckets.item);
    for (size_t i = 0; i < IOP_COUNT_OF(baselines->latency); i++)
        free(baselines->latency[i].buckets.item);
}

static void free_side_state(struct iop_side_state *side_state) {
    IOP_EACH_QUEUED (sample_rates, side_state->waiting)
        iop_sample_rates_destroy((struct iop_sample_rates *)sample_rates);
    iop_load_sources_free(&side_state->load_sources);
    IOP_EACH (sample_rates, side_state->spare)
        free(*sample_rates);
    IOP_EACH (job_activity, side_state->job_activities)
        iop_job_activity_destroy(*job_activity);
    IOP_EACH (baselines, side_state->target_baselines)
        free_baselines(baselines);
    free_baselines(&side_state->baselines);
    iop_presence_free(&side_state->presence);
    iop_sparse_free(&side_state->job_activity_by_slot);
    void *owned[] = { side_state->waiting.runs.item, side_state->spare.item,
                      side_state->job_activities.item, side_state->target_baselines.item };
    for (size_t i = 0; i < IOP_COUNT_OF(owned); i++)
        free(owned[i]);
}

void iop_fs_state_free(void *item) {
    struct iop_fs_state *fs_state = item;
    for (size_t i = 0; i < IOP_COUNT_OF(fs_state->side_state); i++)
        free_side_state(&fs_state->side_state[i]);
    free(fs_state->space.target_spaces.item);
    iop_name_index_free(&fs_state->space.name_index);
    iop_incidents_free(&fs_state->incidents);
    iop_buffer_free(&fs_state->incident_key);
    free(fs_state->own_rules.item);
}
