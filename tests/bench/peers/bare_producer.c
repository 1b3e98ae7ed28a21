/* The least that an agent could be: it sends 200 bytes at each interval, until it is ended. */
#include <librdkafka/rdkafka.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static char message[200];
    if (argc != 4)
        return fputs("usage: bare_producer BROKERS TOPIC SECONDS\n", stderr), 2;
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", argv[1], NULL, 0);
    rd_kafka_conf_set(conf, "enable.idempotence", "true", NULL, 0);
    rd_kafka_t *kafka = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    while (!rd_kafka_producev(kafka, RD_KAFKA_V_TOPIC(argv[2]), RD_KAFKA_V_PARTITION(0),
                              RD_KAFKA_V_VALUE(message, sizeof message), RD_KAFKA_V_END)) {
        sleep((unsigned)strtoul(argv[3], NULL, 10));
        rd_kafka_poll(kafka, 0);
    }
    return 1;
}
