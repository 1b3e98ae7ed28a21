/* Compares a database with the schema, and brings it up to date. */
#ifndef IOP_RUNTIME_DATABASE_MIGRATION_H
#define IOP_RUNTIME_DATABASE_MIGRATION_H

#include "runtime/database/connection.h"

#define IOP_MIGRATION_ADVICE                                                                   \
    "an older iopulse wrote this database, and \"iopulse run\" or \"iopulse replay\" with it " \
    "as --db brings it up to date"

/* Refuses what is another program's, or newer. Migrates if the database is open for writing. */
int iop_schema_check(struct iop_database *db, struct iop_error *err);

/* Whether it had this table, view or index at that check, and this column unless that is NULL. */
bool iop_schema_has(const struct iop_database *db, const char *object, const char *column);

#endif
