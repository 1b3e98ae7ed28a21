/* Decides what somebody who is not staff may read: their own jobs, those of the accounts that they
 * lead, and what names nobody. It is the only place that does, and pages need no checks of their
 * own. The server sets a database's `viewer`, and from then on:
 *
 * - A statement is refused unless it begins with IOP_SQL_VETTED. So a new query fails for users
 *   until its author has made sure that it tells nothing of others.
 * - iop_sql_where_visible chooses the rows, so that counts, searches and pages of a list know of no
 *   others. A type of record that it has no rule for has no rows.
 * - iop_record_as_seen takes others out of the rows that are about many. It copies the fields that
 *   may be seen, so a new field stays hidden until it is named there. */
#ifndef IOP_RUNTIME_DATABASE_VIEWER_H
#define IOP_RUNTIME_DATABASE_VIEWER_H

#include "runtime/database/connection.h"
#include "schemas/formats/msgpack_tree.h"
#include "schemas/records/record.h"

struct iop_viewer {
    char *login;
    IOP_VECTOR(char *) accounts; /* that they lead */
    IOP_VECTOR(char *) members;  /* of those, in pairs: the stored name, and its uid or login */
};

void iop_viewer_free(struct iop_viewer *viewer);

/* SQL cannot look up logins, so this is called before a leader's statements are written. */
int iop_viewer_read_members(struct iop_viewer *viewer, const struct iop_database *db,
                            struct iop_error *err);

/* Both are true for staff, whose viewer is NULL. */
bool iop_viewer_is(const struct iop_viewer *viewer, const char *login);
bool iop_viewer_leads(const struct iop_viewer *viewer, const char *account);

/* A statement while it is written. */
struct iop_sql_values {
    struct iop_value *item;
    size_t count, capacity;
};

/* Adds " AND ..." for the rows of `type`, whose table is called `row` there. Nothing for staff. */
void iop_sql_where_visible(struct iop_buffer *sql, struct iop_sql_values *values,
                           const struct iop_database *db, enum iop_record_type type,
                           const char *row);

/* Adds " AND ..." for the rows of one user, by login or by uid. */
void iop_sql_where_user(struct iop_buffer *sql, struct iop_sql_values *values,
                        const struct iop_database *db, const char *user);

/* Of a row that iop_sql_where_visible chose. It changes the record's body and lists in place, and
 * also turns uids into logins. New texts lie in `zone` or in the database. */
int iop_record_as_seen(const struct iop_database *db, const struct iop_record *record,
                       msgpack_zone *zone, struct iop_error *err);

#endif
