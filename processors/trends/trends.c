/* Keeps each file system's probes, raises alerts about slow ones as they come, and at the end of a
 * replay studies their history with runtime/trends. */
#include "processors/trends/slow_rules.h"
#include "runtime/base/calendar.h"
#include "runtime/trends/analysis.h"

/* Live, of each series: a year of hourly probes. */
enum { MOST_PROBES = 9000 };

struct trends {
    struct iop_trend_settings settings;
    struct iop_probe_histories histories;
    struct iop_episodes episodes;
    iop_time now; /* the latest time in the input */
};

static struct iop_slowness slowness_of(struct trends *self, const struct iop_processor_host *host,
                                       struct iop_probe_history *history) {
    return (struct iop_slowness){ host, &self->settings, &self->episodes, history };
}

/* A replay is studied at its end, when its peaks are known, and so it forgets nothing. */
static void tidy(struct trends *self, const struct iop_processor_host *host) {
    iop_time memory = IOP_MAX(self->settings.history, 3 * self->settings.long_width);
    IOP_EACH (history, self->histories) {
        struct iop_slowness slowness = slowness_of(self, host, history);
        iop_slowness_give_up(&slowness, self->now);
        if (!host->is_replay)
            iop_analyse_settled_probes(history, &self->settings, &host->out);
    }
    if (!host->is_replay)
        iop_probe_histories_trim(&self->histories, self->now - memory, MOST_PROBES);
    iop_episodes_sweep(&self->episodes, self->now);
}

/* With the usual settings, it tidies once a day. */
static void reach(struct trends *self, const struct iop_processor_host *host, iop_time time) {
    iop_time step = IOP_MAX(self->settings.short_width / 14, IOP_SECOND);
    bool is_due = time / step > self->now / step;
    self->now = IOP_MAX(self->now, time);
    if (is_due)
        tidy(self, host);
}

static void take_probe(struct trends *self, const struct iop_processor_host *host,
                       const struct iop_observed_probe *observed) {
    /* A clock that is far ahead must not make all that follows look late, or the past too old. */
    if (!host->is_replay && observed->probe.start > host->arrival + IOP_DAY)
        return;
    struct iop_probe_history *history = iop_probe_history_of(&self->histories, observed->probe.fs);
    struct iop_probe_series *series = iop_probe_history_add(history, observed, &self->settings);
    struct iop_slowness slowness = slowness_of(self, host, history);
    if (series)
        iop_slowness_judge(&slowness, series);
    reach(self, host, observed->probe.start);
}

static void finish(struct trends *self, const struct iop_processor_host *host) {
    IOP_EACH (history, self->histories) {
        if (host->is_replay)
            iop_analyse_probes(history, &self->settings, &host->out);
        else
            iop_analyse_settled_probes(history, &self->settings, &host->out);
    }
    IOP_EACH (episode, self->episodes.all)
        if (host->is_replay)
            iop_episode_end(*episode, host, self->now, "The archive ends");
}

static void process(void *instance, const struct iop_processor_host *host,
                    const struct iop_record *record) {
    struct trends *self = instance;
    if (record->type == IOP_OBSERVATION)
        take_probe(self, host, record->observation);
    else if (record->type == IOP_END)
        finish(self, host);
    else if (!host->is_replay) /* time goes on when the probes stop */
        reach(self, host, IOP_MIN(record->watermark->time, host->arrival));
}

static void persist(void *instance, struct iop_state *state) {
    struct trends *self = instance;
    iop_state_i64(state, &self->now);
    iop_probe_histories_persist(&self->histories, state);
    iop_episodes_persist(&self->episodes, state);
}

static void release(void *instance) {
    struct trends *self = instance;
    iop_probe_histories_free(&self->histories);
    iop_episodes_free(&self->episodes);
}

const struct iop_processor iop_processor_trends = {
    .plugin = { .name = "trends",
                .summary =
                    "Says from probes whether a file system gets slower, since when and why.",
                .options = iop_trend_options,
                .size = sizeof(struct trends),
                .release = release },
    .takes = IOP_BIT(IOP_OBSERVATION) | IOP_BIT(IOP_WATERMARK) | IOP_BIT(IOP_END),
    .gives = IOP_TREND_TYPES | IOP_BIT(IOP_ALERT),
    .process = process,
    .persist = persist,
    .state_version = 1,
    .rules = iop_slowness_rules,
};
