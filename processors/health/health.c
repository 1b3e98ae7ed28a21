/* Raises alerts when the monitoring itself is impaired, so that missing data is not taken for a
 * quiet file system. It also sends the health record, and comes last in the pipeline to count the
 * other processors' alerts in it. */
#include "processors/health/alert_groups.h"
#include "processors/health/faults.h"
#include "processors/health/reporter_status.h"
#include "runtime/alerts/severity.h"
#include "runtime/base/calendar.h"
#include "runtime/base/units.h"

#include <math.h>

/* The health record: how many nodes are in what state, and how many alerts fire. */

/* Starts out zeroed. */
struct iop_summary {
    IOP_VECTOR(struct iop_alert_count) firing; /* it owns the texts */
    uint64_t rejects;
    iop_time sent;
    bool is_urgent;
};

static void free_count(struct iop_alert_count *count) {
    free((char *)count->rule);
    free((char *)count->severity);
    free((char *)count->fs);
}

/* An alert resolves with the rule, severity and file system that it fired with. */
static void summary_count(struct iop_summary *summary, const struct iop_alert *alert) {
    summary->is_urgent = true;
    IOP_EACH (same, summary->firing) {
        if (iop_compare_text(same->rule, alert->rule) || iop_compare_text(same->fs, alert->fs) ||
            iop_compare_text(same->severity, alert->severity))
            continue;
        if (iop_alert_is_firing(alert)) {
            same->count++;
        } else if (--same->count == 0) {
            free_count(same);
            *same = summary->firing.item[--summary->firing.count];
        }
        return;
    }
    if (iop_alert_is_firing(alert))
        *IOP_PUSH(summary->firing) =
            (struct iop_alert_count){ iop_strdup(alert->rule), iop_strdup(alert->severity),
                                      iop_strdup(alert->fs), 1 };
}

/* The last node that each figure counted, since a node can have several statuses on a file system
 * side. */
struct health_tally {
    struct iop_fs_side_health *health;
    const struct iop_known_node *counted, *counted_for[IOP_REPORTER_RULES];
};

static size_t index_of(const struct iop_fs_side *fs_side) {
    return 2 * (size_t)fs_side->fs->id + fs_side->side;
}

static void count_node(struct health_tally *tallies, const struct iop_processor_host *host,
                       const struct iop_known_node *node) {
    const struct iop_reporter_status *latest = iop_latest_status(node);
    bool is_well = iop_is_plainly_well(node);
    IOP_EACH (status, node->statuses) {
        if (status->gone || !status->fs_side->key.fs)
            continue;
        struct health_tally *tally = &tallies[index_of(&status->fs_side->key)];
        struct iop_fs_side_health *health = tally->health;
        uint64_t *figures[] = { [IOP_NODE_SILENT] = &health->silent,
                                [IOP_SOURCE_DOWN] = &health->down,
                                [IOP_CLOCK_SKEW] = &health->skewed };
        health->interval = fmax(health->interval, iop_seconds(status->interval));
        health->nodes += tally->counted != node;
        tally->counted = node;
        for (enum iop_health_rule kind = 0; kind < IOP_COUNT_OF(figures) && !is_well; kind++) {
            if (iop_fault_of(host, kind, node, latest, status).verdict != IOP_TROUBLE)
                continue;
            *figures[kind] += tally->counted_for[kind] != node;
            tally->counted_for[kind] = node;
        }
    }
}

static void summary_send(struct iop_summary *summary, struct iop_statuses *statuses,
                         const struct iop_processor_host *host, iop_time interval) {
    size_t count = statuses->fs_sides.count;
    struct iop_fs_side_health *fs_sides = iop_alloc(count * sizeof *fs_sides);
    struct health_tally *tallies = iop_alloc(statuses->fs_sides.by_name.count * sizeof *tallies);
    for (size_t i = 0; i < count; i++) {
        const struct iop_known_fs_side *fs_side = statuses->fs_sides.item[i];
        fs_sides[i] =
            (struct iop_fs_side_health){ fs_side->key.fs->text, iop_side_name(fs_side->key.side),
                                         fs_side->watermark ? fs_side->watermark : IOP_NO_TIME, NAN,
                                         .late_samples = fs_side->late_samples };
        tallies[index_of(&fs_side->key)].health = &fs_sides[i];
    }
    IOP_EACH (node, statuses->nodes)
        count_node(tallies, host, *node);
    /* An empty list is not an unknown one. */
    const void *firing = summary->firing.count ? summary->firing.item : (const void *)summary;
    iop_emit(&host->out, IOP_HEALTH,
             &(struct iop_health){ (uint64_t)host->partition,
                                   host->arrival,
                                   iop_next_revision(host, &(uint64_t){ 0 }),
                                   summary->rejects,
                                   { fs_sides, count },
                                   { firing, summary->firing.count },
                                   iop_seconds(interval) });
    summary->sent = host->arrival;
    summary->is_urgent = false;
    free(fs_sides);
    free(tallies);
}

