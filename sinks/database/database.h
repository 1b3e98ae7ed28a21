/* The database sink, for a replay, which keeps its own records in the transaction of its rows. */
#ifndef IOP_SINKS_DATABASE_DATABASE_H
#define IOP_SINKS_DATABASE_DATABASE_H

#include "runtime/database/writer.h"
#include "runtime/plugin/contract.h"

extern const struct iop_sink iop_sink_database;

/* Takes the place of the sink's `open`, for one who commits only once. If the database is then a
 * draft, the caller has to link it. */
int iop_database_sink_open_draft(void *instance, const struct iop_sink_host *host,
                                 struct iop_sink_needs *needs, struct iop_error *err);

/* Of an instance that is open. */
struct iop_database *iop_database_of_sink(void *instance);
struct iop_writer *iop_writer_of_sink(void *instance);

/* Starts the transaction that the sink's next commit ends, unless it has begun. */
int iop_database_sink_begin(void *instance, struct iop_error *err);

#endif
