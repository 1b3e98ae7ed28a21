#include "runtime/consume/sink_monitor.h"

#include "runtime/alerts/host_alerts.h"
#include "runtime/base/calendar.h"
#include "runtime/base/units.h"
#include "runtime/consume/result_topic.h"
#include "runtime/consume/sink_group.h"
#include "runtime/kafka/topic_reader.h"
#include "runtime/system/thread.h"

#include <inttypes.h>
#include <stdatomic.h>

/* Connects only when there is an alert, which is rare. Starts out with only its `config`. */
struct publisher {
    const struct iop_config *config;
    struct iop_sender sender;
    struct iop_error failure;
};

struct watched {
    const struct iop_sink_instance *instance;
    struct iop_kafka *group;
    uint32_t place; /* the sink instance's, when the group was opened */
    iop_time age;   /* of its oldest unread message, at the last check */
};

struct iop_sink_monitor {
    const struct iop_sink_instances *instances;
    iop_time interval;
    pthread_t thread;
    atomic_bool is_stopping;
    IOP_VECTOR(struct watched) sinks;
    struct iop_topic_reader *history; /* follows the alerts */
    struct iop_topic_reader *sampler; /* fetches the oldest message that a sink lacks */
    bool has_swept;
    struct iop_host_alerts alerts;
    struct publisher publisher;
};

static void publish(void *context, const struct iop_record *record) {
    struct publisher *publisher = context;
    struct iop_buffer scratch = { 0 };
    if (!publisher->sender.kafka && !*publisher->failure.text)
        iop_sender_open(&publisher->sender, publisher->config, NULL, &publisher->failure);
    if (!*publisher->failure.text)
        iop_result_topic_append(&publisher->sender, 0, (struct iop_ordinal){ 0 }, record, &scratch);
    iop_buffer_free(&scratch);
}

static int finish_publishing(struct publisher *publisher, struct iop_error *err) {
    struct iop_sender *sender = &publisher->sender;
    int rc = *publisher->failure.text ? iop_fail(err, "%s", publisher->failure.text)
             : sender->kafka ? iop_sender_flush(sender, sender->kafka->settings.timeout, err)
                             : 0;
    iop_sender_close(sender);
    *publisher->failure.text = '\0';
    return rc;
}

int iop_report_lost_messages(const struct iop_config *config, const char *subject, iop_time since,
                             const char *summary, struct iop_error *err) {
    struct publisher publisher = { .config = config };
    struct iop_host_alerts alerts = { config, .out = { publish, &publisher } };
    struct iop_rule rule = iop_host_rule(config, IOP_MESSAGES_LOST);
    struct iop_alert alert = iop_alert_of(&rule, iop_wall_clock());
    char *loss = iop_format("%s %" PRId64, subject, since);
    alert.since = since;
    alert.summary = summary;
    if (!alert.advice)
        alert.advice = "Results after this alert's beginning may be incomplete. Replay the archive "
                       "if it has that time, and check the topics with \"iopulse doctor\".";
    iop_host_alerts_fire(&alerts, &rule, loss, alert);
    iop_host_alerts_free(&alerts);
    free(loss);
    return finish_publishing(&publisher, err);
}

static int follow_history(struct iop_sink_monitor *monitor, struct iop_error *err) {
    if (!monitor->history) {
        monitor->history = iop_topic_reader_create(monitor->alerts.config, IOP_FOLLOWS, err);
        if (!monitor->history ||
            iop_topic_reader_add_topic(monitor->history, IOP_TOPIC_ALERTS, 0, 0, err) != 0)
            return -1;
    }
    msgpack_zone *zone = iop_zone_create();
    int rc = 1;
    while (!monitor->is_stopping &&
           (rc > 0 || (rc == 0 && iop_topic_reader_is_behind(monitor->history)))) {
        struct iop_fetched fetched;
        struct iop_alert alert;
        rc = iop_topic_reader_next(monitor->history, &fetched, err);
        const rd_kafka_message_t *message = fetched.message;
        if (message && iop_is_host_alert(message->key, message->key_len) &&
            !iop_alert_decode(message->payload, message->len, zone, &alert))
            iop_host_alerts_recall(&monitor->alerts, &alert);
        msgpack_zone_clear(zone);
    }
    msgpack_zone_free(zone);
    return rc < 0 ? -1 : 0;
}

