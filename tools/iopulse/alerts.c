/* `iopulse alerts` lists alerts from the database or from their Kafka topic, or follows them as
 * they come. The same filters apply to both sources. */
#include "runtime/alerts/severity.h"
#include "runtime/base/map.h"
#include "runtime/base/memory.h"
#include "runtime/consume/sink_feed.h"
#include "runtime/database/query.h"
#include "runtime/kafka/client.h"
#include "runtime/system/signals.h"
#include "schemas/formats/result_message.h"
#include "tools/cli/command.h"
#include "tools/cli/sinks.h"
#include "tools/query/query_flags.h"

/* Chooses among the alerts of a topic as the database chooses among its own. */
struct alert_history {
    struct iop_query query;
    IOP_VECTOR(struct past_alert) chosen;
    struct iop_map resolved; /* by id */
};

struct past_alert {
    iop_time time;
    bool fires;
    char *id;
    struct iop_buffer encoded;
};

static bool passes(const char *text, const char *wanted) {
    return !wanted || iop_compare_text(text, wanted) == 0;
}

static bool is_before_end(const struct iop_alert *alert, const struct iop_query *query) {
    return query->until == IOP_NO_TIME || alert->time < query->until;
}

static bool names_job(const struct iop_alert *alert, const char *job) {
    const struct iop_party *parties = alert->contributors.items;
    const char *const *candidates = alert->candidates.items;
    bool is_named = passes(alert->job, job);
    for (size_t i = 0; i < alert->contributors.count; i++)
        is_named |= passes(parties[i].job, job);
    for (size_t i = 0; i < alert->candidates.count; i++)
        is_named |= passes(candidates[i], job);
    return is_named;
}

/* By all of the query but `firing` and `limit`. */
static bool alert_matches(const struct iop_alert *alert, const struct iop_query *query) {
    return passes(alert->rule, query->rule) && passes(alert->fs, query->fs) &&
           names_job(alert, query->job) && passes(alert->user, query->user) &&
           passes(alert->name, query->name) && passes(alert->cluster, query->cluster) &&
           iop_severity_rank(alert) >= query->severity && is_before_end(alert, query) &&
           (query->since == IOP_NO_TIME || alert->time >= query->since);
}

static void alert_history_add(struct alert_history *history, const struct iop_alert *alert) {
    bool fires = iop_alert_is_firing(alert);
    if (history->query.firing && !fires) {
        if (is_before_end(alert, &history->query))
            iop_map_put(&history->resolved, alert->id, strlen(alert->id), history);
    } else if (alert_matches(alert, &history->query)) {
        struct past_alert *past = IOP_PUSH(history->chosen);
        *past = (struct past_alert){ alert->time, fires, iop_strdup(alert->id), { 0 } };
        iop_result_encode(&past->encoded, &(struct iop_record){ .type = IOP_ALERT, .alert = alert },
                          true);
    }
}

static int compare_alerts(const void *a, const void *b) {
    const struct past_alert *x = a, *y = b;
    if (x->time != y->time)
        return IOP_COMPARE(x->time, y->time);
    return x->fires != y->fires ? y->fires - x->fires : strcmp(x->id, y->id);
}

static bool is_shown(const struct alert_history *history, const struct past_alert *past) {
    return !iop_map_get(&history->resolved, past->id, strlen(past->id));
}

/* Gives those that were chosen, in order of time, and returns their number. */
static uint64_t alert_history_tell(struct alert_history *history, const struct iop_output *out) {
    uint64_t limit = history->query.limit ? history->query.limit : UINT64_MAX, count = 0;
    size_t first = history->chosen.count;
    msgpack_zone *zone = iop_zone_create();
    IOP_SORT(history->chosen, compare_alerts);
    while (first > 0 && count < limit)
        count += is_shown(history, &history->chosen.item[--first]);
    for (size_t i = first; i < history->chosen.count; i++) {
        const struct past_alert *past = &history->chosen.item[i];
        struct iop_record record;
        if (is_shown(history, past) &&
            !iop_result_decode(past->encoded.data, past->encoded.size, zone, &record))
            out->take(out->context, &record);
        msgpack_zone_clear(zone);
    }
    msgpack_zone_free(zone);
    return count;
}

