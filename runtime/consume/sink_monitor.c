#include "runtime/consume/sink_monitor.h"

#include "runtime/alerts/host_alerts.h"
#include "runtime/base/calendar.h"
#include "runtime/base/units.h"
#include "runtime/consume/alert_topic.h"
#include "runtime/consume/result_topic.h"
#include "runtime/consume/sink_group.h"
#include "runtime/kafka/topic_reader.h"

#include <inttypes.h>
#include <stdatomic.h>

/* Connects only when there is an alert, which is rare. Starts out with only its `config`. */
struct publisher {
    const struct iop_config *config;
    struct iop_sender sender;
    struct iop_error failure;
};

struct watched {
    const struct iop_sink_instance *sink_instance;
    struct iop_kafka *group;
    uint32_t place; /* the sink instance's, when the group was opened */
    iop_time age;   /* of its oldest unread message, at the last check */
};

struct iop_sink_monitor {
    const struct iop_sink_instances *sink_instances;
    iop_time interval;
    pthread_t thread;
    atomic_bool is_stopping;
    IOP_VECTOR(struct watched) sinks;
    struct iop_topic_reader history;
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
        iop_result_log_append(&publisher->sender, 0, (struct iop_ordinal){ 0 }, record, &scratch);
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

static int follow_history(struct iop_sink_monitor *watch, struct iop_error *err) {
    struct iop_topic_reader *history = &watch->history;
    int rc = history->kafka
                 ? 0
                 : iop_topic_reader_open(history, watch->alerts.config, IOP_TOPIC_ALERTS, 0, err);
    msgpack_zone *zone = iop_zone_create();
    for (iop_time heard = iop_steady_clock(); rc == 0 && !watch->is_stopping;) {
        rc = iop_topic_reader_next(history, err);
        const rd_kafka_message_t *message = history->message;
        struct iop_alert alert;
        if (rc != 0 || (!message && history->behind == 0))
            break;
        heard = message ? iop_steady_clock() : heard;
        if (iop_steady_clock() - heard > history->kafka->settings.timeout)
            rc = iop_kafka_unreachable(history->kafka, err);
        if (message && iop_is_host_alert(message->key, message->key_len) &&
            !iop_alert_decode(message->payload, message->len, zone, &alert))
            iop_host_alerts_recall(&watch->alerts, &alert);
        msgpack_zone_clear(zone);
    }
    msgpack_zone_free(zone);
    if (history->kafka)
        rd_kafka_poll(history->kafka->handle, 0);
    return rc;
}

/* The age of the oldest message that the sink lacks. One under `negligible` may be given as 0. */
static int measure_age(struct iop_kafka *group, enum iop_topic topic, iop_time negligible,
                       iop_time *age, struct iop_error *err) {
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
        entry->offset = IOP_MAX(entry->offset, first);
        rd_kafka_message_t *message = NULL;
        if (rc == 0 && entry->offset < end)
            rc = iop_kafka_fetch_one(group, topic, entry->partition, entry->offset, &message, err);
        if (message) {
            oldest = IOP_MIN(oldest, iop_arrival_of(message));
            rd_kafka_message_destroy(message);
        }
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

static void fire_lag(struct iop_sink_monitor *watch, const struct watched *sink,
                     const struct iop_rule *rule, iop_time limit, iop_time retention) {
    struct iop_alert alert = iop_alert_of(rule, iop_wall_clock());
    struct iop_buffer summary = { 0 };
    iop_buffer_printf(&summary, "The %s sink on %s is %s behind in %s",
                      sink->sink_instance->sink->plugin.name, iop_host_name().text,
                      iop_duration_label(iop_seconds(sink->age)).text,
                      sink->group->topic[iop_topic_of_sink(sink->sink_instance->sink)]);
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
    iop_host_alerts_fire(&watch->alerts, rule, iop_sink_instance_identity(sink->sink_instance).text,
                         alert);
    iop_buffer_free(&summary);
}

/* A sink that is catching up, as a new one does, is left alone however far behind it is. */
static int check_lag(struct iop_sink_monitor *watch, struct watched *sink, struct iop_error *err) {
    static const struct iop_property properties[] = { { "fetch.wait.max.ms", "1" }, { 0 } };
    struct iop_rule rule = iop_host_rule(watch->alerts.config, IOP_SINK_LAG);
    uint32_t place = sink->sink_instance->place;
    if (place == 0 || sink->sink_instance->sink->recent)
        return 0;
    struct iop_sink_identity identity = iop_sink_instance_identity(sink->sink_instance);
    enum iop_topic topic = iop_topic_of_sink(sink->sink_instance->sink);
    iop_time retention = 0, before = sink->age;
    if (!sink->group || sink->place != place) {
        iop_kafka_close(sink->group);
        sink->group = iop_sink_group_open(watch->alerts.config, identity.text, properties, err);
        sink->place = place;
    }
    if (!sink->group || find_retention(sink->group, topic, &retention, err) != 0)
        return -1;
    double seconds = IOP_MIN(rule.threshold, rule.share * iop_seconds(retention));
    iop_time limit = (iop_time)(IOP_MIN(seconds, iop_seconds(IOP_TIME_LIMIT)) * 1e6);
    if (measure_age(sink->group, topic, limit / 2, &sink->age, err) != 0)
        return -1;
    if (!rule.enabled || sink->age <= limit / 2)
        iop_host_alerts_resolve(&watch->alerts, &rule, identity.text);
    else if (sink->age > limit && before > 0 && sink->age > before)
        fire_lag(watch, sink, &rule, limit, retention);
    return 0;
}

/* What fires is read from the topic again, since the last changes may not have reached it. */
static void disconnect(struct iop_sink_monitor *watch) {
    iop_topic_reader_close(&watch->history);
    iop_host_alerts_free(&watch->alerts);
    IOP_EACH (sink, watch->sinks) {
        iop_kafka_close(sink->group);
        sink->group = NULL;
    }
}

/* The processors tell of a broker that is away, so a check that fails is only tried again. */
static void check(struct iop_sink_monitor *watch) {
    struct iop_error ignored;
    int rc = follow_history(watch, &ignored);
    if (rc == 0 && !watch->is_stopping) {
        /* Only once, or two processes on one host would end each other's alerts for ever. */
        iop_host_alerts_sweep(&watch->alerts, watch->has_swept ? NULL : watch->sink_instances);
        watch->has_swept = true;
    }
    IOP_EACH (sink, watch->sinks) {
        if (rc != 0 || watch->is_stopping)
            break;
        iop_host_alerts_check_disk(&watch->alerts, sink->sink_instance);
        rc = check_lag(watch, sink, &ignored);
    }
    if (finish_publishing(&watch->publisher, &ignored) != 0 || rc != 0)
        disconnect(watch);
}

static void *work(void *context) {
    struct iop_sink_monitor *watch = context;
    for (iop_time last = iop_steady_clock(); !watch->is_stopping; iop_sleep(IOP_SINK_PULSE)) {
        if (iop_steady_clock() - last >= watch->interval) {
            check(watch);
            last = iop_steady_clock();
        }
    }
    disconnect(watch);
    return NULL;
}

struct iop_sink_monitor *iop_sink_monitor_start(const struct iop_sink_instances *sink_instances,
                                                const struct iop_config *config,
                                                iop_time interval) {
    struct iop_sink_monitor *watch = iop_alloc(sizeof *watch);
    watch->sink_instances = sink_instances;
    watch->interval = interval;
    watch->publisher.config = config;
    watch->alerts = (struct iop_host_alerts){ config, .out = { publish, &watch->publisher } };
    IOP_EACH (sink_instance, *sink_instances)
        IOP_PUSH(watch->sinks)->sink_instance = sink_instance;
    if (pthread_create(&watch->thread, NULL, work, watch) != 0)
        iop_out_of_memory();
    return watch;
}

void iop_sink_monitor_stop(struct iop_sink_monitor *watch) {
    if (!watch)
        return;
    watch->is_stopping = true;
    pthread_join(watch->thread, NULL);
    free(watch->sinks.item);
    free(watch);
}
