/* Submitted statements go out in a pipeline, so that a batch of rows costs one round trip. Selected
 * rows come in one by one, so that a long answer needs no memory. */
#include "runtime/database/engine.h"
#include "runtime/database/postgres/session.h"
#include "runtime/database/postgres/values.h"

#include <inttypes.h>
#include <stdio.h>

enum { BATCH_STATEMENTS = 1000, BATCH_BYTES = 4 << 20 };

struct link {
    PGconn *connection;
    size_t submitted, submitted_bytes; /* since the last answer */
    struct iop_rows *arriving;         /* whose statement is not over */
    struct iop_error lost;             /* why the connection is of no more use */
};

/* More than one result waits here only if another statement came in between. */
struct cursor {
    IOP_VECTOR(PGresult *) results;
    size_t taken;
};

/* Takes what is left of a statement's results. */
static int skip_results(const struct iop_database *db, struct iop_error *err) {
    struct link *link = db->link;
    PGresult *result = NULL;
    int rc = 0;
    while ((rc = iop_postgres_receive(link->connection, db->timeout, &result, err)) == 0 && result)
        PQclear(result);
    return rc;
}

/* Nobody goes on writing after a failure, so the answers that are still due are not waited for. */
static int give_up_on(struct link *link, int rc, const struct iop_error *err) {
    if (rc != 0)
        link->lost = *err;
    return rc;
}

static int await(const struct iop_database *db, bool was_sent, struct iop_error *err) {
    struct link *link = db->link;
    return give_up_on(
        link, was_sent ? skip_results(db, err) : iop_postgres_failed(link->connection, err), err);
}

static int end_batch(const struct iop_database *db, struct iop_error *err) {
    struct link *link = db->link;
    PGresult *sync = NULL;
    int rc = PQpipelineSync(link->connection) ? 0 : iop_postgres_failed(link->connection, err);
    for (; rc == 0 && link->submitted > 0; link->submitted--)
        rc = skip_results(db, err);
    rc = rc ? rc : iop_postgres_receive(link->connection, db->timeout, &sync, err);
    PQclear(sync);
    if (rc == 0 && !PQexitPipelineMode(link->connection))
        rc = iop_postgres_failed(link->connection, err);
    link->submitted_bytes = 0;
    return give_up_on(link, rc, err);
}

/* Adds a row to those that wait, or finds that there is no more. */
static void receive_row(struct iop_rows *rows) {
    const struct iop_database *db = rows->db;
    struct link *link = db->link;
    struct cursor *cursor = rows->cursor;
    PGresult *result = NULL;
    int rc = iop_postgres_receive(link->connection, db->timeout, &result, &rows->failure);
    if (rc == 0 && PQresultStatus(result) == PGRES_SINGLE_TUPLE) {
        *IOP_PUSH(cursor->results) = result;
        return;
    }
    PQclear(result);
    link->arriving = NULL;
    /* After the server has refused a query, a reader may well ask another. */
    if (rc == 0 || *PQerrorMessage(link->connection))
        skip_results(db, &link->lost);
    else
        link->lost = rows->failure;
    if (rc == 0)
        rows->failure = link->lost;
}

static int stop_reading(struct link *link, struct iop_error *err) {
    while (link->arriving)
        receive_row(link->arriving);
    return *link->lost.text ? iop_fail(err, "%s", link->lost.text) : 0;
}

static int make_idle(const struct iop_database *db, struct iop_error *err) {
    struct link *link = db->link;
    if (stop_reading(link, err) != 0)
        return -1;
    return link->submitted > 0 ? end_batch(db, err) : 0;
}

static int run(const struct iop_database *db, const char *script, struct iop_error *err) {
    struct link *link = db->link;
    return make_idle(db, err) ? -1 : await(db, PQsendQuery(link->connection, script), err);
}

static int open_server(struct iop_database *db, const char *url, struct iop_error *err) {
    struct link *link = db->link = iop_alloc(sizeof *link);
    db->path = iop_postgres_name(url, err);
    if (!db->path || iop_postgres_connect(&link->connection, url, db->timeout, err) != 0)
        return -1;
    /* A lock is given up before the server seems to hang. A writer that is frozen or cut off
     * within a transaction must not keep out the others for ever. */
    int64_t milliseconds = db->timeout / 1000;
    char *settings = iop_format("SET extra_float_digits = 3; SET lock_timeout = %" PRId64 ";"
                                " SET idle_in_transaction_session_timeout = %" PRId64,
                                milliseconds / 2, milliseconds * 15);
    int rc = run(db, settings, err);
    free(settings);
    return rc;
}

/* A writer's plans are made once, perhaps while the tables are empty and a scan looks cheapest. */
static int settle(const struct iop_database *db, struct iop_error *err) {
    return run(db,
               db->writing ? "SET enable_seqscan = off; SET jit = off;"
                             " SET plan_cache_mode = force_generic_plan"
                           : "SET default_transaction_read_only = on",
               err);
}

static void close_server(struct iop_database *db) {
    struct link *link = db->link;
    PQfinish(link->connection);
    free(link);
}

