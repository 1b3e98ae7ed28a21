/* Carries a spool's records to the input topic, in order, and removes each on its delivery report.
 * After any failure it makes a new producer and sends again from the oldest. */
#ifndef IOP_RUNTIME_KAFKA_COURIER_H
#define IOP_RUNTIME_KAFKA_COURIER_H

#include "runtime/kafka/client.h"
#include "runtime/kafka/spool.h"
#include "schemas/pack.h"

/* A spool record is a list of parcels, each a key and some bytes, and its last one is the agent's
 * snapshot. The key of a message is its file system, or NULL for all partitions. That of the
 * snapshot is an iop_clock_stamp, or NULL in the first format. */
void iop_parcel_add(struct iop_buffer *record, const char *key, const struct iop_buffer *bytes);

struct iop_parcel {
    const char *key, *bytes;
    size_t size;
};

/* Reads the one at *at, and moves that past it. Returns false at the end. */
bool iop_parcel_next(const struct iop_buffer *record, size_t *at, msgpack_zone *zone,
                     struct iop_parcel *parcel);

struct iop_parcel iop_parcel_last(const struct iop_buffer *record, msgpack_zone *zone);

/* Replaces the record by its snapshot. */
void iop_parcel_keep_last(struct iop_buffer *record);

struct iop_courier;

/* Writes to the eventfd `wakeup` when it has work to do. */
struct iop_courier *iop_courier_create(const struct iop_config *config, struct iop_spool *spool,
                                       int wakeup);
void iop_courier_destroy(struct iop_courier *courier);

/* Whether a producer that had delivered something has failed for good since the last call. */
bool iop_courier_take_break(struct iop_courier *courier);

/* Does what can be done now. It may block for a second while no broker answers. */
void iop_courier_work(struct iop_courier *courier);

#endif
