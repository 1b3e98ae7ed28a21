#include "tools/verify/kafka_roundtrip.h"

#include "runtime/agent/state_folder.h"
#include "runtime/base/calendar.h"
#include "runtime/consume/result_topic.h"
#include "runtime/consume/status.h"
#include "runtime/kafka/clock_error.h"
#include "runtime/kafka/topic_reader.h"
#include "runtime/processing/partition.h"
#include "runtime/publish/replay_publisher.h"
#include "runtime/system/signals.h"

struct iop_roundtrip {
    const struct iop_invocation *call;
    struct iop_observed_counts *counts;
    struct iop_agent_settings agent;
    struct iop_hook_socket_address address;
    struct iop_replay_publisher *publisher; /* NULL if the agent does that */
    bool has_processors;
    struct iop_topic_reader *reader; /* of the results if it has, and else of the input */
    struct iop_error failure;
};

static int follow_topic(struct iop_roundtrip *roundtrip, enum iop_topic topic,
                        struct iop_error *err) {
    iop_topic_reader_destroy(roundtrip->reader);
    roundtrip->reader = iop_topic_reader_create(roundtrip->call->config, IOP_FOLLOWS, err);
    return roundtrip->reader
               ? iop_topic_reader_add_topic(roundtrip->reader, topic, IOP_FOREVER, 0, err)
               : -1;
}

static int open_reader(struct iop_roundtrip *roundtrip, struct iop_error *err) {
    int count = 0;
    int rc = follow_topic(roundtrip, IOP_TOPIC_RESULTS, err);
    if (iop_topic_reader_was_refused(roundtrip->reader))
        return iop_fail(err, "this login may not read the results; use that of \"iopulse run\", or "
                             "settings without brokers");
    rc = rc ? rc : iop_count_processors(iop_topic_reader_kafka(roundtrip->reader), &count, err);
    roundtrip->has_processors = count > 0;
    if (rc != 0 || roundtrip->has_processors)
        return rc;
    iop_log("no \"iopulse run\" is seen, so the job's input is read back and processed here");
    return follow_topic(roundtrip, IOP_TOPIC_INPUT, err);
}

struct iop_roundtrip *iop_roundtrip_open(const struct iop_invocation *call,
                                         struct iop_observed_counts *counts,
                                         struct iop_error *err) {
    struct iop_roundtrip *roundtrip = iop_alloc(sizeof *roundtrip);
    struct iop_error absence;
    roundtrip->call = call;
    roundtrip->counts = counts;
    int rc = iop_agent_settings_read(call->config, &roundtrip->agent, err);
    if (rc == 0)
        roundtrip->address = iop_agent_find(call->config, &roundtrip->agent, false);
    if (rc == 0 && iop_hook_socket_ping(roundtrip->address, &absence) != 0) {
        roundtrip->publisher =
            iop_replay_publisher_create(call->config, counts->job, &roundtrip->failure, err);
        rc = roundtrip->publisher ? 0 : -1;
    }
    if (rc != 0 || open_reader(roundtrip, err) != 0) {
        iop_roundtrip_close(roundtrip);
        return NULL;
    }
    if (roundtrip->publisher)
        iop_log("%s; so the samples are published from here, as a replay", absence.text);
    return roundtrip;
}

void iop_roundtrip_close(struct iop_roundtrip *roundtrip) {
    if (!roundtrip)
        return;
    iop_replay_publisher_destroy(roundtrip->publisher);
    iop_topic_reader_destroy(roundtrip->reader);
    free(roundtrip);
}

/* As the hooks do. */
static void tell_agent(struct iop_roundtrip *roundtrip, struct iop_job job) {
    job.start = job.start == IOP_NO_TIME ? IOP_NO_TIME : IOP_RIGHT_NOW;
    job.end = job.end == IOP_NO_TIME ? IOP_NO_TIME : IOP_RIGHT_NOW;
    job.nodes = (struct iop_list){ 0 };
    iop_hook_socket_send(roundtrip->address, (struct iop_hook_event){ .job = &job },
                         roundtrip->agent.deadline, &roundtrip->failure);
}

