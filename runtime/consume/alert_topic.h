/* Alerts in their own topic: JSON, keyed by id, for any subscriber. */
#ifndef IOP_RUNTIME_CONSUME_ALERT_TOPIC_H
#define IOP_RUNTIME_CONSUME_ALERT_TOPIC_H

#include "runtime/base/map.h"
#include "runtime/kafka/sender.h"
#include "schemas/formats/msgpack_tree.h"

void iop_alert_log_append(struct iop_sender *sender, int32_t partition,
                          const struct iop_alert *alert, struct iop_buffer *scratch);

/* Returns NULL and fills *alert with memory from `zone`, or returns why not. */
const char *iop_alert_decode(const char *data, size_t size, msgpack_zone *zone,
                             struct iop_alert *alert);

/* After a crash, a processor sends again the alerts since its checkpoint. Starts out zeroed. */
struct iop_seen_alerts {
    struct iop_map changes;
};

/* False for a repeat. */
bool iop_seen_alerts_admit(struct iop_seen_alerts *seen, const struct iop_alert *alert);
void iop_seen_alerts_free(struct iop_seen_alerts *seen);

#endif
