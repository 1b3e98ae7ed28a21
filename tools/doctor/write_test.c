/* Writes to the input as an agent does. The broker's receipt shows that the login may, and has the
 * broker's time, so this needs no right that an agent lacks. */
#include "runtime/base/calendar.h"
#include "schemas/formats/input_message.h"
#include "tools/doctor/check.h"

/* Nodes should read at the same instants. Beyond the second, the rule clock_skew fires. */
#define NOTABLE_OFFSET IOP_SECOND
#define HARMFUL_OFFSET (30 * IOP_SECOND)

struct receipt {
    bool has_come;
    rd_kafka_resp_err_t code;
    iop_time sent, received; /* on this host's clock */
    iop_time appended;       /* on the broker's; 0 if the topic does not keep that */
};

static void delivered(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
    struct receipt *receipt = ((struct iop_kafka *)opaque)->owner;
    rd_kafka_timestamp_type_t type;
    (void)handle;
    rd_kafka_message_timestamp(message, &type);
    receipt->has_come = true;
    receipt->code = message->err;
    receipt->received = iop_wall_clock();
    receipt->appended = type == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME ? iop_arrival_of(message) : 0;
}

static struct iop_kafka *open_producer(const struct iop_config *config, struct receipt *receipt,
                                       struct iop_error *err) {
    static const struct iop_property properties[] = { { "linger.ms", "0" }, { 0 } };
    return iop_kafka_open(config,
                          &(struct iop_kafka_role){ .type = RD_KAFKA_PRODUCER,
                                                    .properties = properties,
                                                    .owner = receipt,
                                                    .delivered = delivered },
                          err);
}

/* The message is a replay that ends before it has said anything, so it changes no result. */
static rd_kafka_resp_err_t write_nothing(struct iop_kafka *kafka, int32_t partition) {
    struct receipt *receipt = kafka->owner;
    struct iop_names *names = iop_names_create();
    struct iop_batch batch = { .ends_stream = true };
    struct iop_buffer bytes = { 0 };
    iop_batch_encode(
        &batch, &(struct iop_envelope){ "doctor", .reporter = iop_intern_text(names, "doctor") },
        &bytes);
    *receipt = (struct receipt){ .sent = iop_wall_clock() };
    receipt->code =
        rd_kafka_producev(kafka->handle, RD_KAFKA_V_TOPIC(kafka->topic[IOP_TOPIC_INPUT]),
                          RD_KAFKA_V_PARTITION(partition), RD_KAFKA_V_VALUE(bytes.data, bytes.size),
                          RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_END);
    iop_time deadline = iop_steady_clock() + kafka->settings.timeout;
    rd_kafka_resp_err_t fatal = 0;
    while (!receipt->code && !receipt->has_come && !fatal && iop_steady_clock() < deadline) {
        rd_kafka_poll(kafka->handle, 50);
        fatal = rd_kafka_fatal_error(kafka->handle, NULL, 0);
    }
    iop_batch_free(&batch);
    iop_buffer_free(&bytes);
    iop_names_destroy(names);
    if (fatal || receipt->code)
        return fatal ? fatal : receipt->code;
    return receipt->has_come ? RD_KAFKA_RESP_ERR_NO_ERROR : RD_KAFKA_RESP_ERR__TIMED_OUT;
}

static iop_time offset_of(const struct receipt *receipt) {
    return receipt->sent + (receipt->received - receipt->sent) / 2 - receipt->appended;
}

bool iop_measure_clock(const struct iop_config *config, iop_time *offset) {
    struct receipt receipt = { 0 };
    struct iop_kafka *kafka = open_producer(config, &receipt, &(struct iop_error){ "" });
    bool is_known = kafka && !write_nothing(kafka, 0) && receipt.appended;
    /* The first answer takes long on its way there, for the login, and little on its way back. */
    *offset = is_known ? receipt.received - receipt.appended : 0;
    iop_kafka_close(kafka);
    return is_known;
}

static void judge_clock(struct iop_check_group *group, const struct receipt *receipt) {
    iop_time offset = offset_of(receipt), doubt = (receipt->received - receipt->sent) / 2 + 1000;
    iop_time least = llabs(offset) - doubt;
    iop_check_group_turn_to(group, "clock", NULL);
    if (!receipt->appended) {
        iop_find(group, IOP_FAULT,
                 "Set message.timestamp.type=LogAppendTime on the input topic, with "
                 "kafka-configs.sh.",
                 "the input does not keep the broker's times, which the processors rely on");
        return;
    }
    iop_find(
        group,
        least > HARMFUL_OFFSET   ? IOP_FAULT
        : least > NOTABLE_OFFSET ? IOP_WARNING
                                 : IOP_OK,
        least > NOTABLE_OFFSET
            ? "Let this host and the broker follow the same time server; see \"chronyc tracking\"."
            : NULL,
        "%.3f s %s the broker's, give or take %.3f s", iop_seconds(llabs(offset)),
        offset < 0 ? "behind" : "ahead of", iop_seconds(doubt));
}

static void explain_failure(struct iop_check_group *group, struct iop_kafka *kafka,
                            rd_kafka_resp_err_t code) {
    struct iop_error err;
    iop_kafka_unreachable(kafka, &err);
    if (iop_is_refusal(code))
        iop_find(group, group->is_for_agent ? IOP_FAULT : IOP_WARNING,
                 "Agents and \"iopulse run\" need an ACL that allows them to Write to it.",
                 "this login may not write to it");
    else if (code == RD_KAFKA_RESP_ERR__TIMED_OUT)
        iop_find(group, IOP_FAULT,
                 "Make sure that this host reaches every broker at its advertised.listeners, and "
                 "that min.insync.replicas can be met.",
                 "a message was not taken: %s", err.text);
    else
        iop_find(group, IOP_FAULT, "Correct the topic's settings, or see the brokers' logs.",
                 "a message was refused: %s", rd_kafka_err2str(code));
    iop_check_group_turn_to(group, "clock", NULL);
    iop_find(group, IOP_SKIPPED, NULL, "the broker's time is known only from writing");
}

static bool is_first_of_its_leader(const rd_kafka_metadata_topic_t *input, int index) {
    for (int i = 0; i < index; i++)
        if (input->partitions[i].leader == input->partitions[index].leader)
            return false;
    return true;
}

void iop_examine_writing(struct iop_check_group *group, const rd_kafka_metadata_topic_t *input) {
    struct receipt receipt = { 0 };
    struct iop_error err;
    struct iop_kafka *kafka = open_producer(group->call->config, &receipt, &err);
    iop_check_group_turn_to(group, "write", input->topic);
    if (!kafka) {
        iop_find(group, IOP_FAULT, "Correct that setting in [librdkafka].", "%s", err.text);
        return;
    }
    rd_kafka_resp_err_t code = 0;
    for (int i = 0; i < input->partition_cnt && !code; i++)
        if (is_first_of_its_leader(input, i))
            code = write_nothing(kafka, input->partitions[i].id);
    /* Once more, now that the time is not spent on logging in. */
    code = code ? code : write_nothing(kafka, input->partitions[0].id);
    if (code) {
        explain_failure(group, kafka, code);
    } else {
        iop_find(group, IOP_OK, NULL, "every broker that leads a partition takes messages");
        judge_clock(group, &receipt);
    }
    iop_kafka_close(kafka);
}