static void alert_history_free(struct alert_history *history) {
    IOP_EACH (past, history->chosen) {
        free(past->id);
        iop_buffer_free(&past->encoded);
    }
    free(history->chosen.item);
    iop_map_free(&history->resolved);
    *history = (struct alert_history){ .query = history->query };
}

enum { TABLE_ROWS = 25 };

struct alerts_settings {
    bool follow, from_beginning, until_end;
};

static const struct iop_option options[] = {
    { IOP_OPTION(alerts_settings, follow, FLAG),
      .help = "Print alerts as they come to the topic." },
    { IOP_OPTION(alerts_settings, from_beginning, FLAG),
      .help = "Begin with all that the topic holds." },
    { IOP_OPTION(alerts_settings, until_end, FLAG),
      .help = "Stop at the topic's present end, as it does without --follow." },
    { 0 },
};

static const struct iop_flag flags[] = {
    { "follow", "alerts", "follow", NULL },
    { "from-beginning", "alerts", "from_beginning", NULL },
    { "until-end", "alerts", "until_end", NULL },
    { "rule", "query", "rule", "NAME" },
    { "severity", "query", "severity", NULL },
    { "user", "query", "user", "NAME" },
    { "job", "query", "job", "ID" },
    { "cluster", "query", "cluster", "NAME" },
    { "fs", "query", "fs", "NAME" },
    { "detail", "general", "detail", NULL },
    { "firing", "query", "firing", NULL },
    { "since", "query", "since", NULL },
    { "until", "query", "until", NULL },
    { "limit", "query", "limit", NULL },
    { 0 },
};

static bool is_shortened(const struct iop_invocation *call) {
    struct alerts_settings settings = { 0 };
    iop_config_fill(call->config, "alerts", &settings);
    return call->general.format == IOP_FORMAT_TABLE && !settings.from_beginning &&
           !iop_config_get(call->config, "query", "limit");
}

static void explain_count(const struct iop_invocation *call, uint64_t count) {
    if (count == 0)
        iop_log("no alert matches");
    if (count == TABLE_ROWS && is_shortened(call))
        iop_log("the latest %d; --limit 0 shows all", TABLE_ROWS);
}

static int list_stored(const struct iop_invocation *call, const struct iop_output *out,
                       struct iop_error *err) {
    struct iop_database db;
    struct iop_query query;
    uint64_t count = 0;
    int rc = iop_open_stored(call, &db, &query, err);
    query.limit = is_shortened(call) ? TABLE_ROWS : query.limit;
    rc = rc ? rc : iop_database_query(&db, IOP_ALERT, &query, out, &count, err);
    if (rc == 0)
        explain_count(call, count);
    iop_database_close(&db);
    return rc;
}

/* The topic is read as for any sink of alerts. This one hands them on to the printer. */
struct subscriber {
    const struct iop_invocation *call;
    struct iop_sink_instance printer;
    struct alert_history history;
    bool follows, shows_history, is_caught_up;
    struct iop_sink_task task;
};

static int begin_at_end(void *self, struct iop_position *position, struct iop_error *err) {
    (void)self;
    (void)err;
    position->offset = position->latest = IOP_PRESENT_END;
    return 0;
}

static void recall(void *instance, const struct iop_alert *alert) {
    struct subscriber *self = instance;
    if (self->shows_history)
        alert_history_add(&self->history, alert);
}