static void note_arrival(void *context, const rd_kafka_message_t *message) {
    iop_time *oldest = context;
    *oldest = IOP_MIN(*oldest, iop_arrival_of(message));
}

/* The age of the oldest message that the sink lacks. One under `negligible` may be given as 0. */
static int measure_age(struct iop_sink_monitor *monitor, struct iop_kafka *group,
                       enum iop_topic topic, iop_time negligible, iop_time *age,
                       struct iop_error *err) {
    rd_kafka_topic_partition_list_t *list = iop_sink_group_offsets(group, topic, err);
    if (!list)
        return -1;
    iop_time now = iop_wall_clock(), oldest = now;
    int rc = 0;
    for (int i = 0; i < list->cnt && rc == 0; i++) {
        rd_kafka_topic_partition_t *entry = &list->elems[i];
        int64_t first = 0, end = 0;
        if (now - iop_sink_note_of(entry).latest < negligible)
            continue;
        rc = iop_kafka_extent(group, topic, entry->partition, &first, &end, err);
        first = IOP_MAX(entry->offset, first);
        if (rc != 0 || first >= end)
            continue;
        if (!monitor->sampler)
            monitor->sampler =
                iop_topic_reader_create(monitor->alerts.config, IOP_READS_RANGES, err);
        struct iop_offset_range one = { topic, entry->partition, first, first + 1 };
        rc = monitor->sampler
                 ? iop_topic_reader_read(monitor->sampler, one, 0, note_arrival, &oldest, err)
                 : -1;
    }
    *age = now - oldest;
    rd_kafka_topic_partition_list_destroy(list);
    return rc;
}

/* IOP_FOREVER if it is unlimited. A login that may not see it gets what new topics are given. */
static int find_retention(struct iop_kafka *kafka, enum iop_topic topic, iop_time *retention,
                          struct iop_error *err) {
    struct iop_topic_settings settings = iop_ask_for_settings(kafka, topic);
    const char *text = iop_topic_setting(&settings, "retention.ms");
    int64_t milliseconds = text ? strtoll(text, NULL, 10) : 0;
    *retention = !text ? topic == IOP_TOPIC_ALERTS ? kafka->settings.alert_retention
                                                   : kafka->settings.retention
                 : milliseconds < 0 || milliseconds > IOP_FOREVER / 1000 ? IOP_FOREVER
                                                                         : milliseconds * 1000;
    rd_kafka_event_destroy(settings.answer);
    return settings.code && !iop_is_refusal(settings.code) ? iop_kafka_unreachable(kafka, err) : 0;
}

static void fire_lag(struct iop_sink_monitor *monitor, const struct watched *sink,
                     const struct iop_rule *rule, iop_time limit, iop_time retention) {
    struct iop_alert alert = iop_alert_of(rule, iop_wall_clock());
    struct iop_buffer summary = { 0 };
    iop_buffer_printf(&summary, "The %s sink on %s is %s behind in %s",
                      sink->instance->sink->plugin.name, iop_host_name().text,
                      iop_duration_label(iop_seconds(sink->age)).text,
                      sink->group->topic[iop_topic_of_sink(sink->instance->sink)]);
    if (retention != IOP_FOREVER)
        iop_buffer_printf(&summary, ", which keeps messages for %s",
                          iop_duration_label(iop_seconds(retention)).text);
    alert.summary = iop_buffer_text(&summary);
    alert.since = alert.time - sink->age;
    alert.value = iop_seconds(sink->age);
    alert.threshold = iop_seconds(limit);
    alert.unit = "s";
    if (!alert.advice)
        alert.advice =
            "The log of \"iopulse run\" on that host says why. If the repair takes long, "
            "raise the topic's retention.ms.";
    iop_host_alerts_fire(&monitor->alerts, rule, iop_sink_instance_identity(sink->instance).text,
                         alert);
    iop_buffer_free(&summary);
}

