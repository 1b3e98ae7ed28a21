/* `iopulse topics` makes the Kafka topics with the right settings, or shows for each partition how
 * far the processors and sinks lag behind. */
#include "runtime/kafka/topics.h"
#include "runtime/base/calendar.h"
#include "runtime/consume/status.h"
#include "runtime/processing/consumer_group.h"
#include "tools/cli/command.h"

static const struct iop_flag flags[] = {
    { "partitions", "kafka", "partitions", NULL },
    { "replicas", "kafka", "replicas", NULL },
    { "retention", "kafka", "retention", NULL },
    { 0 },
};

/* The broker that is asked may not have heard of a new topic yet. */
static uint64_t count_copies(struct iop_kafka *kafka, enum iop_topic topic) {
    iop_time deadline = iop_steady_clock() + kafka->settings.timeout;
    for (; iop_steady_clock() < deadline; iop_sleep(IOP_SECOND / 50)) {
        const rd_kafka_metadata_t *metadata = iop_ask_about_topic(kafka, topic);
        if (!metadata)
            break;
        int copies = iop_copies_of(metadata->topics);
        rd_kafka_metadata_destroy(metadata);
        if (copies > 0)
            return (uint64_t)copies;
    }
    return IOP_NO_COUNT;
}

static int create(const struct iop_invocation *call, struct iop_kafka *kafka,
                  struct iop_error *err) {
    static const char *const titles[] = { "TOPIC", ">PARTITIONS", "STATE", ">COPIES", NULL };
    struct iop_topics topics;
    if (iop_topics_ensure(kafka, &topics, err) != 0)
        return -1;
    struct iop_row_writer *rows = iop_row_writer_create(call->general.format, titles, NULL);
    for (size_t i = 0; i < IOP_TOPICS; i++)
        iop_row_writer_add(
            rows, "topic",
            (struct iop_value[]){ iop_text_value(kafka->topic[i]),
                                  iop_count_value((uint64_t)topics.partitions[i]),
                                  iop_text_value(topics.created[i] ? "made" : "was there"),
                                  iop_count_value(count_copies(kafka, (enum iop_topic)i)) });
    iop_row_writer_destroy(rows);
    if (iop_config_get(call->config, "kafka", "partitions") &&
        (uint64_t)topics.partitions[IOP_TOPIC_INPUT] != kafka->settings.partitions)
        iop_log("%s keeps its %d partitions, because a change would cut the profiles of running "
                "jobs in two; docs/guides/upgrade.md says how to add partitions",
                kafka->topic[IOP_TOPIC_INPUT], topics.partitions[IOP_TOPIC_INPUT]);
    return 0;
}

static void add_row(void *rows, const struct iop_partition_status *status) {
    iop_row_writer_add(
        rows, "partition",
        (struct iop_value[]){
            iop_text_value(status->topic), iop_count_value((uint64_t)status->partition),
            iop_count_value((uint64_t)status->first), iop_count_value((uint64_t)status->end),
            iop_count_value(status->lag), iop_text_value(status->file_systems),
            iop_count_value(status->sink_lag), iop_text_value(status->sinks) });
}

static int show_status(const struct iop_invocation *call, struct iop_kafka *kafka,
                       struct iop_error *err) {
    static const char *const titles[] = { "TOPIC",        ">PARTITION", ">FIRST", ">END", ">LAG",
                                          "FILE SYSTEMS", ">SINK LAG",  "SINKS",  NULL };
    struct iop_row_writer *rows = iop_row_writer_create(call->general.format, titles, NULL);
    int rc = iop_topics_status(kafka, call->config, add_row, rows, err);
    iop_row_writer_destroy(rows);
    return rc;
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    static const struct iop_property properties[] = { { "fetch.wait.max.ms", "1" }, { 0 } };
    bool creating = strcmp(call->arguments[0], "create") == 0;
    if (!creating && strcmp(call->arguments[0], "status") != 0)
        return iop_misuse(err, "expected \"create\" or \"status\", got \"%s\"", call->arguments[0]);
    if (iop_kafka_check_config(call->config, err) != 0)
        return IOP_EXIT_USAGE;
    struct iop_kafka *kafka = iop_kafka_open(call->config,
                                             &(struct iop_kafka_role){ .type = RD_KAFKA_CONSUMER,
                                                                       .group = IOP_PROCESSOR_GROUP,
                                                                       .properties = properties },
                                             err);
    int rc = !kafka ? -1 : creating ? create(call, kafka, err) : show_status(call, kafka, err);
    iop_kafka_close(kafka);
    return rc;
}

const struct iop_command iop_command_topics = {
    .name = "topics",
    .arguments = "create|status",
    .summary = "Creates the Kafka topics, or shows how far behind their readers are.",
    .example = "iopulse topics create --brokers kafka1:9092 --partitions 8",
    .least = 1,
    .most = 1,
    .flags = flags,
    .run = run,
};
