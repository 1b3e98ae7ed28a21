/* Joins each probe with what went on in its file system while it ran. A live probe comes after its
 * samples, so the last minutes are kept. A replay tells it ahead of them, so nothing need be. */
#include "processors/probe_context/coverage.h"
#include "processors/probe_context/servers.h"
#include "runtime/base/names.h"
#include "runtime/plugin/contract.h"
#include "runtime/plugin/fs_side.h"
#include "schemas/formats/probe_message.h"

/* The probes that wait for their samples, and those whose I/O later ones must still know of. */

struct iop_queued_probe {
    struct iop_probe *probe;
    iop_time arrival;
    bool is_done;
};

/* Starts out zeroed. In the order in which they came. */
struct iop_probe_queue {
    struct iop_queued_probe *item;
    size_t count, capacity;
    size_t waiting;
};

enum { MOST_DONE = 1024 };

static bool is_same(const struct iop_probe *a, const struct iop_probe *b) {
    return a->start == b->start && strcmp(a->fs, b->fs) == 0 && strcmp(a->motif, b->motif) == 0 &&
           strcmp(a->op, b->op) == 0;
}

/* One that is told again replaces itself. */
static void probe_queue_add(struct iop_probe_queue *queue, const struct iop_probe *probe,
                            iop_time arrival) {
    size_t at = 0;
    while (at < queue->count && !is_same(queue->item[at].probe, probe))
        at++;
    struct iop_queued_probe *entry = &IOP_AT(*queue, at);
    queue->waiting += !entry->probe || entry->is_done;
    free(entry->probe);
    *entry = (struct iop_queued_probe){ iop_probe_copy(probe), arrival, false };
}

/* Drops those that are done and ended before `horizon`, or have no end. */
static void probe_queue_settle(struct iop_probe_queue *queue, iop_time horizon) {
    size_t kept = 0, done = queue->count - queue->waiting;
    IOP_EACH (entry, *queue) {
        if (entry->is_done && (entry->probe->end < IOP_MAX(horizon, 0) || done > MOST_DONE)) {
            free(entry->probe);
            done--;
        } else {
            queue->item[kept++] = *entry;
        }
    }
    queue->count = kept;
}

static struct iop_probe *load_probe(const struct iop_buffer *packed) {
    msgpack_zone *zone = iop_zone_create();
    msgpack_object object;
    struct iop_probe probe;
    bool is_good = packed->size > 0 &&
                   msgpack_unpack(packed->data, packed->size, NULL, zone, &object) > 0 &&
                   !iop_probe_unpack(&object, zone, &probe);
    struct iop_probe *copy = is_good ? iop_probe_copy(&probe) : NULL;
    msgpack_zone_free(zone);
    return copy;
}

static void probe_queue_persist(struct iop_probe_queue *queue, struct iop_state *state) {
    struct iop_buffer packed = { 0 };
    IOP_STATE_LENGTH(state, *queue);
    queue->waiting = 0;
    IOP_EACH (entry, *queue) {
        packed.size = 0;
        if (!state->loading)
            iop_probe_pack(&packed, entry->probe);
        iop_state_buffer(state, &packed);
        if (state->loading)
            entry->probe = load_probe(&packed);
        iop_state_require(state, entry->probe);
        iop_state_i64(state, &entry->arrival);
        iop_state_bool(state, &entry->is_done);
        queue->waiting += !entry->is_done;
    }
    iop_buffer_free(&packed);
}

static void probe_queue_free(struct iop_probe_queue *queue) {
    IOP_EACH (entry, *queue)
        free(entry->probe);
    free(queue->item);
}

/* Of a cluster's local disks, only those of so many nodes are followed. */
enum { MOST_LOCAL_NODES = 64 };

/* A replay's probes and gauges run less than this ahead of its samples. */
#define LEAD IOP_DAY
#define SETTLE_EVERY (10 * IOP_SECOND)

struct context_fs_side {
    struct iop_fs_side key;
    enum { UNKNOWN, SHARED, LOCAL } kind;
    iop_time watermark; /* 0 while nobody is waited for */
    iop_time settled;
    IOP_VECTOR(struct iop_recent_traffic) traffic; /* one, or one for each node */
    struct iop_servers servers;
};

struct features {
    iop_time history, wait;
    struct iop_fs_sides fs_sides;
    struct iop_probe_queue queue;
    const struct iop_run_table *jobs; /* the host's */
    iop_time now;                     /* in a replay, all samples before it have been seen */
    iop_time queue_settled;
    uint64_t revision;
};

static const struct iop_option options[] = {
    { IOP_OPTION(features, history, DURATION), .fallback = "30m", .max = IOP_DAY,
      .help = "How long after its start a live probe may be published and still be joined." },
    { IOP_OPTION(features, wait, DURATION), .fallback = "5m", .max = IOP_DAY,
      .help = "The longest that a probe waits for the samples of its end." },
    { 0 },
};

