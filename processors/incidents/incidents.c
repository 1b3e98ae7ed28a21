/* Groups each file system's load and latency alerts into incidents, and works out who lost how much
 * time to them. All the while it keeps how long each run's calls take, so that it knows what is
 * usual when trouble comes. Only shared file systems have incidents. A name such as "local" stands
 * for different disks on each node. */
#include "processors/incidents/alert_spans.h"
#include "processors/incidents/cost.h"
#include "runtime/base/calendar.h"
#include "runtime/base/units.h"
#include "runtime/plugin/fs_side.h"
#include "schemas/fields/field.h"

#include <math.h>

/* A side that is further behind the other is not waited for. */
#define LONGEST_LAG IOP_HOUR
#define NORM_HALF_LIFE IOP_DAY
/* Load that has gone on for so long and has delayed nobody is no longer an incident. */
#define CHRONIC_AFTER IOP_HOUR
/* On a busy file system some alert is always firing. Their incident would grow without end. */
#define LONGEST_INCIDENT IOP_DAY
/* A shorter time without any sample is a few missed readings. */
#define SHORTEST_OUTAGE (5 * IOP_MINUTE)

struct outage {
    iop_time from, to;
};

struct incidents_fs {
    struct iop_fs_side key; /* its side is not used */
    struct iop_alert_spans spans;
    struct iop_call_histories histories;
    struct iop_sparse by_slot;
    struct iop_call_norm norms[2];
    bool is_timed[2];
    iop_time grain;           /* the longest interval of a timed source */
    iop_time clock[2];        /* of each side; all samples up to it have their jobs */
    iop_time settled;         /* the bins that end by then are in the sums */
    iop_time last_end;        /* of the latest incident that is closed */
    iop_time last_bin;        /* and of its bins */
    iop_time sent;            /* the interval in which the open incidents last went out */
    iop_time lacks_beginning; /* an incident that began by then has lost its first bins */
    iop_time timed_until;     /* the end of the latest sample with times */
    iop_time heard_until;     /* and of any sample */
    IOP_VECTOR(struct outage) outages;
    uint64_t revision;
    bool is_changed; /* by an alert, since the incidents last went out */
};

struct incidents {
    iop_time interval, history;
    struct iop_fs_sides file_systems;
};

static const struct iop_option options[] = {
    { IOP_OPTION(incidents, interval, DURATION), .fallback = "1m", .min = 100000, .max = IOP_HOUR,
      .help = "The time that calls take is averaged over this long, and an open incident is sent "
              "this often." },
    { IOP_OPTION(incidents, history, DURATION), .fallback = "20m", .min = IOP_SECOND,
      .max = IOP_DAY,
      .help = "How far back an alert can still claim calls for its incident. Keep it above the "
              "rules' duration and calm." },
    { 0 },
};

static struct incidents_fs *fs_of(struct incidents *self, const struct iop_name *fs) {
    return iop_fs_sides_get(&self->file_systems, fs, IOP_CLIENT, sizeof(struct incidents_fs));
}

__attribute__((noinline)) static void add_calls(struct incidents *self,
                                                const struct iop_processor_host *host,
                                                const struct iop_attribution *attribution) {
    const struct iop_sample *sample = attribution->sample;
    if (!iop_is_shared_fs(sample->fs->text))
        return;
    struct incidents_fs *fs = fs_of(self, sample->fs);
    fs->is_timed[sample->side] = true;
    fs->grain = IOP_MAX(fs->grain, sample->interval);
    fs->timed_until = IOP_MAX(fs->timed_until, sample->t1);
    for (size_t i = 0; i < attribution->share_count; i++) {
        const struct iop_share *share = &attribution->shares[i];
        struct iop_call_history *history = iop_sparse_get(&fs->by_slot, share->slot);
        if (!history && !attribution->flows.nonzero)
            continue;
        if (!history) {
            history = *IOP_PUSH(fs->histories) = iop_alloc(sizeof *history);
            history->slot = share->slot;
            iop_sparse_add(&fs->by_slot, share->slot, history);
        }
        iop_call_history_add(history, attribution, share, self->interval,
                             iop_run_at(host->runs, share->slot)->nodes.count > 1);
    }
}

