/* The spool sender is the last step of a sample's way through the agent. It sends the spool's
 * messages to the input topic in order, each to the partition of its file system, and removes a
 * record when all of it is acknowledged. After any failure it makes a new producer and sends
 * again from the oldest record; the processors drop the repeats. */
#ifndef IOP_RUNTIME_PUBLISH_SPOOL_SENDER_H
#define IOP_RUNTIME_PUBLISH_SPOOL_SENDER_H

#include "runtime/kafka/client.h"
#include "runtime/spool/spool.h"
#include "schemas/formats/msgpack_tree.h"

/* A spool record is a list of spooled messages, each a key and some bytes, and its last one is the
 * agent's snapshot. The key of a message is its file system, or NULL for all partitions. That of
 * the snapshot is an iop_clock_stamp, or NULL in the first format. */
void iop_spooled_message_add(struct iop_buffer *record, const char *key,
                             const struct iop_buffer *bytes);

struct iop_spooled_message {
    const char *key, *bytes;
    size_t size;
};

/* Reads the one at *at, and moves that past it. Returns false at the end. */
bool iop_spooled_message_next(const struct iop_buffer *record, size_t *at, msgpack_zone *zone,
                              struct iop_spooled_message *spooled);

struct iop_spooled_message iop_spooled_message_last(const struct iop_buffer *record,
                                                    msgpack_zone *zone);

/* Replaces the record by its snapshot. */
void iop_spooled_message_keep_last(struct iop_buffer *record);

struct iop_spool_sender;

/* Writes to the eventfd `wakeup` when it has work to do. */
struct iop_spool_sender *iop_spool_sender_create(const struct iop_config *config,
                                                 struct iop_spool *spool, int wakeup);
void iop_spool_sender_destroy(struct iop_spool_sender *sender);

/* Whether a producer that had delivered something has failed for good since the last call. */
bool iop_spool_sender_take_break(struct iop_spool_sender *sender);

/* Does what can be done now. It may block for a second while no broker answers. */
void iop_spool_sender_work(struct iop_spool_sender *sender);

#endif