static struct context_fs_side *fs_side_of(struct features *self, const struct iop_name *fs,
                                          enum iop_side side) {
    return iop_fs_sides_get(&self->fs_sides, fs, side, sizeof(struct context_fs_side));
}

static bool is_of(const struct context_fs_side *fs_side, const struct iop_probe *probe) {
    return strcmp(fs_side->key.fs->text, probe->fs) == 0;
}

static bool ran_on(const struct iop_probe *probe, const struct context_fs_side *fs_side,
                   const struct iop_recent_traffic *traffic) {
    /* When a phase of a metadata benchmark ran is not known, so its own part is not either. */
    return probe->end != IOP_NO_TIME && !iop_is_metadata_op(probe->op) && is_of(fs_side, probe) &&
           (!traffic->node || iop_compare_text(traffic->node->text, probe->node) == 0);
}

static bool compare_with(const struct features *self, struct iop_feature_vector *vector,
                         const struct context_fs_side *fs_side,
                         const struct iop_recent_traffic *traffic) {
    IOP_VECTOR(const struct iop_probe *) probes = { 0 };
    IOP_EACH (entry, self->queue)
        if (ran_on(entry->probe, fs_side, traffic))
            *IOP_PUSH(probes) = entry->probe;
    bool is_shown = iop_add_coverage(vector, traffic,
                                     (struct iop_list){ probes.item, probes.count }, self->jobs);
    free(probes.item);
    return is_shown;
}

