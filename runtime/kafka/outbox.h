/* The agent's way out. A thread of its own writes the spool and talks to Kafka, so that neither a
 * disk nor a broker can hold up the agent's loop. */
#ifndef IOP_RUNTIME_KAFKA_OUTBOX_H
#define IOP_RUNTIME_KAFKA_OUTBOX_H

#include "runtime/kafka/courier.h"
#include "runtime/kafka/journal.h"

/* A record for the spool, and the changes that must be in the journal before it. */
struct iop_consignment {
    struct iop_buffer record, changes;
    struct iop_journal_place place;
};

struct iop_outbox;

/* Puts the last snapshot that was stored, if any, in `snapshot`. */
struct iop_outbox *iop_outbox_open(const char *folder, uint64_t limit, struct iop_buffer *snapshot,
                                   struct iop_error *err);
void iop_outbox_close(struct iop_outbox *outbox);

void iop_outbox_start(struct iop_outbox *outbox, const struct iop_config *config);

/* Waits at most `patience` for deliveries. Returns the number of records left in the spool. */
size_t iop_outbox_stop(struct iop_outbox *outbox, iop_time patience);

/* After a stop that left nothing: stores a record without messages, which also says that all before
 * it are delivered, so that the next start sends nothing again. */
void iop_outbox_seal(struct iop_outbox *outbox, struct iop_consignment *consignment);

/* False while the spool takes nothing. The agent then leaves its baselines where they are. */
bool iop_outbox_has_room(struct iop_outbox *outbox);

/* Whether all that was put is in the spool. */
bool iop_outbox_is_idle(struct iop_outbox *outbox);

/* Takes the buffers' memory, and leaves them empty. */
void iop_outbox_put(struct iop_outbox *outbox, struct iop_consignment *consignment);

#endif
