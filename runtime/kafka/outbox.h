/* The agent's way out. A thread of its own writes the spool and talks to Kafka, or to a reader in
 * this process, so that neither a disk nor a broker can hold up the agent's loop. */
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

/* Takes the place of Kafka: removes from the spool what it is done with. It must not block for
 * long. Returns whether it has more to do at once. */
struct iop_spool_reader {
    bool (*read)(void *context, struct iop_spool *spool, bool is_ending);
    void *context;
};

/* Puts the last record that was stored, if any, in `latest`. `owner` is that of the mirror. */
struct iop_outbox *iop_outbox_open(const char *folder, const char *owner, uint64_t limit,
                                   struct iop_buffer *latest, struct iop_error *err);
void iop_outbox_close(struct iop_outbox *outbox);

/* These two are only for while it is not started. */
struct iop_spool *iop_outbox_spool(struct iop_outbox *outbox);
int iop_outbox_mirror(const struct iop_outbox *outbox);

void iop_outbox_start(struct iop_outbox *outbox, const struct iop_config *config);
void iop_outbox_start_reader(struct iop_outbox *outbox, struct iop_spool_reader reader);

/* Waits at most `patience` for deliveries. Returns the number of records left in the spool. */
size_t iop_outbox_stop(struct iop_outbox *outbox, iop_time patience);

/* After a stop that left nothing: stores a record without messages, which also says that all before
 * it are delivered, so that the next start sends nothing again. */
void iop_outbox_seal(struct iop_outbox *outbox, struct iop_consignment *consignment);

/* False while the spool takes nothing. The agent then leaves its baselines where they are. */
bool iop_outbox_has_room(struct iop_outbox *outbox);

/* Whether all that was put is in the spool. */
bool iop_outbox_is_idle(struct iop_outbox *outbox);

/* How many records were put, and how many of them are in the spool and were shown to its reader. */
uint64_t iop_outbox_count_put(const struct iop_outbox *outbox);
uint64_t iop_outbox_count_stored(const struct iop_outbox *outbox);

/* As iop_courier_take_break. */
bool iop_outbox_take_break(struct iop_outbox *outbox);

/* Takes the buffers' memory, and leaves them empty. */
void iop_outbox_put(struct iop_outbox *outbox, struct iop_consignment *consignment);

#endif
