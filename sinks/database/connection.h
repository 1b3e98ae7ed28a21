/* An open database of a version that this program knows. */
#ifndef IOP_SINKS_DATABASE_CONNECTION_H
#define IOP_SINKS_DATABASE_CONNECTION_H

#include "runtime/util/error.h"
#include "schemas/shape.h"

#include <sqlite3.h>

struct iop_database {
    const char *path;
    sqlite3 *handle;
    bool writing;
};

/* For writing, it is made if need be. Close it whether or not this succeeds. */
int iop_database_open(struct iop_database *db, const char *path, bool writing,
                      struct iop_error *err);
void iop_database_close(struct iop_database *db);

/* Fails with the database's latest error. */
int iop_database_failed(const struct iop_database *db, struct iop_error *err);

int iop_database_run(const struct iop_database *db, const char *sql, struct iop_error *err);
int iop_database_prepare(const struct iop_database *db, const char *sql, sqlite3_stmt **statement,
                         struct iop_error *err);

/* The first value of a query, or 0 if it has no row. */
int iop_database_number(const struct iop_database *db, const char *sql, int64_t *number,
                        struct iop_error *err);

/* Does nothing for a parameter of 0, which a statement gives for a name that it lacks. */
void iop_database_bind(sqlite3_stmt *statement, int parameter, struct iop_value value);

#endif
