/* The spool is a queue on disk, of bounded size, for what an agent has measured but not yet
 * delivered. A record holds some messages and the baselines that follow them, so both are stored
 * in one atomic step. The publisher's thread appends each record before anything of it is sent,
 * and the spool sender removes it when the broker has acknowledged it. So the samples outlast
 * both a kill and an outage of Kafka. */
#ifndef IOP_RUNTIME_SPOOL_SPOOL_H
#define IOP_RUNTIME_SPOOL_SPOOL_H

#include "runtime/base/error.h"
#include "schemas/formats/buffer.h"

#include <stdbool.h>
#include <stdint.h>

struct iop_spool;

/* Puts the newest record, if there is one, in `latest`. */
struct iop_spool *iop_spool_open(const char *folder, uint64_t limit, struct iop_buffer *latest,
                                 struct iop_error *err);
void iop_spool_close(struct iop_spool *spool);

/* Returns once the record is durable. Fails, and changes nothing, if there is no room. */
int iop_spool_append(struct iop_spool *spool, const struct iop_buffer *record,
                     struct iop_error *err);

/* How many records wait for delivery. */
size_t iop_spool_count(const struct iop_spool *spool);

/* The one at `index`, counted from the oldest that waits. */
int iop_spool_read(const struct iop_spool *spool, size_t index, struct iop_buffer *record,
                   struct iop_error *err);

/* Records are numbered from 1. Past those that wait, this is the number that the next will get. */
uint64_t iop_spool_number(const struct iop_spool *spool, size_t index);

/* Call it before sending a record to a topic of so many partitions. Returns the number of
 * partitions to choose among: that of its first sending, since only the partition that has a
 * message knows it for a repeat. Returns 0 if it must wait for those before it. */
int32_t iop_spool_route(struct iop_spool *spool, size_t index, int32_t partitions);

/* The oldest has been delivered. */
void iop_spool_pop(struct iop_spool *spool);

#endif
