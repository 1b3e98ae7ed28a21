/* A log that has stopped cannot show that time passes. So the owner of a quiet partition writes
 * a heartbeat into it, which tells of the latest progress in any partition. Silence is then
 * judged from the log like all else: once, whoever owns the partition and however often that
 * changes. */
#ifndef IOP_RUNTIME_PROCESSING_IDLE_HEARTBEAT_H
#define IOP_RUNTIME_PROCESSING_IDLE_HEARTBEAT_H

#include "runtime/kafka/sender.h"
#include "schemas/formats/input_message.h"

struct iop_heartbeat;

struct iop_heartbeat *iop_heartbeat_create(const struct iop_config *config);
void iop_heartbeat_destroy(struct iop_heartbeat *heartbeat);

/* Reads the ends of all partitions. Returns false if it cannot tell what has come since the last
 * call. */
bool iop_heartbeat_read(struct iop_heartbeat *heartbeat);

/* Does nothing if the partition had more than `next` at that read, or nobody was ever heard. */
void iop_heartbeat_send(const struct iop_heartbeat *heartbeat, struct iop_sender *sender,
                        int32_t partition, int64_t next);

bool iop_is_heartbeat(const struct iop_input_message *input);
struct iop_host_notice iop_heartbeat_notice(const struct iop_input_message *note);

#endif
