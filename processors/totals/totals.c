/* Adds up every sample by file system and UTC day, and beside it the part that no job got. These
 * sums depend on no window, so they show that no byte was lost or counted twice. */
#include "runtime/base/calendar.h"
#include "runtime/plugin/contract.h"
#include "runtime/plugin/fs_side.h"

/* A live sample that is later than this counts toward the oldest day that is still kept. */
#define DAYS_KEPT (31 * IOP_DAY)

struct day {
    struct iop_totals totals;
    bool changed;
};

struct totals_fs_side {
    struct iop_fs_side key;
    IOP_VECTOR(struct day) days;
    uint64_t changed_days;
    iop_time last_mark;
};

struct totals {
    iop_time period;
    struct iop_fs_sides fs_sides;
    iop_time kept_from;
};

static const struct iop_option options[] = {
    { IOP_OPTION(totals, period, DURATION), .fallback = "10s", .min = 1000, .max = IOP_DAY,
      .help = "How often the totals of the present day are sent." },
    { 0 },
};

__attribute__((noinline)) static struct day *find_day(struct totals_fs_side *fs_side,
                                                      iop_time time) {
    for (size_t i = fs_side->days.count; i-- > 0;) {
        iop_time start = fs_side->days.item[i].totals.day;
        if (time >= start && time < start + IOP_DAY)
            return &fs_side->days.item[i];
    }
    struct day *day = IOP_PUSH(fs_side->days);
    day->totals.day = iop_round_down(time, IOP_DAY);
    day->totals.since = day->totals.first = day->totals.last = time;
    return day;
}

static struct day *day_of(struct totals_fs_side *fs_side, iop_time time) {
    if (fs_side->days.count == 0)
        return find_day(fs_side, time);
    struct day *last = &fs_side->days.item[fs_side->days.count - 1];
    return (uint64_t)(time - last->totals.day) < IOP_DAY ? last : find_day(fs_side, time);
}

static void take_attribution(void *instance, const struct iop_processor_host *host,
                             const struct iop_attribution *attribution) {
    struct totals *self = instance;
    const struct iop_sample *sample = attribution->sample;
    struct totals_fs_side *fs_side =
        iop_fs_sides_get(&self->fs_sides, sample->fs, sample->side, sizeof *fs_side);
    (void)host;
    struct day *day = day_of(fs_side, IOP_MAX(sample->t1, self->kept_from));
    struct iop_totals *totals = &day->totals;
    if (!day->changed) {
        fs_side->changed_days++;
        day->changed = true;
    }
    /* A provisional sample is nobody's until it is repeated. */
    const struct iop_counters *left =
        attribution->provisional ? &sample->counters : attribution->unattributed;
    if (left && attribution->flows.nonzero)
        iop_counters_add(&totals->unattributed, left);
    if (attribution->repeated) {
        IOP_EACH_BIT (i, attribution->flows.nonzero)
            totals->unattributed.value[i] -= sample->counters.value[i];
        return;
    }
    totals->since = IOP_MIN(totals->since, sample->t0);
    totals->first = IOP_MIN(totals->first, sample->t1);
    totals->last = IOP_MAX(totals->last, sample->t1);
    totals->samples++;
    totals->resets += sample->reset;
    /* The values began as zeros, so this turns "unknown" into "none". */
    totals->unattributed.present = totals->all.present |= sample->counters.present;
    IOP_EACH_BIT (i, attribution->flows.nonzero)
        totals->all.value[i] += sample->counters.value[i];
}

/* Sends the changed days that began by `until`. */
static void send(struct totals_fs_side *fs_side, const struct iop_processor_host *host,
                 iop_time until) {
    for (size_t i = fs_side->days.count, left = fs_side->changed_days; left > 0 && i-- > 0;) {
        struct day *day = &fs_side->days.item[i];
        left -= day->changed;
        if (!day->changed || day->totals.day > until)
            continue;
        day->changed = false;
        fs_side->changed_days--;
        day->totals.fs = fs_side->key.fs->text;
        day->totals.side = iop_side_name(fs_side->key.side);
        iop_next_revision(host, &day->totals.revision);
        iop_emit(&host->out, IOP_TOTALS, &day->totals);
    }
}

