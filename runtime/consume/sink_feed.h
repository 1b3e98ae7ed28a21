/* This is the feed that a sink runner uses with Kafka. It reads the sink's topic from the sink's
 * own position, drops what a processor has sent twice, and commits when the topic is quiet, or
 * else twice a second. Only what the sink has committed counts as read, so after any failure it
 * can simply be called again. */
#ifndef IOP_RUNTIME_CONSUME_SINK_FEED_H
#define IOP_RUNTIME_CONSUME_SINK_FEED_H

#include "runtime/host/sink_runner.h"

/* An iop_sink_feed. It needs no context, since the sink instance has the settings. */
int iop_feed_sink_from_kafka(void *unused, struct iop_sink_task *task, struct iop_error *err);

#endif
