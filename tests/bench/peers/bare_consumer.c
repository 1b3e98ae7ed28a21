/* Reads partition 0 of a topic to its end, as iopulse asks for it, and prints how many it read. */
#include <librdkafka/rdkafka.h>
#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 3)
        return fputs("usage: bare_consumer BROKERS TOPIC\n", stderr), 2;
    const char *properties[][2] = {
        { "bootstrap.servers", argv[1] },     { "group.id", "bare" },
        { "enable.auto.commit", "false" },    { "enable.partition.eof", "true" },
        { "queued.min.messages", "1000000" }, { "queued.max.messages.kbytes", "16384" },
        { "fetch.wait.max.ms", "100" },
    };
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    for (size_t i = 0; i < sizeof properties / sizeof *properties; i++)
        rd_kafka_conf_set(conf, properties[i][0], properties[i][1], NULL, 0);
    rd_kafka_t *kafka = rd_kafka_new(RD_KAFKA_CONSUMER, conf, NULL, 0);
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, argv[2], 0)->offset = RD_KAFKA_OFFSET_BEGINNING;
    rd_kafka_assign(kafka, list);
    for (long count = 0;; count++) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(kafka, 60000);
        if (!message || message->err) {
            printf("%ld\n", count);
            return !message || message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF;
        }
        rd_kafka_message_destroy(message);
    }
}