static int print_alert(void *instance, const struct iop_record *record, struct iop_error *err) {
    struct subscriber *self = instance;
    (void)err;
    if (!self->is_caught_up)
        alert_history_add(&self->history, record->alert);
    else if (self->follows && alert_matches(record->alert, &self->history.query))
        iop_sink_instance_write(&self->printer, record);
    return 0;
}

static int commit(void *instance, const struct iop_position *positions, size_t count,
                  struct iop_error *err) {
    struct subscriber *self = instance;
    struct iop_output printer = iop_sink_instance_input(&self->printer);
    uint64_t told = self->is_caught_up ? 0 : alert_history_tell(&self->history, &printer);
    int rc = iop_sink_instance_commit(&self->printer, positions, count, err);
    if (!self->is_caught_up) {
        alert_history_free(&self->history);
        if (self->shows_history)
            explain_count(self->call, told);
        if (self->follows) {
            iop_signals_watch(false);
            iop_log("waiting for new alerts");
        }
    }
    self->is_caught_up = true;
    if (!self->follows || iop_stop_requested())
        self->task.order = IOP_SINK_STOP;
    return rc;
}

static int subscribe(const struct iop_invocation *call, const struct alerts_settings *settings,
                     struct iop_error *err) {
    static const struct iop_sink sink = { .plugin.name = "alerts",
                                          .input = IOP_SINK_ALERTS,
                                          .position = IOP_POSITION_OWN,
                                          .keeps_time = true,
                                          .write = print_alert,
                                          .commit = commit,
                                          .resume = begin_at_end,
                                          .recall = recall };
    struct subscriber self = { .call = call,
                               .printer = iop_printing_sink_instance(call, IOP_BIT(IOP_ALERT)),
                               .follows = settings->follow && !settings->until_end };
    struct iop_sink_instance sink_instance = { .sink = &sink,
                                               .config = call->config,
                                               .is_stdout = true,
                                               .self = &self,
                                               .needs.types = IOP_BIT(IOP_ALERT) };
    struct iop_query *query = &self.history.query;
    if (iop_kafka_check_config(call->config, err) != 0)
        return IOP_EXIT_USAGE;
    iop_config_fill(call->config, "query", query);
    self.shows_history = !self.follows || settings->from_beginning || query->firing ||
                         query->since != IOP_NO_TIME || query->limit > 0;
    query->limit = is_shortened(call) ? TABLE_ROWS : query->limit;
    self.task.instance = &sink_instance;
    int rc = iop_sink_instance_open(&self.printer, err);
    rc = rc ? rc : iop_feed_sink_from_kafka(NULL, &self.task, err);
    alert_history_free(&self.history);
    iop_sink_instance_close(&self.printer);
    return rc;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    const struct iop_config *config = call->config;
    struct alerts_settings settings = { 0 };
    iop_config_fill(config, "alerts", &settings);
    bool has_db = iop_config_get(config, "database", "path") != NULL;
    bool has_brokers = iop_config_get(config, "kafka", "brokers") != NULL;
    if (!has_db && !has_brokers)
        return iop_misuse(err, "name the database with --db, or Kafka's brokers with --brokers");
    if (settings.follow && !has_brokers)
        return iop_misuse(err, "--follow reads the alerts topic, so it needs --brokers");
    bool prefers_topic = settings.from_beginning || settings.until_end ||
                         iop_config_is_on_command_line(config, "kafka", "brokers");
    if (settings.follow || !has_db ||
        (has_brokers && prefers_topic &&
         !iop_config_is_on_command_line(config, "database", "path")))
        return subscribe(call, &settings, err);
    return iop_print_records(call, IOP_BIT(IOP_ALERT), list_stored, err);
}

const struct iop_command iop_command_alerts = {
    .name = "alerts",
    .arguments = "",
    .summary = "Lists alerts from the database or from their topic, or follows them as they come.",
    .example = "iopulse alerts --brokers kafka1:9092 --follow --firing --severity warning",
    .flags = flags,
    .options = options,
    .run = run,
};
