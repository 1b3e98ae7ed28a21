/* Puts the gauges of a file system's targets together, one record for each period. */
#include "runtime/plugin/lane.h"
#include "runtime/plugin/plugin.h"
#include "runtime/util/calendar.h"
#include "schemas/levels.h"

/* Servers do not report in step, so the period before the latest still takes gauges. */
enum { OPEN_PERIODS = 2 };

#define BYTE_LEVELS (IOP_BIT(IOP_FILES_TOTAL) - 1)

struct target {
    iop_time time; /* 0 if it has no gauge in the period */
    bool metadata_target;
    uint64_t present, level[IOP_GAUGE_COUNT];
};

struct period {
    iop_time start, time;
    uint64_t revision;
    bool changed;
    IOP_VECTOR(struct target) targets;
};

struct lane {
    struct iop_lane key;
    struct iop_roster roster;
    struct period period[OPEN_PERIODS];
};

struct fullness {
    iop_time period;
    struct iop_lanes lanes;
};

static const struct iop_option options[] = {
    { IOP_OPTION(fullness, period, DURATION), .fallback = "10m", .min = 1000, .max = IOP_DAY,
      .help = "One record has each target's last gauge of this length of time." },
    { 0 },
};

static int compare_targets(const void *a, const void *b) {
    return strverscmp(((const struct iop_target_fullness *)a)->target,
                      ((const struct iop_target_fullness *)b)->target);
}

static void describe(const struct target *target, const char *name,
                     struct iop_target_fullness *out) {
    *out =
        (struct iop_target_fullness){ .target = name, .metadata_target = target->metadata_target };
    IOP_EACH_BIT (i, target->present)
        iop_counters_set(&out->levels, i, target->level[i]);
    out->bytes_share = iop_bytes_share(&out->levels);
    out->files_share = iop_files_share(&out->levels);
}

/* A data target's files are objects, of which a file has many. */
static void add_up(const struct iop_target_fullness *targets, size_t count,
                   struct iop_counters *sum) {
    for (const struct iop_target_fullness *target = targets; target < targets + count; target++)
        IOP_EACH_BIT (i, target->levels.present &
                             (target->metadata_target ? ~BYTE_LEVELS : BYTE_LEVELS))
            iop_counters_raise(sum, i, target->levels.value[i]);
}

static void send(const struct iop_processor_host *host, const struct lane *lane,
                 struct period *period) {
    if (!period->changed)
        return;
    struct iop_target_fullness *targets = iop_alloc(period->targets.count * sizeof *targets);
    struct iop_fullness result = { lane->key.fs->text, period->start, period->time,
                                   iop_next_revision(host, &period->revision),
                                   .targets = { targets, 0 } };
    for (size_t i = 0; i < period->targets.count; i++)
        if (period->targets.item[i].time)
            describe(&period->targets.item[i], lane->roster.names.item[i]->text,
                     &targets[result.targets.count++]);
    qsort(targets, result.targets.count, sizeof *targets, compare_targets);
    add_up(targets, result.targets.count, &result.levels);
    result.bytes_share = iop_bytes_share(&result.levels);
    result.files_share = iop_files_share(&result.levels);
    iop_emit(&host->out, IOP_FULLNESS, &result);
    period->changed = false;
    free(targets);
}

static void send_all(const struct iop_processor_host *host, struct lane *lane) {
    for (size_t i = 0; i < OPEN_PERIODS; i++)
        send(host, lane, &lane->period[i]);
}

/* NULL if it has been closed. */
static struct period *period_at(const struct iop_processor_host *host, struct lane *lane,
                                iop_time start) {
    struct period *older = &lane->period[0], *newer = &lane->period[1];
    if (start > older->start && start != newer->start) {
        send_all(host, lane);
        struct period fresh = { .start = start, .targets = older->targets };
        fresh.targets.count = 0;
        *older = start < newer->start ? fresh : *newer;
        *newer = start < newer->start ? *newer : fresh;
    }
    return start == newer->start ? newer : start == older->start ? older : NULL;
}

static void take_gauge(struct fullness *self, const struct iop_processor_host *host,
                       const struct iop_gauge *gauge) {
    uint64_t present = gauge->levels.present & IOP_FULLNESS_LEVELS;
    if (!present)
        return;
    struct lane *lane = iop_lanes_get(&self->lanes, gauge->fs, IOP_SERVER, sizeof *lane);
    iop_time time = iop_time_of_gauge(host, gauge);
    struct period *period = period_at(host, lane, iop_round_down(time, self->period));
    if (!period)
        return;
    uint32_t number = iop_roster_number(&lane->roster, gauge->node);
    struct target *target = &IOP_AT(period->targets, number);
    /* Bytes and files may come apart, as from lfs df with and without -i. */
    IOP_EACH_BIT (i, present & (time >= target->time ? UINT64_MAX : ~target->present))
        target->level[i] = gauge->levels.value[i];
    target->present |= present;
    target->metadata_target = gauge->metadata_target;
    target->time = IOP_MAX(target->time, time);
    period->time = IOP_MAX(period->time, time);
    period->changed = true;
}

/* Any watermark will do for a sign that a moment has passed: gauges bring none of their own. */
static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct fullness *self = instance;
    if (record->type == IOP_GAUGE)
        take_gauge(self, host, record->gauge);
    else if (record->type == IOP_END || record->watermark->paced)
        IOP_EACH (lane, self->lanes)
            send_all(host, *lane);
}

static void persist_period(struct period *period, struct iop_state *state, size_t names) {
    iop_state_i64(state, &period->start);
    iop_state_i64(state, &period->time);
    iop_state_u64(state, &period->revision);
    iop_state_bool(state, &period->changed);
    IOP_STATE_LENGTH(state, period->targets);
    iop_state_require(state, period->targets.count <= names);
    IOP_EACH (target, period->targets) {
        iop_state_i64(state, &target->time);
        iop_state_bool(state, &target->metadata_target);
        iop_state_u64(state, &target->present);
        target->present &= IOP_FULLNESS_LEVELS;
        IOP_EACH_BIT (i, target->present)
            iop_state_u64(state, &target->level[i]);
    }
}

static void persist_lane(void *item, struct iop_state *state) {
    struct lane *lane = item;
    size_t names = iop_state_roster(state, &lane->roster);
    for (size_t i = 0; i < OPEN_PERIODS; i++)
        persist_period(&lane->period[i], state, names);
}

static void persist(void *self, struct iop_state *state) {
    iop_lanes_persist(&((struct fullness *)self)->lanes, state, sizeof(struct lane), persist_lane);
}

static void release_lane(void *item) {
    struct lane *lane = item;
    iop_roster_free(&lane->roster);
    for (size_t i = 0; i < OPEN_PERIODS; i++)
        free(lane->period[i].targets.item);
}

static void release(void *self) {
    iop_lanes_free(&((struct fullness *)self)->lanes, release_lane);
}

const struct iop_processor iop_processor_fullness = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "fullness",
                .summary = "Says how full each file system and each of its targets is.",
                .options = options,
                .size = sizeof(struct fullness),
                .release = release },
    .takes = IOP_BIT(IOP_GAUGE) | IOP_BIT(IOP_WATERMARK) | IOP_BIT(IOP_END),
    .gives = IOP_BIT(IOP_FULLNESS),
    .process = process,
    .persist = persist,
    .state_version = 1,
};
