/* Puts the gauges of a file system's targets together into one record for each period, since each
 * server tells only of its own targets. */
#include "runtime/base/calendar.h"
#include "runtime/plugin/contract.h"
#include "runtime/plugin/fs_side.h"
#include "schemas/records/levels.h"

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

struct fullness_fs_side {
    struct iop_fs_side key;
    struct iop_name_index name_index;
    struct period period[OPEN_PERIODS];
};

struct fullness {
    iop_time period;
    struct iop_fs_sides fs_sides;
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

static void send(const struct iop_processor_host *host, const struct fullness_fs_side *fs_side,
                 struct period *period) {
    if (!period->changed)
        return;
    struct iop_target_fullness *targets = iop_alloc(period->targets.count * sizeof *targets);
    struct iop_fullness result = { fs_side->key.fs->text, period->start, period->time,
                                   iop_next_revision(host, &period->revision),
                                   .targets = { targets, 0 } };
    for (size_t i = 0; i < period->targets.count; i++)
        if (period->targets.item[i].time)
            describe(&period->targets.item[i], fs_side->name_index.names.item[i]->text,
                     &targets[result.targets.count++]);
    qsort(targets, result.targets.count, sizeof *targets, compare_targets);
    add_up(targets, result.targets.count, &result.levels);
    result.bytes_share = iop_bytes_share(&result.levels);
    result.files_share = iop_files_share(&result.levels);
    iop_emit(&host->out, IOP_FULLNESS, &result);
    period->changed = false;
    free(targets);
}

static void send_all(const struct iop_processor_host *host, struct fullness_fs_side *fs_side) {
    for (size_t i = 0; i < OPEN_PERIODS; i++)
        send(host, fs_side, &fs_side->period[i]);
}

/* NULL if it has been closed. */
static struct period *period_at(const struct iop_processor_host *host,
                                struct fullness_fs_side *fs_side, iop_time start) {
    struct period *older = &fs_side->period[0], *newer = &fs_side->period[1];
    if (start > older->start && start != newer->start) {
        send_all(host, fs_side);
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
    struct fullness_fs_side *fs_side =
        iop_fs_sides_get(&self->fs_sides, gauge->fs, IOP_SERVER, sizeof *fs_side);
    iop_time time = iop_time_of_gauge(host, gauge);
    struct period *period = period_at(host, fs_side, iop_round_down(time, self->period));
    if (!period)
        return;
    uint32_t number = iop_name_index_number(&fs_side->name_index, gauge->node);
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
        IOP_EACH (fs_side, self->fs_sides)
            send_all(host, *fs_side);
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

static void persist_fs_side(void *item, struct iop_state *state) {
    struct fullness_fs_side *fs_side = item;
    size_t names = iop_state_name_index(state, &fs_side->name_index);
    for (size_t i = 0; i < OPEN_PERIODS; i++)
        persist_period(&fs_side->period[i], state, names);
}

static void persist(void *self, struct iop_state *state) {
    iop_fs_sides_persist(&((struct fullness *)self)->fs_sides, state,
                         sizeof(struct fullness_fs_side), persist_fs_side);
}

static void release_fs_side(void *item) {
    struct fullness_fs_side *fs_side = item;
    iop_name_index_free(&fs_side->name_index);
    for (size_t i = 0; i < OPEN_PERIODS; i++)
        free(fs_side->period[i].targets.item);
}

static void release(void *self) {
    iop_fs_sides_free(&((struct fullness *)self)->fs_sides, release_fs_side);
}

const struct iop_processor iop_processor_fullness = {
    .plugin = { .name = "fullness",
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