/* A sink that is catching up, as a new one does, is left alone however far behind it is. */
static int check_lag(struct iop_sink_monitor *monitor, struct watched *sink,
                     struct iop_error *err) {
    struct iop_rule rule = iop_host_rule(monitor->alerts.config, IOP_SINK_LAG);
    uint32_t place = sink->instance->place;
    if (place == 0 || sink->instance->sink->position == IOP_POSITION_RECENT)
        return 0;
    struct iop_sink_identity identity = iop_sink_instance_identity(sink->instance);
    enum iop_topic topic = iop_topic_of_sink(sink->instance->sink);
    iop_time retention = 0, before = sink->age;
    if (!sink->group || sink->place != place) {
        iop_kafka_close(sink->group);
        sink->group = iop_sink_group_open(monitor->alerts.config, identity.text, err);
        sink->place = place;
    }
    if (!sink->group || find_retention(sink->group, topic, &retention, err) != 0)
        return -1;
    double seconds = IOP_MIN(rule.threshold, rule.share * iop_seconds(retention));
    iop_time limit = (iop_time)(IOP_MIN(seconds, iop_seconds(IOP_TIME_LIMIT)) * 1e6);
    if (measure_age(monitor, sink->group, topic, limit / 2, &sink->age, err) != 0)
        return -1;
    if (!rule.enabled || sink->age <= limit / 2)
        iop_host_alerts_resolve(&monitor->alerts, &rule, identity.text);
    else if (sink->age > limit && before > 0 && sink->age > before)
        fire_lag(monitor, sink, &rule, limit, retention);
    return 0;
}

/* What fires is read from the topic again, since the last changes may not have reached it. */
static void disconnect(struct iop_sink_monitor *monitor) {
    iop_topic_reader_destroy(monitor->history);
    iop_topic_reader_destroy(monitor->sampler);
    monitor->history = monitor->sampler = NULL;
    iop_host_alerts_free(&monitor->alerts);
    IOP_EACH (sink, monitor->sinks) {
        iop_kafka_close(sink->group);
        sink->group = NULL;
    }
}

/* The processors tell of a broker that is away, so a check that fails is only tried again. */
static void check(struct iop_sink_monitor *monitor) {
    struct iop_error ignored;
    int rc = follow_history(monitor, &ignored);
    if (rc == 0 && !monitor->is_stopping) {
        /* Only once, or two processes on one host would end each other's alerts for ever. But
         * which sink an alert is about is not known until all have been opened. */
        bool are_open = true;
        IOP_EACH (instance, *monitor->instances)
            are_open &= instance->place != 0;
        iop_host_alerts_sweep(&monitor->alerts, monitor->has_swept ? NULL : monitor->instances);
        monitor->has_swept |= are_open;
    }
    IOP_EACH (sink, monitor->sinks) {
        if (rc != 0 || monitor->is_stopping)
            break;
        iop_host_alerts_check_disk(&monitor->alerts, sink->instance);
        rc = check_lag(monitor, sink, &ignored);
    }
    if (finish_publishing(&monitor->publisher, &ignored) != 0 || rc != 0)
        disconnect(monitor);
}

static void *work(void *context) {
    struct iop_sink_monitor *monitor = context;
    for (iop_time last = iop_steady_clock(); !monitor->is_stopping; iop_sleep(IOP_SINK_PULSE)) {
        if (iop_steady_clock() - last >= monitor->interval) {
            check(monitor);
            last = iop_steady_clock();
        }
    }
    disconnect(monitor);
    return NULL;
}

struct iop_sink_monitor *iop_sink_monitor_start(const struct iop_sink_instances *instances,
                                                const struct iop_config *config,
                                                iop_time interval) {
    struct iop_sink_monitor *monitor = iop_alloc(sizeof *monitor);
    monitor->instances = instances;
    monitor->interval = interval;
    monitor->publisher.config = config;
    monitor->alerts = (struct iop_host_alerts){ config, .out = { publish, &monitor->publisher } };
    IOP_EACH (instance, *instances)
        IOP_PUSH(monitor->sinks)->instance = instance;
    monitor->thread = iop_thread_start(work, monitor);
    return monitor;
}

void iop_sink_monitor_stop(struct iop_sink_monitor *monitor) {
    if (!monitor)
        return;
    monitor->is_stopping = true;
    pthread_join(monitor->thread, NULL);
    free(monitor->sinks.item);
    free(monitor);
}
