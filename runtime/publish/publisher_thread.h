/* The publisher is the agent's second thread. It appends the tick packer's records to the
 * spool, and has the spool sender (spool_sender.h) take them to Kafka, so that neither a disk
 * nor a broker can hold up the agent's loop. Without brokers, a reader in this process takes the
 * sender's place. */
#ifndef IOP_RUNTIME_PUBLISH_PUBLISHER_THREAD_H
#define IOP_RUNTIME_PUBLISH_PUBLISHER_THREAD_H

#include "runtime/publish/spool_sender.h"
#include "runtime/spool/baseline_journal.h"

/* A record for the spool, and the changes that must be in the journal before it. */
struct iop_spool_entry {
    struct iop_buffer record, changes;
    struct iop_journal_place place;
};

struct iop_publisher;

/* Takes the place of Kafka: removes from the spool what it is done with. It must not block for
 * long. Returns whether it has more to do at once. */
struct iop_spool_reader {
    bool (*read)(void *context, struct iop_spool *spool, bool is_ending);
    void *context;
};

/* Puts the last record that was stored, if any, in `latest`. `owner` is that of the mirror. */
struct iop_publisher *iop_publisher_open(const char *folder, const char *owner, uint64_t limit,
                                         struct iop_buffer *latest, struct iop_error *err);
void iop_publisher_close(struct iop_publisher *publisher);

/* These two are only for while it is not started. */
struct iop_spool *iop_publisher_spool(struct iop_publisher *publisher);
int iop_publisher_mirror(const struct iop_publisher *publisher);

void iop_publisher_start(struct iop_publisher *publisher, const struct iop_config *config);
void iop_publisher_start_reader(struct iop_publisher *publisher, struct iop_spool_reader reader);

/* Waits at most `patience` for deliveries. Returns the number of records left in the spool. */
size_t iop_publisher_stop(struct iop_publisher *publisher, iop_time patience);

/* After a stop that left nothing: stores a record without messages, which also says that all before
 * it are delivered, so that the next start sends nothing again. */
void iop_publisher_seal(struct iop_publisher *publisher, struct iop_spool_entry *entry);

/* False while the spool takes nothing. The agent then leaves its baselines where they are. */
bool iop_publisher_has_room(struct iop_publisher *publisher);

/* Whether all that was put is in the spool. */
bool iop_publisher_is_idle(struct iop_publisher *publisher);

/* How many records were put, and how many of them are in the spool and were shown to its reader. */
uint64_t iop_publisher_count_put(const struct iop_publisher *publisher);
uint64_t iop_publisher_count_stored(const struct iop_publisher *publisher);

/* As iop_spool_sender_take_break. */
bool iop_publisher_take_break(struct iop_publisher *publisher);

/* Takes the buffers' memory, and leaves them empty. */
void iop_publisher_put(struct iop_publisher *publisher, struct iop_spool_entry *entry);

#endif
