/* Joins each probe with what went on in its file system while it ran. A live probe comes after its
 * samples, so the last minutes are kept. A replay tells it ahead of them, so nothing need be. */
#include "processors/features/coverage.h"
#include "processors/features/queue.h"
#include "processors/features/servers.h"
#include "runtime/plugin/lane.h"
#include "runtime/util/names.h"

/* Of a cluster's local disks, only those of so many nodes are followed. */
enum { MOST_LOCAL_NODES = 64 };

/* A replay's probes and gauges run less than this ahead of its samples. */
#define LEAD IOP_DAY
#define SETTLE_EVERY (10 * IOP_SECOND)

struct lane {
    struct iop_lane key;
    enum { UNKNOWN, SHARED, LOCAL } kind;
    iop_time watermark; /* 0 while nobody is waited for */
    iop_time settled;
    IOP_VECTOR(struct iop_traffic) traffic; /* one, or one for each node */
    struct iop_servers servers;
};

struct features {
    iop_time history, wait;
    struct iop_lanes lanes;
    struct iop_probe_queue queue;
    struct iop_recent_jobs jobs;
    iop_time now; /* in a replay, all samples before it have been seen */
    iop_time jobs_settled;
    uint64_t revision;
};

static const struct iop_option options[] = {
    { IOP_OPTION(features, history, DURATION), .fallback = "30m", .max = IOP_DAY,
      .help = "How long after its start a live probe may be published and still be joined." },
    { IOP_OPTION(features, wait, DURATION), .fallback = "5m", .max = IOP_DAY,
      .help = "The longest that a probe waits for the samples of its end." },
    { 0 },
};

static struct lane *lane_of(struct features *self, const struct iop_name *fs, enum iop_side side) {
    return iop_lanes_get(&self->lanes, fs, side, sizeof(struct lane));
}

static bool is_of(const struct lane *lane, const struct iop_probe *probe) {
    return strcmp(lane->key.fs->text, probe->fs) == 0;
}

static bool ran_on(const struct iop_probe *probe, const struct lane *lane,
                   const struct iop_traffic *traffic) {
    return probe->end != IOP_NO_TIME && is_of(lane, probe) &&
           (!traffic->node || iop_compare_text(traffic->node->text, probe->node) == 0);
}

static bool compare_with(const struct features *self, struct iop_feature_vector *vector,
                         const struct lane *lane, const struct iop_traffic *traffic) {
    IOP_VECTOR(const struct iop_probe *) probes = { 0 };
    IOP_EACH (entry, self->queue)
        if (ran_on(entry->probe, lane, traffic))
            *IOP_PUSH(probes) = entry->probe;
    bool is_shown = iop_add_coverage(vector, traffic,
                                     (struct iop_list){ probes.item, probes.count }, &self->jobs);
    free(probes.item);
    return is_shown;
}

/* Returns the side's name, or NULL if its samples do not show the probe. */
static const char *join_side(const struct features *self, struct iop_feature_vector *vector,
                             enum iop_side side) {
    IOP_EACH (item, self->lanes) {
        const struct lane *lane = *item;
        IOP_EACH (traffic, lane->traffic)
            if (lane->key.side == side && ran_on(vector->probe, lane, traffic) &&
                compare_with(self, vector, lane, traffic))
                return iop_side_name(side);
    }
    return NULL;
}

/* Servers come first, since they see every client and no cache hits. */
static void give(struct features *self, const struct iop_processor_host *host,
                 const struct iop_probe *probe) {
    static const struct iop_competitor nobody;
    struct iop_feature_vector vector = { .probe = probe };
    struct iop_observed_probe result = { .probe = *probe,
                                         .revision = iop_next_revision(host, &self->revision) };
    for (size_t i = 0; i < probe->attributes.count; i++)
        *IOP_PUSH(vector.attributes) = ((const struct iop_attribute *)probe->attributes.items)[i];
    result.side = join_side(self, &vector, IOP_SERVER);
    result.side = result.side ? result.side : join_side(self, &vector, IOP_CLIENT);
    IOP_EACH (lane, self->lanes)
        if (probe->end != IOP_NO_TIME && is_of(*lane, probe))
            iop_add_server_state(&vector, &((struct lane *)*lane)->servers);
    if (vector.attributes.count > 0)
        result.probe.attributes =
            (struct iop_list){ vector.attributes.item, vector.attributes.count };
    if (result.side)
        result.competitors =
            (struct iop_list){ vector.competitors.item ? vector.competitors.item : &nobody,
                               vector.competitors.count };
    iop_emit(&host->out, IOP_OBSERVATION, &result);
    free(vector.attributes.item);
    free(vector.competitors.item);
}