/* The other side's samples may come later, and show that it was no outage. */
__attribute__((noinline)) static void note_outage(struct incidents_fs *fs,
                                                  const struct iop_sample *sample) {
    if (sample->t0 - fs->heard_until > SHORTEST_OUTAGE && fs->heard_until > 0)
        *IOP_PUSH(fs->outages) = (struct outage){ fs->heard_until, sample->t0 };
    IOP_EACH (outage, fs->outages)
        if (sample->t0 < outage->to && sample->t0 - outage->from <= SHORTEST_OUTAGE)
            outage->from = IOP_MIN(IOP_MAX(outage->from, sample->t1), outage->to);
}

static void take_attribution(void *instance, const struct iop_processor_host *host,
                             const struct iop_attribution *attribution) {
    const struct iop_sample *sample = attribution->sample;
    /* An alert has only the text of its file system's name, and can precede the first watermark. */
    struct incidents_fs *fs = fs_of(instance, sample->fs);
    if (attribution->provisional || attribution->overlong)
        return;
    if (sample->t0 - fs->heard_until > SHORTEST_OUTAGE || fs->outages.count > 0)
        note_outage(fs, sample);
    fs->heard_until = IOP_MAX(fs->heard_until, sample->t1);
    if (sample->counters.present & IOP_TIME_COUNTERS)
        add_calls(instance, host, attribution);
}

/* Trouble can begin in the sample before the first that shows it, and last into the one after. A
 * missed reading can carry it into one more, which is not called calm either. */
static struct iop_incident_bins bins_of(const struct incidents *self, const struct incidents_fs *fs,
                                        struct iop_span_group group, iop_time after) {
    return (struct iop_incident_bins){ after + fs->grain, IOP_MAX(group.start, after + 1),
                                       group.end == IOP_FOREVER
                                           ? IOP_FOREVER
                                           : group.end + fs->grain + self->interval - 1,
                                       self->interval, group.spans == fs->spans.item };
}

static iop_time latest_of(const struct incidents_fs *fs) {
    return IOP_MAX(fs->clock[IOP_CLIENT], fs->clock[IOP_SERVER]);
}

static iop_time time_without_data(const struct incidents_fs *fs, iop_time start, iop_time end) {
    iop_time sum =
        end - fs->heard_until > SHORTEST_OUTAGE ? end - IOP_MAX(fs->heard_until, start) : 0;
    IOP_EACH (outage, fs->outages)
        sum += IOP_MAX(0, IOP_MIN(outage->to, end) - IOP_MAX(outage->from, start));
    return sum;
}

/* All that it points to is in `zone`, or in the table of runs. */
static struct iop_incident work_out(const struct incidents_fs *fs,
                                    const struct iop_processor_host *host,
                                    struct iop_span_group group, struct iop_incident_bins bins,
                                    msgpack_zone *zone) {
    struct iop_delay_basis *basis = iop_zone_alloc(zone, sizeof *basis);
    struct iop_incident incident;
    iop_record_clear(IOP_INCIDENT, &incident);
    incident.fs = fs->key.fs->text;
    incident.final = group.end != IOP_FOREVER;
    incident.replayed = host->is_replay;
    incident.start = group.start;
    incident.end = incident.final ? group.end : IOP_MAX(latest_of(fs), group.start + 1);
    *basis = (struct iop_delay_basis){ bins, incident.start, incident.end,
                                       .lacks_beginning = group.start <= fs->lacks_beginning,
                                       .without_data =
                                           time_without_data(fs, incident.start, incident.end) };
    memcpy(basis->norms, fs->norms, sizeof basis->norms);
    iop_span_group_describe(group, fs->grain + bins.length, &incident, zone);
    iop_reckon_cost(&incident, &fs->histories, host->runs, basis, fs->is_timed, zone);
    return incident;
}

