#include "runtime/kafka/sender.h"

#include "runtime/base/calendar.h"
#include "runtime/system/signals.h"
#include "runtime/system/watchdog.h"

static void note_failure(struct iop_sender *sender, const char *topic, rd_kafka_resp_err_t code) {
    if (*sender->failure.text)
        return;
    if (code == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT)
        iop_kafka_unreachable(sender->kafka, &sender->failure);
    else
        iop_error_set(&sender->failure, "cannot write to %s: %s", topic, rd_kafka_err2str(code));
}

static void delivered(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
    (void)handle;
    if (message->err)
        note_failure(((struct iop_kafka *)opaque)->owner, rd_kafka_topic_name(message->rkt),
                     message->err);
}

int iop_sender_open(struct iop_sender *sender, const struct iop_config *config,
                    const struct iop_property *properties, struct iop_error *err) {
    *sender = (struct iop_sender){ 0 };
    sender->kafka = iop_kafka_open(config,
                                   &(struct iop_kafka_role){ .type = RD_KAFKA_PRODUCER,
                                                             .properties = properties,
                                                             .owner = sender,
                                                             .delivered = delivered },
                                   err);
    return sender->kafka ? iop_topics_ensure(sender->kafka, &sender->topics, err) : -1;
}

void iop_sender_close(struct iop_sender *sender) {
    iop_kafka_close(sender->kafka);
    sender->kafka = NULL;
}

static rd_kafka_resp_err_t produce(const struct iop_sender *sender,
                                   const struct iop_outgoing *message) {
    rd_kafka_headers_t *headers = rd_kafka_headers_new(2);
    for (const struct iop_property *header = message->headers; header && header->name; header++)
        rd_kafka_header_add(headers, header->name, -1, header->value, -1);
    rd_kafka_resp_err_t code = rd_kafka_producev(
        sender->kafka->handle, RD_KAFKA_V_TOPIC(sender->kafka->topic[message->topic]),
        RD_KAFKA_V_PARTITION(message->partition % sender->topics.partitions[message->topic]),
        RD_KAFKA_V_KEY(message->key, message->key ? strlen(message->key) : 0),
        RD_KAFKA_V_VALUE((void *)message->data, message->size),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);
    if (code)
        rd_kafka_headers_destroy(headers);
    return code;
}

void iop_sender_send(struct iop_sender *sender, const struct iop_outgoing *message) {
    /* The last checkpoint can be larger than the queue, so a stop too waits while room is made. */
    for (iop_time deadline = 0; !*sender->failure.text;) {
        rd_kafka_resp_err_t code = produce(sender, message);
        bool is_full = code == RD_KAFKA_RESP_ERR__QUEUE_FULL;
        if (is_full && !deadline)
            deadline = iop_steady_clock() + sender->kafka->settings.timeout;
        bool must_wait = is_full && (!iop_stop_requested() || iop_steady_clock() < deadline);
        if (code && !must_wait)
            note_failure(sender, sender->kafka->topic[message->topic], code);
        rd_kafka_poll(sender->kafka->handle, must_wait ? 100 : 0);
        if (!code)
            return;
        iop_watchdog_feed();
    }
}

int iop_sender_flush(struct iop_sender *sender, iop_time timeout, struct iop_error *err) {
    rd_kafka_resp_err_t code = rd_kafka_flush(sender->kafka->handle, iop_milliseconds(timeout));
    if (*sender->failure.text)
        return iop_fail(err, "%s", sender->failure.text);
    return code ? iop_kafka_unreachable(sender->kafka, err) : 0;
}