/* With `is_new`, more probes of the same run may follow in the message. */
static bool is_due(const struct features *self, const struct iop_processor_host *host,
                   const struct iop_queued_probe *entry, bool is_new) {
    const struct iop_probe *probe = entry->probe;
    iop_time complete = IOP_FOREVER;
    if (probe->end == IOP_NO_TIME ||
        (host->is_replay ? self->now - probe->end : host->arrival - entry->arrival) > self->wait)
        return true;
    IOP_EACH (item, self->lanes) {
        const struct lane *lane = *item;
        if (lane->watermark > 0 && is_of(lane, probe))
            complete = IOP_MIN(complete, lane->watermark);
    }
    if (complete == IOP_FOREVER)
        return !host->is_replay;
    return complete >= probe->end && !is_new;
}

/* A file system's probes leave in the order in which they came. */
static void give_due(struct features *self, const struct iop_processor_host *host,
                     enum iop_record_type cause) {
    IOP_VECTOR(const char *) held = { 0 };
    for (size_t i = 0; i < self->queue.count && self->queue.waiting > 0; i++) {
        struct iop_queued_probe *entry = &self->queue.item[i];
        bool is_behind = false;
        IOP_EACH (fs, held)
            is_behind |= strcmp(*fs, entry->probe->fs) == 0;
        if (entry->is_done || is_behind)
            continue;
        entry->is_done = cause == IOP_END || is_due(self, host, entry, cause == IOP_PROBE);
        self->queue.waiting -= entry->is_done;
        if (entry->is_done)
            give(self, host, entry->probe);
        else
            *IOP_PUSH(held) = entry->probe->fs;
    }
    free(held.item);
}

/* What ended before this is of no more use. */
static iop_time horizon_at(const struct features *self, iop_time time) {
    IOP_EACH (entry, self->queue)
        if (!entry->is_done)
            time = IOP_MIN(time, entry->probe->start);
    return time - self->history;
}

static void settle(struct features *self, struct lane *lane, iop_time time) {
    if (time < lane->settled + SETTLE_EVERY)
        return;
    iop_time horizon =
        horizon_at(self, lane->watermark > 0 ? IOP_MIN(time, lane->watermark) : time);
    lane->settled = time;
    IOP_EACH (traffic, lane->traffic)
        iop_traffic_settle(traffic, horizon, lane->watermark);
    iop_servers_settle(&lane->servers, horizon);
    if (horizon >= self->jobs_settled + IOP_HOUR) { /* other file systems may be behind */
        iop_recent_jobs_settle(&self->jobs, self->jobs_settled);
        iop_probe_queue_settle(&self->queue, self->jobs_settled);
        self->jobs_settled = horizon;
    }
}

/* NULL if there is no room for it. */
static struct iop_traffic *traffic_of(struct lane *lane, const struct iop_name *node) {
    if (lane->kind == UNKNOWN)
        lane->kind = iop_is_local_fs(lane->key.fs->text) ? LOCAL : SHARED;
    if (lane->kind == SHARED)
        return &IOP_AT(lane->traffic, 0);
    IOP_EACH (traffic, lane->traffic)
        if (traffic->node == node)
            return traffic;
    if (lane->traffic.count >= MOST_LOCAL_NODES)
        return NULL;
    struct iop_traffic *traffic = IOP_PUSH(lane->traffic);
    traffic->node = node;
    return traffic;
}

static void take_attribution(struct features *self, const struct iop_attribution *attribution) {
    const struct iop_sample *sample = attribution->sample;
    struct iop_traffic *traffic = traffic_of(lane_of(self, sample->fs, sample->side), sample->node);
    if (traffic && !attribution->overlong && !attribution->repeated)
        iop_traffic_add(traffic, attribution);
}

static void take_change(struct features *self, const struct iop_run_change *change) {
    iop_recent_jobs_take(&self->jobs, change);
    if (change->forgotten)
        IOP_EACH (lane, self->lanes)
            IOP_EACH (traffic, ((struct lane *)*lane)->traffic)
                iop_traffic_forget(traffic, change->slot);
}

