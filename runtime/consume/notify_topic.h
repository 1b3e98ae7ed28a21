/* Keeps a store (runtime/notify/store.h) in the compacted topic "notifications", so that every
 * `iopulse run` of a site sees the same silences. The topic is made at the first write. Until then
 * it counts as empty. */
#ifndef IOP_RUNTIME_CONSUME_NOTIFY_TOPIC_H
#define IOP_RUNTIME_CONSUME_NOTIFY_TOPIC_H

#include "runtime/config/config.h"
#include "runtime/notify/store.h"

/* Connects only when it is used. */
struct iop_notify_store *iop_notify_topic_open(const struct iop_config *config);

#endif