/* A job event is sent with the progress that follows it, and must come before its samples. */
static void publish(struct iop_roundtrip *roundtrip, const struct iop_record *record) {
    struct iop_output out = iop_replay_publisher_input(roundtrip->publisher);
    if (record->type == IOP_PROGRESS && record->progress->fs)
        iop_replay_publisher_expect(roundtrip->publisher, record->progress->fs->text);
    out.take(out.context, record);
    if (record->type == IOP_JOB)
        iop_emit(&out, IOP_PROGRESS,
                 &(struct iop_progress){ .time = IOP_MAX(record->job->start, record->job->end) });
}

void iop_roundtrip_take(struct iop_roundtrip *roundtrip, const struct iop_record *record) {
    if (roundtrip->publisher)
        publish(roundtrip, record);
    else if (record->type == IOP_JOB)
        tell_agent(roundtrip, *record->job);
}

/* Only that of the job's file system is followed. */
struct roundtrip_partition {
    int32_t number;
    struct iop_result_decoder *decoder;
    struct iop_partition *processors;
};

static void take_message(struct iop_roundtrip *roundtrip, struct roundtrip_partition *partition,
                         const rd_kafka_message_t *message) {
    const struct iop_record *record = NULL;
    if (!roundtrip->has_processors)
        iop_partition_take(partition->processors,
                           &(struct iop_logged){ .data = message->payload,
                                                 .size = message->len,
                                                 .offset = message->offset,
                                                 .arrival = iop_arrival_of(message),
                                                 .clock_error = iop_clock_error_of(message) });
    else
        record = iop_result_decoder_take(partition->decoder, IOP_TOPIC_RESULTS, message, NULL);
    if (record)
        iop_observed_counts_take(roundtrip->counts, record);
}

static int follow(struct iop_roundtrip *roundtrip, struct roundtrip_partition *partition,
                  const char *fs, iop_time timeout, struct iop_error *err) {
    iop_time deadline = iop_steady_clock() + timeout;
    for (const struct iop_observed *observed = NULL; !observed || !observed->is_final;
         observed = iop_observed_of(roundtrip->counts, fs)) {
        if (iop_stop_requested())
            return iop_fail(err, "interrupted");
        if (iop_steady_clock() > deadline)
            return iop_fail(err,
                            "no final profile of %s on %s came through Kafka within %s; see "
                            "\"iopulse doctor\"",
                            roundtrip->counts->job, fs,
                            iop_duration_label(iop_seconds(timeout)).text);
        struct iop_fetched fetched;
        if (iop_topic_reader_next(roundtrip->reader, &fetched, err) < 0)
            return -1;
        if (fetched.message && fetched.partition == partition->number)
            take_message(roundtrip, partition, fetched.message);
    }
    return 0;
}

int iop_roundtrip_await(struct iop_roundtrip *roundtrip, const char *fs, iop_time timeout,
                        struct iop_error *err) {
    struct iop_kafka *kafka = iop_topic_reader_kafka(roundtrip->reader);
    const struct iop_pipeline_plan plan = {
        .processors = roundtrip->call->program->plugins.processors,
        .config = roundtrip->call->config,
        .needs.types = IOP_BIT(IOP_PROFILE),
        .results = { iop_observed_counts_take, roundtrip->counts }
    };
    int32_t count = 0;
    if (*roundtrip->failure.text)
        return iop_fail(err, "%s", roundtrip->failure.text);
    if (iop_kafka_partitions(kafka, IOP_TOPIC_INPUT, kafka->settings.timeout, &count, err) != 0)
        return -1;
    struct roundtrip_partition partition = { iop_partition_of(fs, IOP_MAX(count, 1)),
                                             .decoder = iop_result_decoder_create() };
    partition.processors = iop_partition_create(&plan, partition.number);
    int rc = follow(roundtrip, &partition, fs, timeout, err);
    iop_partition_destroy(partition.processors);
    iop_result_decoder_destroy(partition.decoder);
    return rc;
}