static void select_rows(struct iop_rows *rows, const char *sql, struct iop_values values) {
    struct link *link = rows->db->link;
    struct iop_postgres_parameters parameters;
    rows->cursor = iop_alloc(sizeof(struct cursor));
    if (make_idle(rows->db, &rows->failure) != 0)
        return;
    char *spelled = iop_postgres_spelling(sql);
    iop_postgres_encode(values, &parameters);
    if (PQsendQueryParams(link->connection, spelled, parameters.count, parameters.type,
                          parameters.value, parameters.length, parameters.format, 0) &&
        PQsetSingleRowMode(link->connection))
        link->arriving = rows;
    else
        iop_postgres_failed(link->connection, &rows->failure);
    free(spelled);
}

static void drop_rows(struct cursor *cursor) {
    IOP_EACH (result, cursor->results)
        PQclear(*result);
    cursor->results.count = cursor->taken = 0;
}

static bool next_row(struct iop_rows *rows) {
    struct link *link = rows->db->link;
    struct cursor *cursor = rows->cursor;
    if (cursor->taken == cursor->results.count) {
        drop_rows(cursor);
        if (link->arriving == rows)
            receive_row(rows);
        if (cursor->results.count == 0)
            return false;
    }
    const PGresult *row = cursor->results.item[cursor->taken++];
    rows->width = (size_t)PQnfields(row);
    if (!rows->cell)
        rows->cell = iop_alloc((rows->width + 1) * sizeof *rows->cell);
    for (size_t i = 0; i < rows->width; i++)
        rows->cell[i] = iop_postgres_cell(row, (int)i);
    return true;
}

static void finish_rows(struct iop_rows *rows) {
    struct link *link = rows->db->link;
    struct cursor *cursor = rows->cursor;
    for (drop_rows(cursor); link->arriving == rows; drop_rows(cursor))
        receive_row(rows);
    free(cursor->results.item);
    free(cursor);
}

struct name {
    char text[32];
};

static struct name name_of(size_t number) {
    struct name name;
    snprintf(name.text, sizeof name.text, "iopulse_%zu", number);
    return name;
}

static int prepare(const struct iop_database *db, size_t number, const char *sql,
                   struct iop_values kinds, struct iop_error *err) {
    struct link *link = db->link;
    Oid types[IOP_MAX_PARAMETERS];
    if (make_idle(db, err) != 0)
        return -1;
    for (size_t i = 0; i < kinds.count; i++)
        types[i] = iop_postgres_type(kinds.item[i].kind);
    char *spelled = iop_postgres_spelling(sql);
    bool was_sent =
        PQsendPrepare(link->connection, name_of(number).text, spelled, (int)kinds.count, types);
    free(spelled);
    return await(db, was_sent, err);
}

static int submit(const struct iop_database *db, size_t number, struct iop_values values,
                  struct iop_error *err) {
    struct link *link = db->link;
    struct iop_postgres_parameters parameters;
    if (stop_reading(link, err) != 0)
        return -1;
    iop_postgres_encode(values, &parameters);
    if (!PQenterPipelineMode(link->connection) ||
        !PQsendQueryPrepared(link->connection, name_of(number).text, parameters.count,
                             parameters.value, parameters.length, parameters.format, 0))
        return await(db, false, err);
    link->submitted++;
    link->submitted_bytes += parameters.bytes;
    bool is_full = link->submitted == BATCH_STATEMENTS || link->submitted_bytes >= BATCH_BYTES;
    return is_full ? end_batch(db, err) : 0;
}

const struct iop_engine iop_engine_postgres = {
    /* Texts sort by their bytes, as in SQLite, whatever the server's locale. */
    .type = { [IOP_TEXT] = "TEXT COLLATE \"C\"",
              [IOP_BOOL] = "BOOLEAN",
              [IOP_COUNT] = "BIGINT",
              [IOP_REAL] = "DOUBLE PRECISION",
              [IOP_TIME] = "DOUBLE PRECISION" },
    /* At a stricter level, it would not see what was stored while it waited for the lock. */
    .begin = "BEGIN ISOLATION LEVEL READ COMMITTED;"
             " SELECT pg_advisory_xact_lock(" IOP_APPLICATION_ID ")",
    .catalog = "SELECT relname, attname FROM pg_class LEFT JOIN pg_attribute"
               " ON attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped"
               " WHERE relnamespace IN (SELECT oid FROM pg_namespace"
               " WHERE nspname = ANY (current_schemas(false)))",
    .version_table = "iopulse_schema",
    .get_version = "SELECT coalesce(max(version), -1) FROM iopulse_schema",
    .set_version = "CREATE TABLE IF NOT EXISTS iopulse_schema (version INTEGER PRIMARY KEY);"
                   " DELETE FROM iopulse_schema; INSERT INTO iopulse_schema SELECT ",
    .replace_totals_view = "CREATE OR REPLACE VIEW totals", /* which keeps its grants */
    .row_id = "ctid",
    .open = open_server,
    .settle = settle,
    .close = close_server,
    .run = run,
    .select = select_rows,
    .next = next_row,
    .finish = finish_rows,
    .prepare = prepare,
    .submit = submit,
};
