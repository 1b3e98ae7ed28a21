/* Declares the tables and indexes, which docs/database.md describes. Their columns are the records'
 * fields. */
#ifndef IOP_RUNTIME_DATABASE_SCHEMA_H
#define IOP_RUNTIME_DATABASE_SCHEMA_H

#include "schemas/records/record.h"

struct iop_table {
    const char *name;
    /* A new row is dropped if one of its rivals is better, and otherwise replaces them all.
     * In both conditions, :name is a column of the new row. */
    const char *rival, *better;
    /* The rival with the least of this hands on its values in a site's own columns. May be NULL. */
    const char *distance;
    /* An indexed column that is no later than a row's end, and whether it was over before ?1. */
    const char *clock, *expired;
};

/* Endings of the names of a replay's streams, which replays.h explains. */
#define IOP_PROVISIONAL_ENDING "-end"
#define IOP_SUPERSEDED_ENDING "-old"
#define IOP_TRACED_ENDING "-job"
#define IOP_SQL_ENDS(stream, ending) "(substr(coalesce(" stream ", ''), 24) = '" ending "')"
#define IOP_SQL_IS_SUPERSEDED IOP_SQL_ENDS("stream", IOP_SUPERSEDED_ENDING)

/* NULL for a type that is not stored. */
const struct iop_table *iop_table_of(enum iop_record_type type);

/* The mask of those that are. */
uint64_t iop_stored_types(void);

/* Whatever else is made as soon as it is missing. The list ends with an entry without a name. */
struct iop_schema_object {
    const char *name, *create; /* `create` is NULL if only SQLite has it */
    const char *in_sqlite;     /* NULL if it is the same */
    const char *column;        /* if only this column of the table is meant */
};

extern const struct iop_schema_object iop_schema_objects[];

/* clang-format off */
/* As a real, so that a sum cannot overflow. */
#define IOP_SQL_AMOUNT(column) "CAST(coalesce(" column ", 0) AS DOUBLE PRECISION)"

/* A profile's count of getxattr, or NULL. Not by the functions for JSON, which not every SQLite
 * has, and which fail on a damaged text. */
#define IOP_SQLITE_GETXATTR \
    "CAST(substr(meta, nullif(instr(meta, '\"getxattr\":'), 0) + 11) AS INTEGER)"
#define IOP_POSTGRES_GETXATTR "substring(meta FROM '\"getxattr\":([0-9]+)')::numeric"

/* The orders of profiles other than by start: each has a name, a term and an index on that term.
 * No term is ever NULL, since no index sorts those alike in both databases. */
#define IOP_METADATA_TERM(getxattr)                                                          \
    IOP_SQL_AMOUNT("meta_ops") " + " IOP_SQL_AMOUNT("opens") " + " IOP_SQL_AMOUNT("closes")  \
    " - " IOP_SQL_AMOUNT("CASE WHEN side = 'client' THEN " getxattr " END")
#define IOP_PROFILE_ORDERS(X, BY_ENGINE)                                                     \
    X("bytes", IOP_SQL_AMOUNT("read_bytes") " + " IOP_SQL_AMOUNT("write_bytes"))             \
    X("read", "coalesce(read_bytes, -1)")                                                    \
    X("write", "coalesce(write_bytes, -1)")                                                  \
    X("peak", "CASE WHEN read_bandwidth_max > coalesce(write_bandwidth_max, 0)"              \
              " THEN read_bandwidth_max ELSE coalesce(write_bandwidth_max, 0) END")          \
    X("ops", IOP_SQL_AMOUNT("read_ops") " + " IOP_SQL_AMOUNT("write_ops"))                   \
    BY_ENGINE("meta", IOP_METADATA_TERM(IOP_POSTGRES_GETXATTR),                              \
              IOP_METADATA_TERM(IOP_SQLITE_GETXATTR))                                        \
    X("intensity", "coalesce(intensity, -1)")                                                \
    X("small", IOP_SQL_AMOUNT("read_small_fraction * read_ops") " + "                        \
               IOP_SQL_AMOUNT("write_small_fraction * write_ops"))                           \
    X("duration", "coalesce(seconds, -1)")                                                   \
    X("wait", "CASE WHEN coalesce(wait_read, wait_write, wait_meta) IS NULL THEN -1 ELSE "   \
              "coalesce(wait_read, 0) + coalesce(wait_write, 0) + coalesce(wait_meta, 0) END") \
    X("gpu_wait", "coalesce(wait_gpu_hours, -1)")
/* clang-format on */

/* The query behind the view `totals`. */
extern const char iop_totals_view[];

/* The first step leads from version 1 to 2, and the list ends with NULL. Steps are for what the
 * catalog cannot tell, such as a column's new meaning. They run before what is missing is added.
 * A new database takes none. */
extern const char *const iop_schema_steps[];

#endif