static void summary_persist(struct iop_summary *summary, struct iop_state *state) {
    IOP_STATE_LENGTH(state, summary->firing);
    IOP_EACH (count, summary->firing) {
        iop_state_text(state, &count->rule);
        iop_state_text(state, &count->severity);
        iop_state_text(state, &count->fs);
        iop_state_u64(state, &count->count);
    }
    iop_state_u64(state, &summary->rejects);
    iop_state_i64(state, &summary->sent);
    iop_state_bool(state, &summary->is_urgent);
}

static void summary_free(struct iop_summary *summary) {
    IOP_EACH (count, summary->firing)
        free_count(count);
    free(summary->firing.item);
}

/* An archive has no reporters and no arrivals, so silence is read from the gaps in its samples. */

/* A time is judged only once the archive has gone on for this long, which tells a node that stops
 * from files that end one after another. */
#define IOP_HINDSIGHT IOP_HOUR

static void gaps_note(struct iop_statuses *statuses, const struct iop_attribution *attribution) {
    const struct iop_sample *sample = attribution->sample;
    struct iop_reporter_status *status =
        iop_reporter_status(statuses, sample->node, true, sample->fs, sample->side);
    if (status->last == 0) {
        status->first = status->last = sample->t0;
        statuses->gapless_until = IOP_MIN(statuses->gapless_until, sample->t0);
    }
    /* The longest, because readings at the starts and ends of jobs can look like a short one. */
    status->interval = IOP_MAX(status->interval, sample->interval);
    status->first = IOP_MIN(status->first, sample->t0);
    /* A source that tells only of busy jobs has gaps when all is well. */
    status->tells_idleness = status->tells_idleness || !sample->job || !attribution->flows.nonzero;
    iop_time next_reading = sample->t0 > status->last ? sample->t0 : sample->t1;
    if (next_reading - status->last > 2 * status->interval)
        *IOP_PUSH(status->gaps) = (struct iop_gap){ status->last, next_reading };
    status->last = IOP_MAX(status->last, sample->t1);
}

/* The gap that `time` lies in. It is empty if there is none, and endless after the last reading. */
static struct iop_gap gap_at(struct iop_reporter_status *status, iop_time time) {
    struct iop_gap *gaps = status->gaps.item;
    size_t over = 0;
    while (over < status->gaps.count && gaps[over].to <= time)
        over++;
    if (over > 0) {
        status->gaps.count -= over;
        memmove(gaps, gaps + over, status->gaps.count * sizeof *gaps);
    }
    if (status->gaps.count > 0 && gaps->from < time)
        return *gaps;
    return time > status->last ? (struct iop_gap){ status->last, IOP_FOREVER }
                               : (struct iop_gap){ time, time };
}

/* The zone in which files were rolled over is unknown, but their beginnings show it. */
static bool ends_a_day(const struct iop_reporter_status *status, iop_time time,
                       iop_time beginning) {
    const iop_time midnights[] = { 0, beginning, status->first };
    iop_time slack = IOP_MIN(status->interval + IOP_MINUTE, IOP_HOUR);
    for (size_t i = 0; i < IOP_COUNT_OF(midnights); i++) {
        iop_time passed = time + slack - midnights[i];
        if (passed >= IOP_DAY && passed % IOP_DAY <= slack + IOP_MINUTE)
            return true;
    }
    return false;
}

static bool is_given_up(const struct iop_reporter_status *status) {
    return status->unheard.lasted > IOP_GIVEN_UP_AFTER + 3 * status->interval;
}

/* Up to when there is nothing to say of it. */
static iop_time gapless_until(const struct iop_reporter_status *status, struct iop_gap gap) {
    if (is_given_up(status))
        return gap.to;
    return status->gaps.count > 0 ? status->gaps.item->from : status->last;
}

/* Sets how long each status has been unheard at the end of `step`. `is_edge` says that the archive
 * ends within the hindsight. */
