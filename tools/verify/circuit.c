#include "tools/verify/circuit.h"

#include "runtime/kafka/clock_error.h"
#include "runtime/kafka/replay_publisher.h"
#include "runtime/kafka/result_log.h"
#include "runtime/kafka/survey.h"
#include "runtime/kafka/tail.h"
#include "runtime/live/state_folder.h"
#include "runtime/util/calendar.h"
#include "runtime/util/signals.h"
#include "schemas/result_message.h"

struct iop_circuit {
    const struct iop_invocation *call;
    struct iop_sighting *sighting;
    struct iop_agent_settings agent;
    struct iop_doorbell_address address;
    struct iop_replay_publisher *publisher; /* NULL if the agent does that */
    bool has_processors;
    struct iop_tail tail; /* of the results if it has, and else of the input */
    struct iop_error failure;
};

static int open_tail(struct iop_circuit *circuit, struct iop_error *err) {
    const struct iop_config *config = circuit->call->config;
    int count = 0;
    int rc = iop_tail_open(&circuit->tail, config, IOP_TOPIC_RESULTS, IOP_FOREVER, err);
    if (circuit->tail.is_refused)
        return iop_fail(err, "this login may not read the results; use that of \"iopulse run\", or "
                             "settings without brokers");
    rc = rc ? rc : iop_count_processors(circuit->tail.kafka, &count, err);
    circuit->has_processors = count > 0;
    if (rc != 0 || circuit->has_processors)
        return rc;
    iop_say("no \"iopulse run\" is seen, so the job's input is read back and processed here");
    iop_tail_close(&circuit->tail);
    return iop_tail_open(&circuit->tail, config, IOP_TOPIC_INPUT, IOP_FOREVER, err);
}

struct iop_circuit *iop_circuit_open(const struct iop_invocation *call,
                                     struct iop_sighting *sighting, struct iop_error *err) {
    struct iop_circuit *circuit = iop_alloc(sizeof *circuit);
    struct iop_error absence;
    circuit->call = call;
    circuit->sighting = sighting;
    int rc = iop_agent_settings_read(call->config, &circuit->agent, err);
    if (rc == 0)
        circuit->address = iop_agent_find(call->config, &circuit->agent, false);
    if (rc == 0 && iop_doorbell_knock(circuit->address, &absence) != 0) {
        circuit->publisher =
            iop_replay_publisher_create(call->config, sighting->job, &circuit->failure, err);
        rc = circuit->publisher ? 0 : -1;
    }
    if (rc != 0 || open_tail(circuit, err) != 0) {
        iop_circuit_close(circuit);
        return NULL;
    }
    if (circuit->publisher)
        iop_say("%s; so the samples are published from here, as a replay", absence.text);
    return circuit;
}

void iop_circuit_close(struct iop_circuit *circuit) {
    if (!circuit)
        return;
    iop_replay_publisher_destroy(circuit->publisher);
    iop_tail_close(&circuit->tail);
    free(circuit);
}

/* As the hooks do. */
static void tell_agent(struct iop_circuit *circuit, struct iop_job job) {
    job.start = job.start == IOP_NO_TIME ? IOP_NO_TIME : IOP_RIGHT_NOW;
    job.end = job.end == IOP_NO_TIME ? IOP_NO_TIME : IOP_RIGHT_NOW;
    job.nodes = (struct iop_list){ 0 };
    iop_doorbell_ring(circuit->address, (struct iop_hook_event){ .job = &job },
                      circuit->agent.deadline, &circuit->failure);
}

/* A job event is sent with the progress that follows it, and must come before its samples. */
static void publish(struct iop_circuit *circuit, const struct iop_record *record) {
    struct iop_output out = iop_replay_publisher_input(circuit->publisher);
    if (record->type == IOP_PROGRESS && record->progress->fs)
        iop_replay_publisher_expect(circuit->publisher, record->progress->fs->text);
    out.take(out.context, record);
    if (record->type == IOP_JOB)
        iop_emit(&out, IOP_PROGRESS,
                 &(struct iop_progress){ .time = IOP_MAX(record->job->start, record->job->end) });
}

void iop_circuit_take(struct iop_circuit *circuit, const struct iop_record *record) {
    if (circuit->publisher)
        publish(circuit, record);
    else if (record->type == IOP_JOB)
        tell_agent(circuit, *record->job);
}

/* Only that of the job's file system is followed. */
struct partition {
    int32_t number;
    struct iop_assembly assembly;
    msgpack_zone *zone;
    struct iop_partition *processors;
};

static void take_message(struct iop_circuit *circuit, struct partition *partition,
                         const rd_kafka_message_t *message) {
    struct iop_record record;
    const char *data = NULL;
    size_t size = 0;
    if (!circuit->has_processors)
        iop_partition_take(partition->processors,
                           &(struct iop_logged){ .data = message->payload,
                                                 .size = message->len,
                                                 .offset = message->offset,
                                                 .arrival = iop_arrival_of(message),
                                                 .clock_error = iop_clock_error_of(message) });
    else if (iop_assembly_take(&partition->assembly, message, &data, &size) && data &&
             !iop_result_decode(data, size, partition->zone, &record))
        iop_sighting_take(circuit->sighting, &record);
    msgpack_zone_clear(partition->zone);
}

static int follow(struct iop_circuit *circuit, struct partition *partition, const char *fs,
                  iop_time timeout, struct iop_error *err) {
    iop_time deadline = iop_steady_clock() + timeout;
    for (const struct iop_sight *sight = NULL; !sight || !sight->is_final;
         sight = iop_sight_of(circuit->sighting, fs)) {
        if (iop_stop_requested())
            return iop_fail(err, "interrupted");
        if (iop_steady_clock() > deadline)
            return iop_fail(err,
                            "no final profile of %s on %s came through Kafka within %s; see "
                            "\"iopulse doctor\"",
                            circuit->sighting->job, fs,
                            iop_duration_label(iop_seconds(timeout)).text);
        if (iop_tail_next(&circuit->tail, err) != 0)
            return -1;
        if (circuit->tail.message && circuit->tail.message->partition == partition->number)
            take_message(circuit, partition, circuit->tail.message);
    }
    return 0;
}

int iop_circuit_await(struct iop_circuit *circuit, const char *fs, iop_time timeout,
                      struct iop_error *err) {
    struct iop_kafka *kafka = circuit->tail.kafka;
    const struct iop_pipeline_plan plan = { .processors =
                                                circuit->call->program->plugins.processors,
                                            .config = circuit->call->config,
                                            .needs.types = IOP_BIT(IOP_PROFILE),
                                            .results = { iop_sighting_take, circuit->sighting } };
    int32_t count = 0;
    if (*circuit->failure.text)
        return iop_fail(err, "%s", circuit->failure.text);
    if (iop_kafka_partitions(kafka, IOP_TOPIC_INPUT, kafka->settings.timeout, &count, err) != 0)
        return -1;
    struct partition partition = { iop_partition_of(fs, IOP_MAX(count, 1)),
                                   .zone = iop_zone_create() };
    partition.processors = iop_partition_create(&plan, partition.number);
    int rc = follow(circuit, &partition, fs, timeout, err);
    iop_partition_destroy(partition.processors);
    iop_assembly_free(&partition.assembly);
    msgpack_zone_free(partition.zone);
    return rc;
}