static void send_incident(struct incidents_fs *fs, const struct iop_processor_host *host,
                          struct iop_span_group group, struct iop_incident_bins bins) {
    msgpack_zone *zone = iop_zone_create();
    struct iop_incident incident = work_out(fs, host, group, bins, zone);
    incident.revision = iop_next_revision(host, &fs->revision);
    iop_emit(&host->out, IOP_INCIDENT, &incident);
    msgpack_zone_free(zone);
}

/* Unless `all`, only those whose figures can still change. */
static void send_open(const struct incidents *self, struct incidents_fs *fs,
                      const struct iop_processor_host *host, bool all) {
    iop_time after = fs->last_bin;
    for (size_t first = 0; first < fs->spans.count;) {
        struct iop_span_group group = iop_span_group_at(&fs->spans, first);
        struct iop_incident_bins bins = bins_of(self, fs, group, after);
        if (all || bins.last >= fs->sent)
            send_incident(fs, host, group, bins);
        after = bins.last;
        first += group.count;
    }
    fs->is_changed = false;
}

static void settle(struct incidents_fs *fs, iop_time until, const struct iop_incident_bins *bins) {
    IOP_EACH (history, fs->histories)
        iop_call_history_settle(*history, until, bins, fs->norms);
}

static void close_earliest(struct incidents_fs *fs, const struct iop_processor_host *host,
                           struct iop_span_group group, struct iop_incident_bins bins) {
    settle(fs, bins.last, &bins);
    send_incident(fs, host, group, bins);
    IOP_EACH (history, fs->histories)
        iop_call_history_end_incident(*history);
    iop_alert_spans_drop(&fs->spans, group.count);
    fs->last_end = group.end;
    fs->last_bin = bins.last;
}

/* Closes the incidents whose bins all end by `until`, and returns the bins of the next one. */
static struct iop_incident_bins close_until(const struct incidents *self, struct incidents_fs *fs,
                                            const struct iop_processor_host *host, iop_time until) {
    while (fs->spans.count > 0) {
        struct iop_span_group group = iop_span_group_at(&fs->spans, 0);
        struct iop_incident_bins bins = bins_of(self, fs, group, fs->last_bin);
        if (bins.last > until)
            return bins;
        close_earliest(fs, host, group, bins);
    }
    return (struct iop_incident_bins){ fs->last_bin + fs->grain, IOP_FOREVER, IOP_FOREVER,
                                       self->interval, true };
}

/* One job's habit can keep an alert firing for weeks. Its incident would swallow all others, and
 * keep every run that ever ran beside it. */
static void review_long_incident(struct incidents_fs *fs, const struct iop_processor_host *host,
                                 struct iop_incident_bins bins) {
    struct iop_span_group group = iop_span_group_at(&fs->spans, 0);
    msgpack_zone *zone = iop_zone_create();
    struct iop_incident incident = work_out(fs, host, group, bins, zone);
    if (incident.affected.items && incident.affected.count == 0 &&
        iop_span_group_is_chronic(group, fs->settled - CHRONIC_AFTER)) {
        iop_alert_spans_cut(&fs->spans, fs->settled);
        fs->is_changed = true;
    } else if (fs->settled - group.start >= LONGEST_INCIDENT && fs->heard_until > fs->settled &&
               time_without_data(fs, fs->settled - 1, fs->settled) == 0) {
        iop_alert_spans_split(&fs->spans, fs->settled);
        fs->is_changed = true;
    }
    IOP_EACH (history, fs->histories)
        if (!(*history)->is_delayed && iop_call_history_is_complete(*history))
            iop_call_history_end_incident(*history);
    msgpack_zone_free(zone);
}

/* A run stays in the table for a day after its end, but no later incident can delay it. */
static void drop_spent(struct incidents_fs *fs, const struct iop_run_table *runs,
                       iop_time calm_until) {
    size_t kept = 0;
    IOP_EACH (item, fs->histories) {
        struct iop_call_history *history = *item;
        bool is_over =
            history->forgotten || iop_run_has_ended(iop_run_at(runs, history->slot), calm_until);
        if (!is_over || !iop_call_history_is_empty(history)) {
            fs->histories.item[kept++] = history;
            continue;
        }
        if (!history->forgotten)
            iop_sparse_remove(&fs->by_slot, history->slot);
        iop_call_history_destroy(history);
    }
    fs->histories.count = kept;
}

