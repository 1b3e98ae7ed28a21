#include "processors/trends/slow_rules.h"

#include "processors/trends/causes.h"
#include "runtime/base/calendar.h"
#include "runtime/trends/statistics.h"

enum { SLOW_PERIOD, SLOW_PROBE };
enum { FEWEST_FOR_BASELINE = 5 };

const struct iop_rule_kind *const iop_slowness_rules[] = {
    [SLOW_PERIOD] =
        IOP_RULE_KIND("slow_period", "threshold=0.7 count=5 calm=2d share=0.5",
                      "Probes have been slow for a while: the median of the last `count` is below "
                      "`threshold` times the usual rate. If more than `share` of the series are "
                      "slow, one alert stands for the whole file system."),
    [SLOW_PROBE] =
        IOP_RULE_KIND("slow_probe", "severity=info threshold=0.4",
                      "A single probe was slower than `threshold` times the usual rate."),
    NULL,
};

static const char period_advice[] =
    "Check what changed at that time: software, failed hardware, fullness, or a new workload. "
    "`iopulse trends` shows the history.";
static const char probe_advice[] =
    "One slow run is common. Look into it if the same cause or job comes up again.";
static const char accepted[] = "Taken as the new baseline";

/* One probe's turn. */
struct rule_turn {
    struct iop_slowness of;
    struct iop_rule rule[2];
    size_t count; /* of the probes in a median */
    iop_time now;
};

/* `series` is NULL for the whole file system. Unless `creates`, the result may be NULL too. */
static struct iop_episode *episode_of(const struct iop_slowness *slowness, size_t kind,
                                      const struct iop_probe_series *series, bool creates) {
    const char *rule = iop_slowness_rules[kind]->name;
    char *key = iop_format("%s\n%s\n%s\n%s", rule, slowness->history->fs,
                           series ? series->motif : "", series ? series->op : "");
    struct iop_episode *episode = iop_episode_get(slowness->episodes, key, creates ? rule : NULL);
    free(key);
    return episode;
}

static bool is_firing(const struct rule_turn *turn, const struct iop_probe_series *series) {
    const struct iop_episode *episode = episode_of(&turn->of, SLOW_PERIOD, series, false);
    return episode && episode->is_firing;
}

static void resolve(const struct iop_slowness *slowness, size_t kind,
                    const struct iop_probe_series *series, iop_time time, const char *reason) {
    struct iop_episode *episode = episode_of(slowness, kind, series, false);
    if (episode)
        iop_episode_end(episode, slowness->host, time, reason);
}

/* Of the `count` probes before the latest `skipped`, or of as many as there are. */
static double median_rate(const struct iop_probe_series *series, size_t skipped, size_t count) {
    size_t end = series->probes.count - IOP_MIN(skipped, series->probes.count);
    count = IOP_MIN(count, end);
    double *rates = iop_alloc((count + 1) * sizeof *rates);
    for (size_t i = 0; i < count; i++)
        rates[i] = series->probes.item[end - 1 - i].rate;
    double median = iop_median(rates, count);
    free(rates);
    return median;
}

/* The probes that are being judged have no part in it. While too few others are left, as after a
 * slow period or a pause, the old one stands. */
static void renew_baseline(const struct rule_turn *turn, struct iop_probe_series *series) {
    const struct iop_trend_settings *settings = turn->of.settings;
    size_t first = series->probes.count;
    while (first > 0 && series->probes.item[first - 1].time >= series->slump.fresh &&
           (turn->now - series->probes.item[first - 1].time <= settings->long_width ||
            series->probes.count - first < turn->count + FEWEST_FOR_BASELINE))
        first--;
    size_t count = series->probes.count - first;
    iop_time began = IOP_MAX(series->probes.item[0].time, series->slump.fresh);
    if (count >= turn->count + FEWEST_FOR_BASELINE && turn->now - began >= settings->warmup)
        series->slump.baseline = median_rate(series, turn->count, count - turn->count);
}

/* A third of the way back from the threshold to the baseline. */
static double clearing_level(const struct rule_turn *turn) {
    return (2 * turn->rule[SLOW_PERIOD].threshold + 1) / 3;
}

/* Takes the summary's beginning, and the suspects. */
static void fire(const struct rule_turn *turn, size_t kind, const struct iop_probe_series *series,
                 struct iop_alert *alert, struct iop_suspects *suspects) {
    struct iop_buffer summary = { 0 };
    iop_buffer_puts(&summary, alert->summary);
    free((char *)alert->summary);
    iop_suspects_name(suspects, &summary, alert);
    alert->summary = iop_buffer_text(&summary);
    alert->fs = turn->of.history->fs;
    alert->motif = series ? series->motif : NULL;
    alert->operation = series ? series->op : NULL;
    alert->threshold = turn->rule[kind].threshold;
    alert->unit = "of usual";
    if (!alert->advice)
        alert->advice = kind == SLOW_PERIOD ? period_advice : probe_advice;
    if (turn->rule[kind].enabled)
        iop_episode_fire(turn->of.episodes, episode_of(&turn->of, kind, series, true),
                         turn->of.host, alert);
    iop_buffer_free(&summary);
    iop_suspects_free(suspects);
}

