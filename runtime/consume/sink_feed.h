/* Feeds one sink from a topic, at the sink's own position. */
#ifndef IOP_RUNTIME_CONSUME_SINK_FEED_H
#define IOP_RUNTIME_CONSUME_SINK_FEED_H

#include "runtime/host/sink_instance.h"

#include <stdatomic.h>

enum iop_sink_order { IOP_SINK_GO_ON, IOP_SINK_READ_TO_END, IOP_SINK_STOP };

/* Reads until `order` says otherwise, or until the sink or the broker fails. Only what the sink has
 * committed counts as read, so it can simply be called again. `trouble` is cleared at each commit.
 */
int iop_feed_sink(struct iop_sink_instance *sink_instance, const struct iop_config *config,
                  const _Atomic enum iop_sink_order *order, struct iop_repeated_error *trouble,
                  struct iop_error *err);

#endif
