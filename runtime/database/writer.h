/* Stores records by the rules of their tables. No statement needs the answer to an earlier one. */
#ifndef IOP_RUNTIME_DATABASE_WRITER_H
#define IOP_RUNTIME_DATABASE_WRITER_H

#include "runtime/database/connection.h"
#include "runtime/plugin/contract.h"

struct iop_writer;

/* At most one for each database. NULL on failure. */
struct iop_writer *iop_writer_create(const struct iop_database *db, struct iop_error *err);
void iop_writer_destroy(struct iop_writer *writer);

/* Within a transaction. A failure may show only at its end. */
int iop_writer_store(struct iop_writer *writer, const struct iop_record *record,
                     struct iop_error *err);

/* Between these two, a thread of its own stores the rows while the caller makes the next. Nothing
 * else may use the database meanwhile. After a failure, the transaction must not be committed. */
void iop_writer_begin_bulk(struct iop_writer *writer);
int iop_writer_end_bulk(struct iop_writer *writer, struct iop_error *err);

/* How far the results topic has been read. It is stored in the transaction of the rows, so that a
 * crash neither loses nor repeats any. Reading leaves the position as it is if none is stored. */
int iop_position_store(const struct iop_database *db, const struct iop_position *position,
                       struct iop_error *err);
int iop_position_read(const struct iop_database *db, struct iop_position *position,
                      struct iop_error *err);

/* Notes by when the next health record should have been stored. Readers take the data to be stale
 * after that, which is much sooner than they could tell from the load. */
int iop_heartbeat_store(const struct iop_database *db, iop_time due, struct iop_error *err);

#endif