/* Within a slow period, a probe must be slow even for that. */
static void judge_probe(const struct rule_turn *turn, const struct iop_probe_series *series) {
    double rate = iop_latest_probe(series)->rate;
    double usual = fmin(series->slump.baseline, median_rate(series, 1, turn->count));
    struct iop_slow_probes slow = { series, 1, turn->rule[SLOW_PROBE].threshold * usual };
    if (rate >= slow.limit)
        return;
    struct iop_suspects suspects = { .history = turn->of.history };
    struct iop_alert alert = iop_alert_of(&turn->rule[SLOW_PROBE], turn->now);
    iop_suspects_add(&suspects, slow, turn->of.settings->long_width);
    alert.value = rate / usual;
    alert.summary = iop_format(
        "The %s %s probe of %s ran at %s, %s of its usual %s.", series->motif, series->op,
        turn->of.history->fs, iop_probe_rate_label(series->op, rate).text,
        iop_percent_label(alert.value).text, iop_probe_rate_label(series->op, usual).text);
    fire(turn, SLOW_PROBE, series, &alert, &suspects);
}

static struct iop_slow_probes slow_probes_of(const struct rule_turn *turn,
                                             const struct iop_probe_series *series) {
    return (struct iop_slow_probes){ series, turn->count,
                                     turn->rule[SLOW_PERIOD].threshold * series->slump.baseline };
}

/* Returns whether it has been calm for long enough. */
static bool has_calmed(const struct rule_turn *turn, struct iop_slump *slump, bool is_calm) {
    slump->calm_since = !is_calm ? 0 : slump->calm_since ? slump->calm_since : turn->now;
    return is_calm && turn->now - slump->calm_since >= turn->rule[SLOW_PERIOD].calm;
}

static void accept_slump(const struct rule_turn *turn, struct iop_probe_series *series) {
    resolve(&turn->of, SLOW_PERIOD, series, turn->now, accepted);
    series->slump = (struct iop_slump){ .baseline = median_rate(series, 0, turn->count),
                                        .fresh = series->slump.since };
}

static void follow_slump(const struct rule_turn *turn, struct iop_probe_series *series) {
    struct iop_slump *slump = &series->slump;
    double level = median_rate(series, 0, turn->count), limit = slow_probes_of(turn, series).limit;
    if (!slump->since && level < limit) {
        for (size_t i = 0; i < IOP_MIN(turn->count, series->probes.count); i++) {
            const struct iop_past_probe *past = iop_latest_probe(series) - i;
            if (past->rate < limit && past->time > slump->fresh)
                slump->since = past->time;
        }
    } else if (slump->since &&
               has_calmed(turn, slump, level > clearing_level(turn) * slump->baseline)) {
        resolve(&turn->of, SLOW_PERIOD, series, turn->now, "Over");
        *slump = (struct iop_slump){ .baseline = slump->baseline, .fresh = slump->calm_since };
    } else if (slump->since && turn->now - slump->since >= turn->of.settings->accept_after) {
        accept_slump(turn, series);
    }
}

static bool is_watched(const struct rule_turn *turn, const struct iop_probe_series *series) {
    return series->slump.baseline > 0 &&
           turn->now - iop_latest_probe(series)->time <= turn->of.settings->short_width;
}

/* A shorter median, since the others' probes of the day may still be to come. */
static double early_level(const struct rule_turn *turn, const struct iop_probe_series *series) {
    return median_rate(series, 0, (turn->count + 1) / 2) / series->slump.baseline;
}

static bool sags(const struct rule_turn *turn, const struct iop_probe_series *series,
                 double limit) {
    return is_watched(turn, series) &&
           early_level(turn, series) < (series->slump.since ? clearing_level(turn) : limit);
}

static bool most_sag(const struct rule_turn *turn, double limit) {
    double watched = 0, sagging = 0;
    IOP_EACH (series, turn->of.history->series) {
        watched += is_watched(turn, series);
        sagging += sags(turn, series, limit);
    }
    return sagging > 1 && sagging > turn->rule[SLOW_PERIOD].share * watched;
}

