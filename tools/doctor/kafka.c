/* This checks whether the brokers answer and take the login, and then the topics. */
#include "runtime/base/scan.h"
#include "tools/doctor/check.h"

struct property {
    char text[128];
};

static struct property property_of(const struct iop_kafka *kafka, const char *name) {
    struct property value = { "" };
    rd_kafka_conf_get(rd_kafka_conf(kafka->handle), name, value.text,
                      &(size_t){ sizeof value.text });
    value.text[sizeof value.text - 1] = '\0';
    return value;
}

static void explain_silence(struct iop_check_group *group, struct iop_kafka *kafka) {
    static const struct {
        const char *sign, *check, *fix;
    } causes[] = {
        { "SASL", "login",
          "Check sasl.username, sasl.password and sasl.mechanisms in [librdkafka] against the "
          "broker's." },
        { "Failed to resolve", "broker", "Correct kafka.brokers, or this host's name service." },
        { "Connection refused", "broker",
          "Start the broker, or correct the port in kafka.brokers." },
        { "certificate", "broker",
          "Set ssl.ca.location to the authority that signed the broker's certificate, which must "
          "name the broker's host." },
        { "Disconnected", "broker",
          "Set security.protocol in [librdkafka] to that of the broker's listener." },
        { "", "broker",
          "Check kafka.brokers, the firewalls on the way, and that security.protocol is that of "
          "the broker's listener." },
    };
    struct iop_error err;
    size_t i = 0;
    iop_kafka_unreachable(kafka, &err);
    /* librdkafka's guesses about a closed connection name SASL too. */
    bool uses_sasl = iop_starts_with(property_of(kafka, "security.protocol").text, "sasl");
    for (i = !uses_sasl; !strstr(err.text, causes[i].sign);)
        i++;
    iop_check_group_turn_to(group, causes[i].check, kafka->settings.brokers);
    iop_find(group, IOP_FAULT, causes[i].fix, "%s", err.text);
}

static void describe_login(struct iop_check_group *group, const struct iop_kafka *kafka) {
    struct property protocol = property_of(kafka, "security.protocol"),
                    mechanism = property_of(kafka, "sasl.mechanisms"),
                    user = property_of(kafka, "sasl.username");
    iop_check_group_turn_to(group, "login", user.text);
    if (!iop_starts_with(protocol.text, "sasl"))
        iop_find(group, IOP_OK, NULL, "accepted without SASL, over %s", protocol.text);
    else if (strcmp(protocol.text, "sasl_plaintext") == 0 && strcmp(mechanism.text, "PLAIN") == 0)
        iop_find(group, IOP_WARNING, "Use a listener with security.protocol = SASL_SSL.",
                 "accepted, but the password crosses the network unencrypted");
    else
        iop_find(group, IOP_OK, NULL, "accepted with %s, over %s", mechanism.text, protocol.text);
    if (strstr(protocol.text, "ssl") &&
        strcmp(property_of(kafka, "ssl.endpoint.identification.algorithm").text, "https") != 0)
        iop_find(
            group, IOP_WARNING,
            "Give each broker a certificate with its host name, and remove "
            "ssl.endpoint.identification.algorithm from [librdkafka].",
            "the broker's host name is not checked, so anyone with a certificate from the same "
            "authority can pose as it");
}

static void examine_topics(struct iop_check_group *group, struct iop_kafka *kafka,
                           const rd_kafka_metadata_t *input) {
    bool has_input = iop_examine_topic(group, kafka, IOP_TOPIC_INPUT, input, 1);
    for (enum iop_topic topic = IOP_TOPIC_RESULTS; topic < IOP_ALL_TOPICS && !group->is_for_agent;
         topic++) {
        const rd_kafka_metadata_t *metadata = iop_ask_about_topic(kafka, topic);
        if (!metadata) {
            explain_silence(group, kafka);
            return;
        }
        /* The first trace that is published makes its topic. */
        if (topic != IOP_TOPIC_TRACES || metadata->topics->partition_cnt > 0)
            iop_examine_topic(group, kafka, topic, metadata,
                              topic == IOP_TOPIC_RESULTS ? input->topics->partition_cnt : 1);
        rd_kafka_metadata_destroy(metadata);
    }
    if (has_input)
        iop_examine_writing(group, input->topics);
}

void iop_examine_kafka(struct iop_check_group *group) {
    static const struct iop_kafka_role role = { .type = RD_KAFKA_CONSUMER };
    const struct iop_config *config = group->call->config;
    struct iop_error err;
    iop_check_group_turn_to(group, "broker", iop_config_get(config, "kafka", "brokers"));
    if (!group->subject) {
        iop_find(group, IOP_SKIPPED, NULL,
                 "none is named; give --brokers, or the settings with -c");
        return;
    }
    struct iop_kafka *kafka =
        iop_kafka_check_config(config, &err) ? NULL : iop_kafka_open(config, &role, &err);
    const rd_kafka_metadata_t *input = kafka ? iop_ask_about_topic(kafka, IOP_TOPIC_INPUT) : NULL;
    if (!kafka) {
        iop_find(group, IOP_FAULT,
                 "Correct that setting, or run this check as a user who can read the secret.", "%s",
                 err.text);
    } else if (!input) {
        explain_silence(group, kafka);
    } else {
        iop_find(group, IOP_OK, NULL, "answers librdkafka %s; the cluster has %d broker%s",
                 rd_kafka_version_str(), input->broker_cnt, input->broker_cnt == 1 ? "" : "s");
        describe_login(group, kafka);
        examine_topics(group, kafka, input);
        rd_kafka_metadata_destroy(input);
    }
    iop_kafka_close(kafka);
}
