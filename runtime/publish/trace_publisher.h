/* Publishes traced operations on their own topic, each job's in one partition. They wait in a
 * temporary file until all of the input has been read and found sound. */
#ifndef IOP_RUNTIME_PUBLISH_TRACE_PUBLISHER_H
#define IOP_RUNTIME_PUBLISH_TRACE_PUBLISHER_H

#include "runtime/kafka/client.h"

struct iop_trace_publisher;

struct iop_trace_publisher *iop_trace_publisher_create(const char *stream);
void iop_trace_publisher_destroy(struct iop_trace_publisher *publisher);

void iop_trace_publisher_add(struct iop_trace_publisher *publisher,
                             const struct iop_record *access);

/* Makes the topic if it is missing, and returns when the broker has it all. */
int iop_trace_publisher_send(struct iop_trace_publisher *publisher, const struct iop_config *config,
                             struct iop_error *err);

#endif
