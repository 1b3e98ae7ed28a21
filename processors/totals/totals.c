/* Adds up every sample, and what no job got of it, by file system and UTC day. */
#include "runtime/plugin/lane.h"
#include "runtime/plugin/plugin.h"
#include "runtime/util/calendar.h"

/* A live sample that is later than this counts toward the oldest day that is still kept. */
#define DAYS_KEPT (31 * IOP_DAY)

struct day {
    struct iop_totals totals;
    bool changed;
};

struct lane {
    struct iop_lane key;
    IOP_VECTOR(struct day) days;
    uint64_t changed_days;
    iop_time last_mark;
};

struct totals {
    iop_time period;
    struct iop_lanes lanes;
    iop_time kept_from;
};

static const struct iop_option options[] = {
    { IOP_OPTION(totals, period, DURATION), .fallback = "10s", .min = 1000, .max = IOP_DAY,
      .help = "How often the totals of the present day are sent." },
    { 0 },
};

static struct day *day_of(struct lane *lane, iop_time time) {
    for (size_t i = lane->days.count; i-- > 0;) {
        iop_time start = lane->days.item[i].totals.day;
        if (time >= start && time < start + IOP_DAY)
            return &lane->days.item[i];
    }
    struct day *day = IOP_PUSH(lane->days);
    day->totals.day = iop_round_down(time, IOP_DAY);
    day->totals.since = day->totals.first = day->totals.last = time;
    return day;
}

static void add(const struct totals *self, struct lane *lane,
                const struct iop_attribution *attribution) {
    const struct iop_sample *sample = attribution->sample;
    struct day *day = day_of(lane, IOP_MAX(sample->t1, self->kept_from));
    struct iop_totals *totals = &day->totals;
    lane->changed_days += !day->changed;
    day->changed = true;
    /* A provisional sample is nobody's until it is repeated. */
    const struct iop_counters *left =
        attribution->provisional ? &sample->counters : attribution->unattributed;
    if (left && attribution->nonzero)
        iop_counters_add(&totals->unattributed, left);
    if (attribution->repeated) {
        IOP_EACH_BIT (i, attribution->nonzero)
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
    IOP_EACH_BIT (i, attribution->nonzero)
        totals->all.value[i] += sample->counters.value[i];
}

/* Sends the changed days that began by `until`. */
static void send(struct lane *lane, const struct iop_processor_host *host, iop_time until) {
    for (size_t i = lane->days.count, left = lane->changed_days; left > 0 && i-- > 0;) {
        struct day *day = &lane->days.item[i];
        left -= day->changed;
        if (!day->changed || day->totals.day > until)
            continue;
        day->changed = false;
        lane->changed_days--;
        day->totals.fs = lane->key.fs->text;
        day->totals.side = iop_side_name(lane->key.side);
        iop_next_revision(host, &day->totals.revision);
        iop_emit(&host->out, IOP_TOTALS, &day->totals);
    }
}

static void release_lane(void *lane) {
    free(((struct lane *)lane)->days.item);
}

static void drop_old_days(struct totals *self, const struct iop_processor_host *host,
                          iop_time kept_from) {
    self->kept_from = kept_from;
    for (size_t i = self->lanes.count; i-- > 0;) {
        struct lane *lane = self->lanes.item[i];
        size_t kept = 0;
        send(lane, host, kept_from);
        IOP_EACH (day, lane->days)
            if (day->totals.day >= kept_from)
                lane->days.item[kept++] = *day;
        lane->days.count = kept;
        if (kept == 0)
            iop_lanes_remove(&self->lanes, lane, release_lane);
    }
}

static void take_watermark(struct totals *self, const struct iop_processor_host *host,
                           const struct iop_watermark *watermark) {
    if (!host->is_replay && watermark->settled - DAYS_KEPT >= self->kept_from + IOP_DAY)
        drop_old_days(self, host, iop_round_down(watermark->settled - DAYS_KEPT, IOP_DAY));
    struct lane *lane = iop_lanes_find(&self->lanes, watermark->fs, watermark->side);
    iop_time mark = iop_round_down(watermark->time, watermark->paced ? self->period : IOP_DAY);
    if (!lane || (mark <= lane->last_mark && !watermark->deserted))
        return;
    lane->last_mark = mark;
    send(lane, host, watermark->paced ? IOP_FOREVER : mark - IOP_DAY);
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct totals *self = instance;
    if (record->type == IOP_ATTRIBUTION) {
        const struct iop_sample *sample = record->attribution->sample;
        add(self, iop_lanes_get(&self->lanes, sample->fs, sample->side, sizeof(struct lane)),
            record->attribution);
    } else if (record->type == IOP_WATERMARK) {
        take_watermark(self, host, record->watermark);
    } else {
        IOP_EACH (lane, self->lanes)
            send(*lane, host, IOP_FOREVER);
    }
}

static void persist_lane(void *item, struct iop_state *state) {
    struct lane *lane = item;
    iop_state_u64(state, &lane->changed_days);
    iop_state_i64(state, &lane->last_mark);
    IOP_STATE_LENGTH(state, lane->days);
    IOP_EACH (day, lane->days) {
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
    iop_lanes_persist(&((struct totals *)instance)->lanes, state, sizeof(struct lane),
                      persist_lane);
    if (state->version >= 2)
        iop_state_i64(state, &((struct totals *)instance)->kept_from);
}

static void release(void *instance) {
    iop_lanes_free(&((struct totals *)instance)->lanes, release_lane);
}

const struct iop_processor iop_processor_totals = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "totals",
                .summary = "Adds up each file system's traffic, and what no job got, by UTC day.",
                .options = options,
                .size = sizeof(struct totals),
                .release = release },
    .takes = IOP_BIT(IOP_ATTRIBUTION) | IOP_BIT(IOP_WATERMARK) | IOP_BIT(IOP_END),
    .gives = IOP_BIT(IOP_TOTALS),
    .process = process,
    .persist = persist,
    .state_version = 2,
};
