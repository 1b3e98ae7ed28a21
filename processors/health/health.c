/* Tells when the monitoring itself is impaired. It comes last, to count the others' alerts too. */
#include "processors/health/alert_groups.h"
#include "processors/health/archive_gaps.h"
#include "processors/health/summary.h"
#include "runtime/base/calendar.h"

/* A review looks at every reporter, so it comes twice in an interval, within these bounds. */
#define SHORTEST_STEP (IOP_SECOND / 10)
#define LONGEST_STEP (10 * IOP_SECOND)

static const char total_silence[] = "total_silence";

struct health {
    iop_time interval;
    struct iop_statuses statuses;
    struct iop_groups groups;
    struct iop_summary summary;
    struct iop_host_notice latest; /* the latest progress, here or in another partition */
    iop_time waited;               /* for how long someone has been heard since the last review */
    iop_time quiet, noticed;       /* for how long nobody has been heard, and up to when */
    iop_time judged, ends;         /* of a replay: up to when, and its latest time */
    const struct iop_output *out;  /* only during a call */
};

static const struct iop_option options[] = {
    { IOP_OPTION(health, interval, DURATION), .fallback = "15s", .min = 100000, .max = IOP_DAY,
      .help = "How often a health record is sent while input comes." },
    { 0 },
};

/* Takes `most` of the gap, which may have been an outage that silenced everyone. */
static void hear_someone(struct health *self, const struct iop_processor_host *host,
                         struct iop_host_notice heard, iop_time most) {
    if (heard.heard < self->latest.heard)
        return;
    self->waited += self->latest.heard ? IOP_MIN(heard.heard - self->latest.heard, most) : 0;
    self->latest = heard;
    if (self->quiet > 0) {
        struct iop_incident *incident =
            iop_incident_get(&self->groups.incidents, total_silence, NULL);
        if (incident)
            iop_incident_end(incident, host, host->arrival, "Over");
    }
    self->quiet = 0;
    if (self->waited >= IOP_MAX(SHORTEST_STEP, IOP_MIN(heard.interval / 2, LONGEST_STEP))) {
        iop_statuses_wait(&self->statuses, host, heard.heard, self->waited);
        iop_groups_review(&self->groups, &self->statuses, host, host->arrival, self->waited);
        self->waited = 0;
    }
}

/* It takes three notices, so that agents have time to find a broker that was away. */
static void hear_nobody(struct health *self, const struct iop_processor_host *host) {
    const struct iop_rule *rule = iop_rule_on(&self->statuses.feeds, host, IOP_TOTAL_SILENCE);
    iop_time limit = iop_limit_of(rule, self->latest.interval);
    iop_time span = host->arrival - IOP_MAX(self->noticed, self->latest.heard);
    self->quiet += IOP_MIN(IOP_MAX(span, 0), limit / 3 + 1);
    self->noticed = host->arrival;
    if (host->partition != 0 || !rule->enabled || self->latest.has_left || !self->latest.heard ||
        self->quiet <= limit)
        return;
    struct iop_incident *incident =
        iop_incident_get(&self->groups.incidents, total_silence, rule->name);
    if (incident->is_firing)
        return;
    struct iop_alert alert = iop_alert_of(rule, host->arrival);
    alert.since = self->latest.heard;
    alert.value = iop_seconds(host->arrival - alert.since);
    alert.threshold = iop_seconds(limit);
    alert.unit = "s";
    char *summary =
        iop_format("Nothing has come from any agent for %s", iop_duration_label(alert.value).text);
    alert.summary = summary;
    if (!alert.advice)
        alert.advice = "Check that the agents run and can reach the brokers; until then no other "
                       "rule can fire.";
    iop_incident_fire(&self->groups.incidents, incident, host, &alert);
    free(summary);
}

static void take_notice(struct health *self, const struct iop_processor_host *host,
                        const struct iop_host_notice *notice) {
    if (notice->kind == IOP_NOTICE_REJECT) {
        self->summary.rejects++;
        return;
    }
    self->summary.is_urgent = true;
    if (notice->heard > self->latest.heard && notice->heard <= host->arrival + IOP_MINUTE)
        hear_someone(self, host, *notice, IOP_FOREVER);
    else
        hear_nobody(self, host);
}

static void take_progress(struct health *self, const struct iop_processor_host *host,
                          const struct iop_progress *progress) {
    iop_statuses_hear(&self->statuses, host, progress);
    hear_someone(self, host,
                 (struct iop_host_notice){ .heard = IOP_MAX(host->arrival, self->latest.heard),
                                           .interval = progress->interval,
                                           .has_left = progress->state == IOP_REPORTER_LEAVING },
                 progress->interval);
}