static void drop_outages(struct incidents_fs *fs, iop_time before) {
    size_t kept = 0;
    IOP_EACH (outage, fs->outages)
        if (outage->to >= before)
            fs->outages.item[kept++] = *outage;
    fs->outages.count = kept;
}

static void advance(const struct incidents *self, struct incidents_fs *fs,
                    const struct iop_processor_host *host, iop_time until) {
    struct iop_incident_bins bins = close_until(self, fs, host, until);
    for (enum iop_side side = IOP_CLIENT; side <= IOP_SERVER; side++)
        if (fs->is_timed[side])
            iop_call_norm_fade(&fs->norms[side],
                               exp2((double)(fs->settled - until) / NORM_HALF_LIFE));
    settle(fs, until, &bins);
    fs->settled = until;
    if (bins.last == IOP_FOREVER && bins.first <= until - CHRONIC_AFTER)
        review_long_incident(fs, host, bins);
    drop_spent(fs, host->runs, IOP_MIN(until, bins.first - fs->grain - self->interval));
    drop_outages(fs, IOP_MIN(until, bins.first));
}

static void release_fs(void *item) {
    struct incidents_fs *fs = item;
    iop_alert_spans_free(&fs->spans);
    IOP_EACH (history, fs->histories)
        iop_call_history_destroy(*history);
    free(fs->histories.item);
    free(fs->outages.item);
    iop_sparse_free(&fs->by_slot);
}

static void take_watermark(struct incidents *self, const struct iop_processor_host *host,
                           const struct iop_watermark *watermark) {
    struct incidents_fs *fs = fs_of(self, watermark->fs);
    fs->clock[watermark->side] = IOP_MAX(fs->clock[watermark->side], watermark->settled);
    iop_time latest = latest_of(fs), clock = IOP_MIN(fs->clock[IOP_CLIENT], fs->clock[IOP_SERVER]);
    clock = clock < latest - LONGEST_LAG ? latest : clock;
    iop_time until = iop_round_down(clock - self->history, IOP_BINS_PER_PERIOD * self->interval);
    if (until > fs->settled)
        advance(self, fs, host, until);
    iop_time mark = iop_round_down(clock, self->interval);
    if (fs->spans.count > 0 && watermark->paced &&
        (fs->is_changed || mark > fs->sent || watermark->deserted)) {
        send_open(self, fs, host, fs->is_changed);
        fs->sent = mark;
    }
    if (!watermark->forgotten || fs->clock[!watermark->side] > watermark->time - LONGEST_LAG)
        return;
    close_until(self, fs, host, IOP_FOREVER - 1);
    if (fs->spans.count == 0)
        iop_fs_sides_remove(&self->file_systems, fs, release_fs);
}

/* Hours without data add nothing to the sums, and must not pass for a part of an incident. If the
 * sums end in an outage, it is 0, and the alert's own end stands. */
static iop_time end_of_sums(const struct incidents_fs *fs) {
    iop_time end = IOP_MIN(fs->settled, fs->timed_until);
    IOP_EACH (outage, fs->outages)
        if (outage->from < end && end <= outage->to)
            return 0;
    return end;
}

static void take_alert(struct incidents *self, const struct iop_processor_host *host,
                       const struct iop_alert *alert) {
    if (!alert->fs || !iop_is_incident_rule(alert->rule) || !iop_is_shared_fs(alert->fs))
        return;
    IOP_EACH (item, self->file_systems) {
        struct incidents_fs *fs = *item;
        if (strcmp(fs->key.fs->text, alert->fs) != 0)
            continue;
        bool is_first = fs->spans.count == 0 || alert->since < fs->spans.item[0].since;
        if (is_first && strcmp(alert->state, "firing") == 0 && alert->since <= fs->settled)
            fs->lacks_beginning = fs->settled;
        /* The sums cannot be divided any more, so an incident covers all that they hold. */
        iop_alert_spans_take(&fs->spans, alert, host->runs, fs->last_end, end_of_sums(fs));
        fs->is_changed = true;
    }
}

