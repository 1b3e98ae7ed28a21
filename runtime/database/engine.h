/* An engine holds all that differs between SQLite and PostgreSQL, so that the rest of this folder
 * is written once. */
#ifndef IOP_RUNTIME_DATABASE_ENGINE_H
#define IOP_RUNTIME_DATABASE_ENGINE_H

#include "runtime/database/connection.h"

#define IOP_APPLICATION_ID "1768910956" /* "iopl" */

/* Callbacks leave it to the caller to name the database in an error. Texts are valid UTF-8.
 * A time is stored as its seconds, and a count above 2^63 - 1 as unknown. */
struct iop_engine {
    const char *type[IOP_TIME + 1]; /* of a column, by the kind of its values */
    const char *begin;
    const char *catalog;       /* gives each table, view and index, once with each column */
    const char *version_table; /* that the next two need, if any */
    const char *get_version;   /* 0 if the database is new, and -1 if it is another program's */
    const char *set_version;   /* the number follows */
    const char *replace_totals_view;
    const char *row_id; /* the hidden column that tells the rows of a table apart */

    /* Sets db->path and db->link. It changes nothing yet: the database may be another's. */
    int (*open)(struct iop_database *db, const char *address, struct iop_error *err);
    /* Once the database is known to be ours. */
    int (*settle)(const struct iop_database *db, struct iop_error *err);
    void (*close)(struct iop_database *db);

    int (*run)(const struct iop_database *db, const char *script, struct iop_error *err);

    void (*select)(struct iop_rows *rows, const char *sql, struct iop_values values);
    bool (*next)(struct iop_rows *rows);
    void (*finish)(struct iop_rows *rows);

    /* Statements that are run often have numbers. Of `kinds`, only the kinds matter. */
    int (*prepare)(const struct iop_database *db, size_t number, const char *sql,
                   struct iop_values kinds, struct iop_error *err);
    /* Need not wait for the statement: its failure may be that of any later call. */
    int (*submit)(const struct iop_database *db, size_t number, struct iop_values values,
                  struct iop_error *err);
    /* Sets whether such a statement gives a row. NULL where waiting for that would be slow. */
    int (*ask)(const struct iop_database *db, size_t number, struct iop_values values,
               bool *has_row, struct iop_error *err);
};

extern const struct iop_engine iop_engine_sqlite, iop_engine_postgres;

/* Spells a text's bytes that are not UTF-8 as stored texts do. The result may lie in `scratch`. */
struct iop_value iop_storable(struct iop_value value, struct iop_buffer *scratch);

/* Names the database in the error of a callback that gave `rc`. */
int iop_database_outcome(const struct iop_database *db, int rc, struct iop_error *err);

#endif