static void take_gauge(struct features *self, const struct iop_processor_host *host,
                       const struct iop_gauge *gauge) {
    struct lane *lane = lane_of(self, gauge->fs, IOP_SERVER);
    iop_time time = iop_time_of_gauge(host, gauge);
    iop_servers_take(&lane->servers, gauge, time);
    self->now = IOP_MAX(self->now, time - LEAD);
    if (time >= lane->settled + SETTLE_EVERY)
        give_due(self, host, IOP_GAUGE);
    settle(self, lane, time);
}

static void release_lane(void *item) {
    struct lane *lane = item;
    IOP_EACH (traffic, lane->traffic)
        iop_traffic_free(traffic);
    free(lane->traffic.item);
    iop_servers_free(&lane->servers);
}

static void take_watermark(struct features *self, const struct iop_processor_host *host,
                           const struct iop_watermark *watermark) {
    struct lane *lane = lane_of(self, watermark->fs, watermark->side);
    lane->watermark = watermark->deserted ? 0 : watermark->time;
    self->now = IOP_MAX(self->now, watermark->time);
    give_due(self, host, IOP_WATERMARK);
    bool has_gauges = lane->settled > watermark->time;
    settle(self, lane, watermark->time);
    if (watermark->forgotten && !has_gauges)
        iop_lanes_remove(&self->lanes, lane, release_lane);
}

static void take_probe(struct features *self, const struct iop_processor_host *host,
                       const struct iop_probe *probe) {
    iop_probe_queue_add(&self->queue, probe, host->arrival);
    self->now = IOP_MAX(self->now, probe->start - LEAD);
    give_due(self, host, IOP_PROBE);
    iop_probe_queue_settle(&self->queue, host->is_replay ? horizon_at(self, self->now) : 0);
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct features *self = instance;
    switch (record->type) {
    case IOP_ATTRIBUTION:
        if (!host->is_replay || self->queue.waiting > 0)
            take_attribution(self, record->attribution);
        break;
    case IOP_RUN_CHANGE:
        take_change(self, record->run_change);
        break;
    case IOP_GAUGE:
        take_gauge(self, host, record->gauge);
        break;
    case IOP_WATERMARK:
        take_watermark(self, host, record->watermark);
        break;
    case IOP_PROBE:
        take_probe(self, host, record->probe);
        break;
    default:
        give_due(self, host, record->type);
    }
}

static void persist_lane(void *item, struct iop_state *state) {
    struct lane *lane = item;
    iop_state_i64(state, &lane->watermark);
    iop_state_i64(state, &lane->settled);
    IOP_STATE_LENGTH(state, lane->traffic);
    IOP_EACH (traffic, lane->traffic)
        iop_traffic_persist(traffic, state);
    iop_servers_persist(&lane->servers, state);
}

static void persist(void *instance, struct iop_state *state) {
    struct features *self = instance;
    iop_state_u64(state, &self->revision);
    iop_state_i64(state, &self->now);
    iop_state_i64(state, &self->jobs_settled);
    iop_lanes_persist(&self->lanes, state, sizeof(struct lane), persist_lane);
    iop_probe_queue_persist(&self->queue, state);
    iop_recent_jobs_persist(&self->jobs, state);
}

static void release(void *instance) {
    struct features *self = instance;
    iop_lanes_free(&self->lanes, release_lane);
    iop_probe_queue_free(&self->queue);
    iop_recent_jobs_free(&self->jobs);
}

const struct iop_processor iop_processor_features = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "features",
                .summary = "Joins each probe with what went on in its file system while it ran.",
                .options = options,
                .size = sizeof(struct features),
                .release = release },
    .takes = IOP_BIT(IOP_PROBE) | IOP_BIT(IOP_ATTRIBUTION) | IOP_BIT(IOP_RUN_CHANGE) |
             IOP_BIT(IOP_GAUGE) | IOP_BIT(IOP_WATERMARK) | IOP_BIT(IOP_NOTICE) | IOP_BIT(IOP_END),
    .gives = IOP_BIT(IOP_OBSERVATION),
    .process = process,
    .persist = persist,
    .state_version = 1,
};