static void forget_run(struct incidents *self, const struct iop_run_change *change) {
    IOP_EACH (item, self->file_systems) {
        struct incidents_fs *fs = *item;
        struct iop_call_history *history = iop_sparse_get(&fs->by_slot, change->slot);
        if (!history)
            continue;
        const struct iop_run_facts *run = &change->run->facts;
        history->forgotten = iop_alloc(sizeof *history->forgotten);
        *history->forgotten = (struct iop_run_facts){
            iop_strdup(run->cluster),      iop_strdup(run->job),
            .user = iop_strdup(run->user), .account = iop_strdup(run->account),
            .start = run->start,           .end = run->end,
            .nodes = run->nodes,           .gpus = run->gpus
        };
        iop_sparse_remove(&fs->by_slot, change->slot);
    }
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct incidents *self = instance;
    if (record->type == IOP_WATERMARK) {
        take_watermark(self, host, record->watermark);
    } else if (record->type == IOP_ALERT) {
        take_alert(self, host, record->alert);
    } else if (record->type == IOP_RUN_CHANGE) {
        if (record->run_change->forgotten)
            forget_run(self, record->run_change);
    } else {
        IOP_EACH (fs, self->file_systems) {
            close_until(self, *fs, host, host->is_cut_off ? 0 : IOP_FOREVER - 1);
            send_open(self, *fs, host, true);
        }
    }
}

static void persist_fs(void *item, struct iop_state *state) {
    struct incidents_fs *fs = item;
    iop_time *times[] = { &fs->grain,      &fs->clock[IOP_CLIENT], &fs->clock[IOP_SERVER],
                          &fs->settled,    &fs->last_end,          &fs->last_bin,
                          &fs->sent,       &fs->lacks_beginning,   &fs->timed_until,
                          &fs->heard_until };
    for (size_t i = 0; i < IOP_COUNT_OF(times); i++)
        iop_state_i64(state, times[i]);
    IOP_STATE_LENGTH(state, fs->outages);
    IOP_EACH (outage, fs->outages) {
        iop_state_i64(state, &outage->from);
        iop_state_i64(state, &outage->to);
    }
    iop_state_u64(state, &fs->revision);
    iop_state_bool(state, &fs->is_changed);
    for (enum iop_side side = IOP_CLIENT; side <= IOP_SERVER; side++) {
        iop_state_bool(state, &fs->is_timed[side]);
        if (fs->is_timed[side])
            iop_call_norm_persist(&fs->norms[side], state);
    }
    iop_alert_spans_persist(&fs->spans, state);
    IOP_STATE_LENGTH(state, fs->histories);
    IOP_EACH (place, fs->histories) {
        struct iop_call_history *history = *place = *place ? *place : iop_alloc(sizeof *history);
        iop_call_history_persist(history, state);
        if (state->loading && !history->forgotten &&
            iop_state_require(state, !iop_sparse_get(&fs->by_slot, history->slot)))
            iop_sparse_add(&fs->by_slot, history->slot, history);
    }
}

static void persist(void *instance, struct iop_state *state) {
    iop_fs_sides_persist(&((struct incidents *)instance)->file_systems, state,
                         sizeof(struct incidents_fs), persist_fs);
}

static void release(void *instance) {
    iop_fs_sides_free(&((struct incidents *)instance)->file_systems, release_fs);
}

const struct iop_processor iop_processor_incidents = {
    .plugin = { .name = "incidents",
                .summary = "Groups alerts into incidents, and finds who lost how much time.",
                .options = options,
                .size = sizeof(struct incidents),
                .release = release },
    .takes = IOP_BIT(IOP_ATTRIBUTION) | IOP_BIT(IOP_WATERMARK) | IOP_BIT(IOP_RUN_CHANGE) |
             IOP_BIT(IOP_ALERT) | IOP_BIT(IOP_END),
    .gives = IOP_BIT(IOP_INCIDENT),
    .process = process,
    .on_second_thread = true,
    .take_attribution = take_attribution,
    .persist = persist,
    .state_version = 1,
};
