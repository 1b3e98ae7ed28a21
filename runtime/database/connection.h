/* Opens a database, SQLite or PostgreSQL, of a version that this program knows, and runs statements
 * on it. All SQL stays in this folder, and the tools call the typed functions beside this file.
 *
 * Statements are written in the SQL that both understand, with parameters as ? or ?1:
 *
 *     struct iop_rows rows;
 *     iop_database_select(db, "SELECT job FROM jobs WHERE \"user\" = ?",
 *                         IOP_VALUES(iop_text_value(user)), &rows);
 *     while (iop_rows_next(&rows))
 *         puts(rows.cell[0].text);
 *     return iop_rows_close(&rows, err);
 *
 * To get the same from both: quote "user" and "end", name each subquery, say where NULLS sort,
 * break every tie, and add counts as DOUBLE PRECISION where they could pass 2^63. */
#ifndef IOP_RUNTIME_DATABASE_CONNECTION_H
#define IOP_RUNTIME_DATABASE_CONNECTION_H

#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "schemas/fields/field.h"
#include "schemas/formats/buffer.h"

/* The section [database]. */
struct iop_database_settings {
    const char *path;
    const char *logins; /* for readers; NULL is none */
    iop_time timeout, retention, load_retention;
    bool wants_draft; /* no setting: make a new SQLite file as in sqlite_draft.h, if possible */
};

struct iop_database {
    char *path; /* for messages: a URL is without its password */
    const struct iop_engine *engine;
    void *link; /* the engine's own */
    iop_time timeout;
    bool writing, is_draft;
    struct iop_buffer catalog;       /* what it has, for iop_schema_has */
    bool outdated;                   /* it lacks something that the next writer will add */
    struct iop_logins *logins;       /* may be NULL */
    const struct iop_viewer *viewer; /* NULL if everything may be read; see viewer.h */
};

/* Begins a statement that may run for a viewer: it gives nothing that names a user or a job, or
 * only what viewer.h lets through. */
#define IOP_SQL_VETTED "/* vetted */ "

/* For writing, it is made or migrated if need be. Close it whether or not this succeeds. */
int iop_database_open(struct iop_database *db, const struct iop_database_settings *settings,
                      bool writing, struct iop_error *err);
void iop_database_close(struct iop_database *db);

/* After a draft's last commit. False if it could not get its name, and so nothing is stored. */
bool iop_database_link_draft(const struct iop_database *db);

struct iop_values {
    const struct iop_value *item;
    size_t count;
};

#define IOP_NO_VALUES ((struct iop_values){ 0 })
#define IOP_VALUES(...)                                        \
    ((struct iop_values){ (struct iop_value[]){ __VA_ARGS__ }, \
                          IOP_COUNT_OF(((struct iop_value[]){ __VA_ARGS__ })) })

static inline struct iop_value iop_time_value(iop_time time) {
    return (struct iop_value){ .kind = time == IOP_NO_TIME ? IOP_NULL : IOP_TIME, .time = time };
}

static inline struct iop_value iop_real_value(double real) {
    return (struct iop_value){ .kind = IOP_REAL, .real = real };
}

/* The rows of a statement, as they come. Other statements may be run meanwhile. */
struct iop_rows {
    /* Until the next row. A cell is null, a text, a count (a whole number from 0, or a truth) or a
     * real. A time is its seconds, and so may be either kind of number. */
    struct iop_value *cell;
    size_t width;
    const struct iop_database *db;
    void *cursor;             /* the engine's own */
    struct iop_error failure; /* kept for iop_rows_close */
};

/* If it fails, there are no rows, and iop_rows_close says why. */
void iop_database_select(const struct iop_database *db, const char *sql, struct iop_values values,
                         struct iop_rows *rows);
bool iop_rows_next(struct iop_rows *rows);
int iop_rows_close(struct iop_rows *rows, struct iop_error *err);

/* Either kind of number; NAN for anything else. */
double iop_cell_real(struct iop_value cell);

/* NULL for anything but a text. */
static inline const char *iop_cell_text(struct iop_value cell) {
    return cell.kind == IOP_TEXT ? cell.text : NULL;
}

/* Reads `count` cells in a row as by iop_cell_real, and returns the one after them. */
const struct iop_value *iop_cells_to_reals(const struct iop_value *cell, double *const *reals,
                                           size_t count);

/* The getxattr in a cell of operations such as `meta`, or NAN. A JSON parser would take longer than
 * all the rest of a scan. */
double iop_cell_getxattr(struct iop_value cell);

/* The first value of a query, or NAN if it has none. */
int iop_database_number(const struct iop_database *db, const char *sql, struct iop_values values,
                        double *number, struct iop_error *err);

/* One statement that gives no rows. */
int iop_database_execute(const struct iop_database *db, const char *sql, struct iop_values values,
                         struct iop_error *err);

/* Any number of them, without parameters. */
int iop_database_run(const struct iop_database *db, const char *script, struct iop_error *err);

/* Starts a transaction, once no other writer is in one. */
int iop_database_begin(const struct iop_database *db, struct iop_error *err);
int iop_database_commit(const struct iop_database *db, struct iop_error *err);

#endif