static void fire_for_series(const struct rule_turn *turn, const struct iop_probe_series *series) {
    struct iop_suspects suspects = { .history = turn->of.history };
    struct iop_alert alert = iop_alert_of(&turn->rule[SLOW_PERIOD], turn->now);
    double rate = median_rate(series, 0, turn->count);
    iop_suspects_add(&suspects, slow_probes_of(turn, series), turn->of.settings->long_width);
    alert.since = series->slump.since;
    alert.value = rate / series->slump.baseline;
    alert.summary = iop_format(
        "The %s %s probes of %s have been slow since %s: %s, %s of their "
        "usual %s.",
        series->motif, series->op, turn->of.history->fs, iop_date_label(alert.since).text,
        iop_probe_rate_label(series->op, rate).text, iop_percent_label(alert.value).text,
        iop_probe_rate_label(series->op, series->slump.baseline).text);
    fire(turn, SLOW_PERIOD, series, &alert, &suspects);
}

static void fire_for_all(const struct rule_turn *turn, iop_time since) {
    struct iop_probe_history *history = turn->of.history;
    struct iop_suspects suspects = { .history = history };
    struct iop_alert alert = iop_alert_of(&turn->rule[SLOW_PERIOD], turn->now);
    IOP_VECTOR(double) levels = { 0 };
    size_t watched = 0;
    IOP_EACH (series, history->series) {
        watched += is_watched(turn, series);
        if (!sags(turn, series, turn->rule[SLOW_PERIOD].threshold))
            continue;
        iop_suspects_add(&suspects, slow_probes_of(turn, series), turn->of.settings->long_width);
        *IOP_PUSH(levels) = early_level(turn, series);
    }
    alert.since = since;
    alert.value = iop_median(levels.item, levels.count);
    alert.share = (double)levels.count / (double)watched;
    alert.summary = iop_format("%s has been slow since %s: %zu of its %zu kinds of probe run at "
                               "about %s of their usual rate.",
                               history->fs, iop_date_label(since).text, levels.count, watched,
                               iop_percent_label(alert.value).text);
    free(levels.item);
    fire(turn, SLOW_PERIOD, NULL, &alert, &suspects);
    history->slump.since = is_firing(turn, NULL) ? since : 0;
}

static void follow_file_system(const struct rule_turn *turn) {
    struct iop_probe_history *history = turn->of.history;
    bool is_over = has_calmed(turn, &history->slump, !most_sag(turn, clearing_level(turn)));
    if (!is_over && turn->now - history->slump.since < turn->of.settings->accept_after)
        return;
    resolve(&turn->of, SLOW_PERIOD, NULL, turn->now, is_over ? "Over" : accepted);
    history->slump = (struct iop_slump){ .fresh = turn->now };
    IOP_EACH (series, history->series)
        if (!is_over && series->slump.since && !is_firing(turn, series))
            accept_slump(turn, series);
}

void iop_slowness_judge(const struct iop_slowness *slowness, struct iop_probe_series *series) {
    struct iop_probe_history *history = slowness->history;
    struct rule_turn turn = { *slowness, .now = iop_latest_probe(series)->time };
    for (size_t i = 0; i < IOP_COUNT_OF(turn.rule); i++)
        turn.rule[i] = iop_rule_read(slowness->host->config, iop_slowness_rules[i], history->fs);
    turn.count = (size_t)fmax(1, fmin(turn.rule[SLOW_PERIOD].count, IOP_RECENT_PROBES));
    resolve(slowness, SLOW_PROBE, series, turn.now, "Probed again");
    if (!series->slump.since)
        renew_baseline(&turn, series);
    if (!(series->slump.baseline > 0))
        return;
    judge_probe(&turn, series);
    follow_slump(&turn, series);
    if (history->slump.since)
        follow_file_system(&turn);
    /* While the file system's alert fires, it stands for all series that turn slow. */
    if (!series->slump.since || series->slump.calm_since || history->slump.since ||
        is_firing(&turn, series))
        return;
    if (most_sag(&turn, turn.rule[SLOW_PERIOD].threshold))
        fire_for_all(&turn, IOP_MAX(series->slump.since, history->slump.fresh));
    else
        fire_for_series(&turn, series);
}

void iop_slowness_give_up(const struct iop_slowness *slowness, iop_time now) {
    static const char reason[] = "No longer probed";
    bool is_probed = false;
    IOP_EACH (series, slowness->history->series) {
        if (now - iop_latest_probe(series)->time <= slowness->settings->long_width) {
            is_probed = true;
            continue;
        }
        resolve(slowness, SLOW_PROBE, series, now, reason);
        resolve(slowness, SLOW_PERIOD, series, now, reason);
        if (series->slump.since)
            series->slump = (struct iop_slump){ .baseline = series->slump.baseline,
                                                .fresh = iop_latest_probe(series)->time };
    }
    if (is_probed)
        return;
    resolve(slowness, SLOW_PERIOD, NULL, now, reason);
    slowness->history->slump = (struct iop_slump){ 0 };
}