static void gaps_step(struct iop_statuses *statuses, struct iop_gap step, bool is_edge) {
    iop_time beginning = IOP_FOREVER, eldest_peer = IOP_FOREVER;
    statuses->gapless_until = step.to + IOP_HINDSIGHT;
    IOP_EACH (node, statuses->nodes) {
        IOP_EACH (status, (*node)->statuses) {
            beginning = IOP_MIN(beginning, status->first);
            if (status->first <= step.to && gap_at(status, step.to).from == step.to)
                eldest_peer = IOP_MIN(eldest_peer, status->first);
        }
    }
    IOP_EACH (node, statuses->nodes) {
        IOP_EACH (status, (*node)->statuses) {
            struct iop_gap gap = gap_at(status, step.to);
            if (gap.from != status->unheard.since)
                status->unheard = (struct iop_fault_span){ gap.from, 0 };
            if (eldest_peer < gap.from) /* one that began later is another day's file */
                status->unheard.lasted += step.to - IOP_MAX(step.from, gap.from);
            bool has_ended =
                is_edge && gap.to == IOP_FOREVER && !status->member[IOP_NODE_SILENT].group;
            status->gone = !status->tells_idleness || status->first > step.to || has_ended ||
                           is_given_up(status) ||
                           (gap.from < step.to && ends_a_day(status, gap.from, beginning));
            statuses->gapless_until = IOP_MIN(statuses->gapless_until, gapless_until(status, gap));
        }
    }
}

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
        struct iop_episode *episode = iop_episode_get(&self->groups.episodes, total_silence, NULL);
        if (episode)
            iop_episode_end(episode, host, host->arrival, "Over");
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
    struct iop_episode *episode =
        iop_episode_get(&self->groups.episodes, total_silence, rule->name);
    if (episode->is_firing)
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
    iop_episode_fire(&self->groups.episodes, episode, host, &alert);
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
    if (record->type == IOP_WATERMARK) {
        const struct iop_watermark *watermark = record->watermark;
        struct iop_known_fs_side *fs_side =
            iop_known_fs_side(statuses, watermark->fs, watermark->side);
        fs_side->watermark = watermark->time;
        statuses->feeds.watermark = IOP_MAX(statuses->feeds.watermark, watermark->time);
        if (watermark->forgotten)
            iop_statuses_forget(statuses, fs_side);
    } else if (record->type == IOP_ALERT) {
        summary_count(&self->summary, record->alert);
    } else if (record->type != IOP_END) {
        if (record->type == IOP_NOTICE)
            take_notice(self, host, record->notice);
        else
            take_progress(self, host, record->progress);
        if (self->summary.is_urgent || llabs(host->arrival - self->summary.sent) >= self->interval)
            summary_send(&self->summary, statuses, host, self->interval);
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
        gaps_step(&self->statuses, (struct iop_gap){ self->judged - step, self->judged }, is_edge);
        iop_groups_review(&self->groups, &self->statuses, host, self->judged, step);
    }
}

static void take_attribution(void *instance, const struct iop_processor_host *host,
                             const struct iop_attribution *attribution) {
    struct health *self = instance;
    const struct iop_sample *sample = attribution->sample;
    if (!host->is_replay) {
        struct iop_known_fs_side *fs_side =
            iop_known_fs_side(&self->statuses, sample->fs, sample->side);
        fs_side->late_samples += sample->t0 < fs_side->watermark && !attribution->repeated;
        return;
    }
    if (self->ends == 0)
        self->judged = iop_round_down(sample->t0, IOP_MINUTE);
    self->ends = IOP_MAX(self->ends, sample->t1);
    gaps_note(&self->statuses, attribution);
    if (sample->t0 - IOP_HINDSIGHT - self->judged >= IOP_MINUTE)
        judge_archive(self, host, sample->t0 - IOP_HINDSIGHT, false);
}

static void end_archive(struct health *self, const struct iop_processor_host *host) {
    judge_archive(self, host, self->ends - IOP_HINDSIGHT, false);
    judge_archive(self, host, self->ends, true);
    iop_groups_end(&self->groups, host, self->ends, "The archive ends");
}

static void give(void *context, const struct iop_record *record) {
    struct health *self = context;
    if (record->type == IOP_ALERT)
        summary_count(&self->summary, record->alert);
    self->out->take(self->out->context, record);
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct health *self = instance;
    if (host->is_replay) {
        if (record->type == IOP_END)
            end_archive(self, host);
        return;
    }
    struct iop_processor_host counting = *host;
    counting.out = (struct iop_output){ give, self };
    self->out = &host->out;
    take_live(self, &counting, record);
}

static void prefetch(const void *instance, struct iop_upcoming *upcoming) {
    const struct health *self = instance;
    if (upcoming->reporter->id < self->statuses.by_reporter.count)
        iop_prefetch(self->statuses.by_reporter.item[upcoming->reporter->id].status,
                     offsetof(struct iop_reporter_status, member));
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
    summary_persist(&self->summary, state);
    if (state->version >= 2)
        iop_state_i64(state, &self->statuses.feeds.watermark);
}

static void release(void *instance) {
    struct health *self = instance;
    iop_statuses_free(&self->statuses);
    iop_groups_free(&self->groups);
    summary_free(&self->summary);
}

const struct iop_processor iop_processor_health = {
    .plugin = { .name = "health",
                .summary = "Tells of silent nodes, sources that are down, and wrong clocks.",
                .options = options,
                .size = sizeof(struct health),
                .release = release },
    .takes = IOP_BIT(IOP_ATTRIBUTION) | IOP_BIT(IOP_PROGRESS) | IOP_BIT(IOP_WATERMARK) |
             IOP_BIT(IOP_NOTICE) | IOP_BIT(IOP_ALERT) | IOP_BIT(IOP_END),
    .gives = IOP_BIT(IOP_ALERT) | IOP_BIT(IOP_HEALTH),
    .process = process,
    .prefetch = prefetch,
    .take_attribution = take_attribution,
    .persist = persist,
    .state_version = 2,
    .rules = iop_health_rules,
};
