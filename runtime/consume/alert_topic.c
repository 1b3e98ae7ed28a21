#include "runtime/consume/alert_topic.h"

#include "runtime/alerts/severity.h"
#include "runtime/json/json_read.h"
#include "schemas/formats/json.h"

static bool shorten_lists(struct iop_alert *alert) {
    bool had_any = alert->nodes.count || alert->candidates.count || alert->contributors.count;
    alert->nodes.count /= 2;
    alert->candidates.count /= 2;
    alert->contributors.count /= 2;
    return had_any;
}

/* A subscriber cannot be asked to join parts, and a message that is refused stops the partition. */
void iop_alert_log_append(struct iop_sender *sender, int32_t partition,
                          const struct iop_alert *alert, struct iop_buffer *scratch) {
    struct iop_alert fitted = *alert;
    do {
        scratch->size = 0;
        iop_json_record(scratch, &(struct iop_record){ .type = IOP_ALERT, .alert = &fitted }, true);
    } while (scratch->size > IOP_MESSAGE_LIMIT && shorten_lists(&fitted));
    size_t without_line_end = scratch->size - 1;
    iop_sender_send(sender, &(struct iop_outgoing){ IOP_TOPIC_ALERTS, partition, alert->id,
                                                    scratch->data, without_line_end, NULL });
}

const char *iop_alert_decode(const char *data, size_t size, msgpack_zone *zone,
                             struct iop_alert *alert) {
    struct iop_field root = { .type = IOP_FIELD_OBJECT,
                              .inner = iop_record_info_of(IOP_ALERT)->fields };
    *alert = (struct iop_alert){ 0 };
    if (!data || !iop_json_read_bytes(&root, alert, data, size, zone))
        return "it is not an alert in JSON";
    if (!alert->rule ||
        !iop_is_identified(&(struct iop_record){ .type = IOP_ALERT, .alert = alert }))
        return "it lacks id, rule, state or time";
    if (!iop_alert_is_firing(alert) && strcmp(alert->state, "resolved") != 0)
        return "its state is neither firing nor resolved";
    return NULL;
}

bool iop_seen_alerts_admit(struct iop_seen_alerts *seen, const struct iop_alert *alert) {
    char *key = iop_format("%d%d%s", alert->replayed, iop_alert_is_firing(alert), alert->id);
    bool is_new = !iop_map_get(&seen->changes, key, strlen(key));
    if (is_new)
        iop_map_put(&seen->changes, key, strlen(key), seen);
    free(key);
    return is_new;
}

void iop_seen_alerts_free(struct iop_seen_alerts *seen) {
    iop_map_free(&seen->changes);
}