static void release_fs_side(void *fs_side) {
    free(((struct totals_fs_side *)fs_side)->days.item);
}

static void drop_old_days(struct totals *self, const struct iop_processor_host *host,
                          iop_time kept_from) {
    self->kept_from = kept_from;
    for (size_t i = self->fs_sides.count; i-- > 0;) {
        struct totals_fs_side *fs_side = self->fs_sides.item[i];
        size_t kept = 0;
        send(fs_side, host, kept_from);
        IOP_EACH (day, fs_side->days)
            if (day->totals.day >= kept_from)
                fs_side->days.item[kept++] = *day;
        fs_side->days.count = kept;
        if (kept == 0)
            iop_fs_sides_remove(&self->fs_sides, fs_side, release_fs_side);
    }
}

static void take_watermark(struct totals *self, const struct iop_processor_host *host,
                           const struct iop_watermark *watermark) {
    if (!host->is_replay && watermark->settled - DAYS_KEPT >= self->kept_from + IOP_DAY)
        drop_old_days(self, host, iop_round_down(watermark->settled - DAYS_KEPT, IOP_DAY));
    struct totals_fs_side *fs_side =
        iop_fs_sides_find(&self->fs_sides, watermark->fs, watermark->side);
    iop_time mark = iop_round_down(watermark->time, watermark->paced ? self->period : IOP_DAY);
    if (!fs_side || (mark <= fs_side->last_mark && !watermark->deserted))
        return;
    fs_side->last_mark = mark;
    send(fs_side, host, watermark->paced ? IOP_FOREVER : mark - IOP_DAY);
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct totals *self = instance;
    if (record->type == IOP_WATERMARK) {
        take_watermark(self, host, record->watermark);
    } else {
        IOP_EACH (fs_side, self->fs_sides)
            send(*fs_side, host, IOP_FOREVER);
    }
}

static void persist_fs_side(void *item, struct iop_state *state) {
    struct totals_fs_side *fs_side = item;
    iop_state_u64(state, &fs_side->changed_days);
    iop_state_i64(state, &fs_side->last_mark);
    IOP_STATE_LENGTH(state, fs_side->days);
    IOP_EACH (day, fs_side->days) {
        iop_state_bool(state, &day->changed);
        iop_state_i64(state, &day->totals.day);
        iop_state_i64(state, &day->totals.first);
        iop_state_i64(state, &day->totals.last);
        iop_state_u64(state, &day->totals.revision);
        iop_state_u64(state, &day->totals.samples);
        iop_state_u64(state, &day->totals.resets);
        iop_state_counters(state, &day->totals.all);
        iop_state_counters(state, &day->totals.unattributed);
        if (state->version >= 2)
            iop_state_i64(state, &day->totals.since);
        else
            day->totals.since = IOP_NO_TIME;
    }
}

static void persist(void *instance, struct iop_state *state) {
    iop_fs_sides_persist(&((struct totals *)instance)->fs_sides, state,
                         sizeof(struct totals_fs_side), persist_fs_side);
    if (state->version >= 2)
        iop_state_i64(state, &((struct totals *)instance)->kept_from);
}

static void release(void *instance) {
    iop_fs_sides_free(&((struct totals *)instance)->fs_sides, release_fs_side);
}

const struct iop_processor iop_processor_totals = {
    .plugin = { .name = "totals",
                .summary = "Adds up each file system's traffic, and what no job got, by UTC day.",
                .options = options,
                .size = sizeof(struct totals),
                .release = release },
    .takes = IOP_BIT(IOP_ATTRIBUTION) | IOP_BIT(IOP_WATERMARK) | IOP_BIT(IOP_END),
    .gives = IOP_BIT(IOP_TOTALS),
    .process = process,
    .on_second_thread = true,
    .take_attribution = take_attribution,
    .persist = persist,
    .state_version = 2,
};
