/* Deletes what is older than the settings allow, in sweeps of many small transactions. */
#ifndef IOP_RUNTIME_DATABASE_RETENTION_H
#define IOP_RUNTIME_DATABASE_RETENTION_H

#include "runtime/database/connection.h"

/* Starts out zeroed. */
struct iop_retention_pass {
    iop_time began; /* by the wall clock */
    uint64_t types; /* whose tables are still to do */
    double done;    /* how far the first of them is, by its clock */
};

/* A replay's rows are kept as if they were of this moment, however old its archive is. */
int iop_retention_note_replay(const struct iop_database *db, const char *stream,
                              struct iop_error *err);

/* Between transactions: goes on with the sweep for about `budget`, or starts one if it is due. */
int iop_retention_sweep(struct iop_retention_pass *sweep, const struct iop_database *db,
                        const struct iop_database_settings *settings, iop_time budget,
                        struct iop_error *err);

#endif