/* Returns the side's name, or NULL if its samples do not show the probe. */
static const char *join_side(const struct features *self, struct iop_feature_vector *vector,
                             enum iop_side side) {
    IOP_EACH (item, self->fs_sides) {
        const struct context_fs_side *fs_side = *item;
        IOP_EACH (traffic, fs_side->traffic)
            if (fs_side->key.side == side && ran_on(vector->probe, fs_side, traffic) &&
                compare_with(self, vector, fs_side, traffic))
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
    IOP_EACH (fs_side, self->fs_sides)
        if (probe->end != IOP_NO_TIME && is_of(*fs_side, probe))
            iop_add_server_state(&vector, &((struct context_fs_side *)*fs_side)->servers);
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
    IOP_EACH (item, self->fs_sides) {
        const struct context_fs_side *fs_side = *item;
        if (fs_side->watermark > 0 && is_of(fs_side, probe))
            complete = IOP_MIN(complete, fs_side->watermark);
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

static void settle(struct features *self, struct context_fs_side *fs_side, iop_time time) {
    if (time < fs_side->settled + SETTLE_EVERY)
        return;
    iop_time horizon =
        horizon_at(self, fs_side->watermark > 0 ? IOP_MIN(time, fs_side->watermark) : time);
    fs_side->settled = time;
    IOP_EACH (traffic, fs_side->traffic)
        iop_recent_traffic_settle(traffic, horizon, fs_side->watermark);
    iop_servers_settle(&fs_side->servers, horizon);
    if (horizon >= self->queue_settled + IOP_HOUR) { /* other file systems may be behind */
        probe_queue_settle(&self->queue, self->queue_settled);
        self->queue_settled = horizon;
    }
}

/* NULL if there is no room for it. */
static struct iop_recent_traffic *traffic_of(struct context_fs_side *fs_side,
                                             const struct iop_name *node) {
    if (fs_side->kind == UNKNOWN)
        fs_side->kind = iop_is_shared_fs(fs_side->key.fs->text) ? SHARED : LOCAL;
    if (fs_side->kind == SHARED)
        return &IOP_AT(fs_side->traffic, 0);
    IOP_EACH (traffic, fs_side->traffic)
        if (traffic->node == node)
            return traffic;
    if (fs_side->traffic.count >= MOST_LOCAL_NODES)
        return NULL;
    struct iop_recent_traffic *traffic = IOP_PUSH(fs_side->traffic);
    traffic->node = node;
    return traffic;
}

__attribute__((noinline)) static void add_traffic(struct features *self,
                                                  const struct iop_attribution *attribution) {
    const struct iop_sample *sample = attribution->sample;
    struct iop_recent_traffic *traffic =
        traffic_of(fs_side_of(self, sample->fs, sample->side), sample->node);
    if (traffic && !attribution->overlong && !attribution->repeated)
        iop_recent_traffic_add(traffic, attribution);
}

static void take_attribution(void *instance, const struct iop_processor_host *host,
                             const struct iop_attribution *attribution) {
    struct features *self = instance;
    if (!host->is_replay || self->queue.waiting > 0)
        add_traffic(self, attribution);
}

static void take_change(struct features *self, const struct iop_run_change *change) {
    if (change->forgotten)
        IOP_EACH (fs_side, self->fs_sides)
            IOP_EACH (traffic, ((struct context_fs_side *)*fs_side)->traffic)
                iop_recent_traffic_forget(traffic, change->slot);
}

static void take_gauge(struct features *self, const struct iop_processor_host *host,
                       const struct iop_gauge *gauge) {
    struct context_fs_side *fs_side = fs_side_of(self, gauge->fs, IOP_SERVER);
    iop_time time = iop_time_of_gauge(host, gauge);
    iop_servers_take(&fs_side->servers, gauge, time);
    self->now = IOP_MAX(self->now, time - LEAD);
    if (time >= fs_side->settled + SETTLE_EVERY)
        give_due(self, host, IOP_GAUGE);
    settle(self, fs_side, time);
}

static void release_fs_side(void *item) {
    struct context_fs_side *fs_side = item;
    IOP_EACH (traffic, fs_side->traffic)
        iop_recent_traffic_free(traffic);
    free(fs_side->traffic.item);
    iop_servers_free(&fs_side->servers);
}

static void take_watermark(struct features *self, const struct iop_processor_host *host,
                           const struct iop_watermark *watermark) {
    struct context_fs_side *fs_side = fs_side_of(self, watermark->fs, watermark->side);
    fs_side->watermark = watermark->deserted ? 0 : watermark->time;
    self->now = IOP_MAX(self->now, watermark->time);
    give_due(self, host, IOP_WATERMARK);
    bool has_gauges = fs_side->settled > watermark->time;
    settle(self, fs_side, watermark->time);
    if (watermark->forgotten && !has_gauges)
        iop_fs_sides_remove(&self->fs_sides, fs_side, release_fs_side);
}

static void take_probe(struct features *self, const struct iop_processor_host *host,
                       const struct iop_probe *probe) {
    probe_queue_add(&self->queue, probe, host->arrival);
    self->now = IOP_MAX(self->now, probe->start - LEAD);
    give_due(self, host, IOP_PROBE);
    probe_queue_settle(&self->queue, host->is_replay ? horizon_at(self, self->now) : 0);
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct features *self = instance;
    self->jobs = host->runs;
    switch (record->type) {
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

static void persist_fs_side(void *item, struct iop_state *state) {
    struct context_fs_side *fs_side = item;
    iop_state_i64(state, &fs_side->watermark);
    iop_state_i64(state, &fs_side->settled);
    IOP_STATE_LENGTH(state, fs_side->traffic);
    IOP_EACH (traffic, fs_side->traffic)
        iop_recent_traffic_persist(traffic, state);
    iop_servers_persist(&fs_side->servers, state);
}

/* Version 1 had its own copy of each run, with five texts, its first node, its start and its end.
 */
static void skip_old_runs(struct iop_state *state) {
    struct iop_buffer text = { 0 };
    for (size_t runs = iop_state_count(state, 0); runs > 0; runs--) {
        if (!iop_state_has(state, false))
            continue;
        for (size_t i = 0; i < 6; i++)
            iop_state_buffer(state, &text);
        iop_state_i64(state, &(iop_time){ 0 });
        iop_state_i64(state, &(iop_time){ 0 });
    }
    iop_buffer_free(&text);
}

static void persist(void *instance, struct iop_state *state) {
    struct features *self = instance;
    iop_state_u64(state, &self->revision);
    iop_state_i64(state, &self->now);
    iop_state_i64(state, &self->queue_settled);
    iop_fs_sides_persist(&self->fs_sides, state, sizeof(struct context_fs_side), persist_fs_side);
    probe_queue_persist(&self->queue, state);
    if (state->version < 2)
        skip_old_runs(state);
}

static void release(void *instance) {
    struct features *self = instance;
    iop_fs_sides_free(&self->fs_sides, release_fs_side);
    probe_queue_free(&self->queue);
}

const struct iop_processor iop_processor_features = {
    .plugin = { .name = "features",
                .summary = "Joins each probe with what went on in its file system while it ran.",
                .options = options,
                .size = sizeof(struct features),
                .release = release },
    .takes = IOP_BIT(IOP_PROBE) | IOP_BIT(IOP_ATTRIBUTION) | IOP_BIT(IOP_RUN_CHANGE) |
             IOP_BIT(IOP_GAUGE) | IOP_BIT(IOP_WATERMARK) | IOP_BIT(IOP_NOTICE) | IOP_BIT(IOP_END),
    .gives = IOP_BIT(IOP_OBSERVATION),
    .process = process,
    .take_attribution = take_attribution,
    .persist = persist,
    .state_version = 2,
};
