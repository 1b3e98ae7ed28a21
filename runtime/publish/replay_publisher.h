/* This publishes a replay's records to the input topic, as one reporter on a stream of its own,
 * so that they change no live window. It needs no spool, since the files can be read again. */
#ifndef IOP_RUNTIME_PUBLISH_REPLAY_PUBLISHER_H
#define IOP_RUNTIME_PUBLISH_REPLAY_PUBLISHER_H

#include "runtime/kafka/client.h"

struct iop_replay_publisher;

/* Sets *failure when a message cannot be delivered. */
struct iop_replay_publisher *iop_replay_publisher_create(const struct iop_config *config,
                                                         const char *stream,
                                                         struct iop_error *failure,
                                                         struct iop_error *err);
void iop_replay_publisher_destroy(struct iop_replay_publisher *publisher);

/* Job feed records go only to the partitions of these file systems. Name them all first. */
void iop_replay_publisher_expect(struct iop_replay_publisher *publisher, const char *fs);

/* The end returns when the broker has it all. */
struct iop_output iop_replay_publisher_input(struct iop_replay_publisher *publisher);

uint64_t iop_replay_publisher_samples(const struct iop_replay_publisher *publisher);

#endif