static void take_live(struct health *self, const struct iop_processor_host *host,
                      const struct iop_record *record) {
    struct iop_statuses *statuses = &self->statuses;
    if (record->type == IOP_ATTRIBUTION) {
        const struct iop_sample *sample = record->attribution->sample;
        struct iop_known_fs_side *fs_side = iop_known_fs_side(statuses, sample->fs, sample->side);
        fs_side->late_samples += sample->t0 < fs_side->watermark && !record->attribution->repeated;
    } else if (record->type == IOP_WATERMARK) {
        const struct iop_watermark *watermark = record->watermark;
        struct iop_known_fs_side *fs_side =
            iop_known_fs_side(statuses, watermark->fs, watermark->side);
        fs_side->watermark = watermark->time;
        statuses->feeds.watermark = IOP_MAX(statuses->feeds.watermark, watermark->time);
        if (watermark->forgotten)
            iop_statuses_forget(statuses, fs_side);
    } else if (record->type == IOP_ALERT) {
        iop_summary_count(&self->summary, record->alert);
    } else if (record->type != IOP_END) {
        if (record->type == IOP_NOTICE)
            take_notice(self, host, record->notice);
        else
            take_progress(self, host, record->progress);
        if (self->summary.is_urgent || llabs(host->arrival - self->summary.sent) >= self->interval)
            iop_summary_send(&self->summary, statuses, host);
    }
}

/* Minute by minute, but in longer strides across years without a sample. */
static void judge_archive(struct health *self, const struct iop_processor_host *host,
                          iop_time until, bool is_edge) {
    while (until - self->judged >= IOP_MINUTE) {
        iop_time step = IOP_MINUTE + iop_round_down((until - self->judged) / 256, IOP_MINUTE);
        self->judged += step;
        if (self->judged <= self->statuses.gapless_until && !iop_groups_any(&self->groups))
            continue;
        iop_gaps_step(&self->statuses, (struct iop_gap){ self->judged - step, self->judged },
                      is_edge);
        iop_groups_review(&self->groups, &self->statuses, host, self->judged, step);
    }
}

static void take_replayed(struct health *self, const struct iop_processor_host *host,
                          const struct iop_record *record) {
    if (record->type == IOP_ATTRIBUTION) {
        const struct iop_sample *sample = record->attribution->sample;
        if (self->ends == 0)
            self->judged = iop_round_down(sample->t0, IOP_MINUTE);
        self->ends = IOP_MAX(self->ends, sample->t1);
        iop_gaps_note(&self->statuses, sample);
        judge_archive(self, host, sample->t0 - IOP_HINDSIGHT, false);
    } else if (record->type == IOP_END) {
        judge_archive(self, host, self->ends - IOP_HINDSIGHT, false);
        judge_archive(self, host, self->ends, true);
        iop_groups_end(&self->groups, host, self->ends, "The archive ends");
    }
}

static void give(void *context, const struct iop_record *record) {
    struct health *self = context;
    if (record->type == IOP_ALERT)
        iop_summary_count(&self->summary, record->alert);
    self->out->take(self->out->context, record);
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct health *self = instance;
    if (host->is_replay) {
        take_replayed(self, host, record);
        return;
    }
    struct iop_processor_host counting = *host;
    counting.out = (struct iop_output){ give, self };
    self->out = &host->out;
    take_live(self, &counting, record);
}

static void persist(void *instance, struct iop_state *state) {
    struct health *self = instance;
    iop_time *times[] = { &self->latest.heard, &self->latest.interval, &self->waited, &self->quiet,
                          &self->noticed,      &self->judged,          &self->ends };
    for (size_t i = 0; i < IOP_COUNT_OF(times); i++)
        iop_state_i64(state, times[i]);
    iop_state_bool(state, &self->latest.has_left);
    iop_groups_persist(&self->groups, state);
    iop_statuses_persist(&self->statuses, state, self->groups.all.count);
    iop_summary_persist(&self->summary, state);
    if (state->version >= 2)
        iop_state_i64(state, &self->statuses.feeds.watermark);
}

static void release(void *instance) {
    struct health *self = instance;
    iop_statuses_free(&self->statuses);
    iop_groups_free(&self->groups);
    iop_summary_free(&self->summary);
}

const struct iop_processor iop_processor_health = {
    .plugin = { .abi = IOP_PLUGIN_ABI,
                .name = "health",
                .summary = "Tells of silent nodes, sources that are down, and wrong clocks.",
                .options = options,
                .size = sizeof(struct health),
                .release = release },
    .takes = IOP_BIT(IOP_ATTRIBUTION) | IOP_BIT(IOP_PROGRESS) | IOP_BIT(IOP_WATERMARK) |
             IOP_BIT(IOP_NOTICE) | IOP_BIT(IOP_ALERT) | IOP_BIT(IOP_END),
    .gives = IOP_BIT(IOP_ALERT) | IOP_BIT(IOP_HEALTH),
    .process = process,
    .persist = persist,
    .state_version = 2,
    .rules = iop_health_rules,
};
