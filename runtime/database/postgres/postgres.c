/* The PostgreSQL engine talks to a server through libpq. Submitted statements go out in a pipeline,
 * so that a batch of rows costs one round trip. Selected rows come in one by one, so that a long
 * answer needs no memory. */
#include "runtime/base/calendar.h"
#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "runtime/base/units.h"
#include "runtime/database/connection.h"
#include "runtime/database/engine.h"
#include "schemas/fields/columns.h"
#include "schemas/formats/buffer.h"
#include "schemas/records/input.h"

#include <assert.h>
#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>

/* A connection to PostgreSQL on which no wait is endless. */

static const char *option_of(const PQconninfoOption *options, const char *keyword) {
    while (options->keyword && strcmp(options->keyword, keyword) != 0)
        options++;
    return options->val ? options->val : "";
}

/* With a bare @, / or ? in a password, libpq would take a part of it for the host, the port or
 * the database, and repeat that in its messages. */
static bool is_ambiguous(const char *url) {
    const char *rest = strstr(url, "://") + 3;
    const char *first_mark = rest + strcspn(rest, "@/?");
    return *first_mark && strchr(first_mark + 1, '@');
}

/* The URL without its password and options, to be freed. NULL if it is malformed. */
static char *postgres_name(const char *url, struct iop_error *err) {
    /* libpq's own complaint would quote the URL. */
    PQconninfoOption *options = is_ambiguous(url) ? NULL : PQconninfoParse(url, NULL);
    const char *port = options ? option_of(options, "port") : "";
    char *name = NULL;
    if (options && !port[strspn(port, "0123456789,")]) {
        const char *user = option_of(options, "user");
        name = iop_format("postgresql://%s%s%s%s%s/%s", user, *user ? "@" : "",
                          option_of(options, "host"), *port ? ":" : "", port,
                          option_of(options, "dbname"));
    } else {
        iop_error_set(err, "expected postgresql://USER:PASSWORD@HOST:PORT/NAME?OPTION=VALUE, with "
                           "options that libpq knows; within a part, write @ as %%40, / as %%2F, "
                           "? as %%3F, & as %%26 and %% as %%25");
    }
    PQconninfoFree(options);
    return name;
}

/* libpq's messages have several lines. */
static int fail_in_one_line(const char *message, struct iop_error *err) {
    struct iop_buffer line = { 0 };
    while (*message) {
        size_t length = strcspn(message, "\n");
        iop_buffer_printf(&line, "%s%.*s", line.size ? "; " : "", (int)length, message);
        message += length + strspn(message + length, "\n\t ");
    }
    iop_error_set(err, "%s", line.size ? iop_buffer_text(&line) : "the connection is lost");
    iop_buffer_free(&line);
    return -1;
}

/* Fails with the connection's latest error. */
static int postgres_failed(const PGconn *connection, struct iop_error *err) {
    return fail_in_one_line(PQerrorMessage(connection), err);
}

static void ignore_notice(void *context, const char *message) {
    (void)context;
    (void)message;
}

/* Finish *connection whether or not this succeeds. */
static int postgres_connect(PGconn **connection, const char *url, iop_time timeout,
                            struct iop_error *err) {
    char seconds[24];
    snprintf(seconds, sizeof seconds, "%" PRId64, timeout / IOP_SECOND);
    /* The URL overrides what stands before it. */
    const char *keys[] = { "connect_timeout", "fallback_application_name", "dbname",
                           "client_encoding", NULL };
    const char *values[] = { seconds, "iopulse", url, "UTF8", NULL };
    *connection = PQconnectdbParams(keys, values, true);
    if (PQstatus(*connection) != CONNECTION_OK || PQsetnonblocking(*connection, true) != 0)
        return postgres_failed(*connection, err);
    PQsetNoticeProcessor(*connection, ignore_notice, NULL);
    /* In any other, one job's name could stop all storing. SQL_ASCII keeps bytes as they are. */
    const char *encoding = PQparameterStatus(*connection, "server_encoding");
    if (encoding && strcmp(encoding, "UTF8") != 0 && strcmp(encoding, "SQL_ASCII") != 0)
        return iop_fail(err,
                        "its encoding, %s, cannot hold every job's name; make one with "
                        "\"createdb --encoding UTF8 --locale C --template template0 NAME\"",
                        encoding);
    return 0;
}

static int wait_for_result(PGconn *connection, iop_time timeout, struct iop_error *err) {
    iop_time deadline = iop_steady_clock() + timeout;
    while (PQisBusy(connection)) {
        int unsent = PQflush(connection);
        if (unsent < 0)
            return postgres_failed(connection, err);
        if (!PQisBusy(connection)) /* sending also reads */
            break;
        struct pollfd socket = { PQsocket(connection), unsent ? POLLIN | POLLOUT : POLLIN, 0 };
        iop_time left = IOP_MAX(deadline - iop_steady_clock(), 0);
        int ready = poll(&socket, 1, (int)IOP_MIN(left / 1000 + 1, INT32_MAX));
        if (ready < 0 && errno != EINTR)
            return iop_fail(err, "%s", strerror(errno));
        if (ready == 0)
            return iop_fail(err, "no answer for %s (database.timeout)",
                            iop_duration_label(iop_seconds(timeout)).text);
        if (ready > 0)
            deadline = iop_steady_clock() + timeout;
        if (!PQconsumeInput(connection))
            return postgres_failed(connection, err);
    }
    return 0;
}

/* Sends what is waiting and gives the next result, which is NULL after a statement's last.
 * Fails if that is an error, or if the server is silent for `timeout`. */
static int postgres_receive(PGconn *connection, iop_time timeout, PGresult **result,
                            struct iop_error *err) {
    *result = NULL;
    if (wait_for_result(connection, timeout, err) != 0)
        return -1;
    PGresult *next = PQgetResult(connection);
    if (!next && PQstatus(connection) != CONNECTION_OK)
        return postgres_failed(connection, err);
    if (!next || PQresultStatus(next) != PGRES_FATAL_ERROR) {
        *result = next;
        return 0;
    }
    const char *message = PQresultErrorField(next, PG_DIAG_MESSAGE_PRIMARY);
    const char *code = PQresultErrorField(next, PG_DIAG_SQLSTATE);
    if (code && strcmp(code, "55P03") == 0) /* lock_not_available */
        message = "database is locked";
    fail_in_one_line(message ? message : PQresultErrorMessage(next), err);
    PQclear(next);
    return -1;
}

/* Parameters and cells as libpq takes and gives them. */

enum { MAX_PARAMETERS = IOP_MAX_COLUMNS + 1 };

/* Numbers go in binary, which is exact. Texts are not copied. */
struct postgres_parameters {
    int count;
    size_t bytes;
    Oid type[MAX_PARAMETERS];
    const char *value[MAX_PARAMETERS];
    int length[MAX_PARAMETERS], format[MAX_PARAMETERS];
    uint64_t word[MAX_PARAMETERS];
};

Oid iop_postgres_type(enum iop_value_kind kind);

/* The fixed numbers of built-in types, whose header is only the server's. */
enum { BOOL = 16, INT8 = 20, INT2 = 21, INT4 = 23, TEXT = 25 };
enum { FLOAT4 = 700, FLOAT8 = 701, NUMERIC = 1700 };

Oid iop_postgres_type(enum iop_value_kind kind) {
    static const Oid types[] = { [IOP_TEXT] = TEXT,
                                 [IOP_BOOL] = BOOL,
                                 [IOP_COUNT] = INT8,
                                 [IOP_REAL] = FLOAT8,
                                 [IOP_TIME] = FLOAT8 };
    return types[kind];
}

static uint64_t word_of(struct iop_value value) {
    if (value.kind == IOP_BOOL)
        return value.truth ? UINT64_C(1) << 56 : 0; /* only the first byte is sent */
    if (value.kind == IOP_COUNT)
        return value.count;
    double real = value.kind == IOP_TIME ? iop_seconds(value.time) : value.real;
    uint64_t bits = 0;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

static void postgres_encode(struct iop_values values, struct postgres_parameters *parameters) {
    assert(values.count <= MAX_PARAMETERS);
    parameters->count = (int)values.count;
    parameters->bytes = 0;
    for (size_t i = 0; i < values.count; i++) {
        struct iop_value value = values.item[i];
        size_t length = 0;
        if (value.kind == IOP_NULL || (value.kind == IOP_COUNT && value.count > INT64_MAX)) {
            parameters->value[i] = NULL;
        } else if (value.kind == IOP_TEXT) {
            parameters->value[i] = value.text;
            length = strlen(value.text);
        } else {
            parameters->word[i] = htobe64(word_of(value));
            parameters->value[i] = (const char *)&parameters->word[i];
            length = value.kind == IOP_BOOL ? 1 : sizeof parameters->word[i];
        }
        parameters->type[i] = iop_postgres_type(value.kind);
        parameters->format[i] = 1;
        parameters->length[i] = (int)length;
        parameters->bytes += length;
    }
}

/* With $1, $2 in place of ? and ?2. To be freed. */
static char *postgres_spelling(const char *sql) {
    struct iop_buffer out = { 0 };
    long highest = 0;
    for (int quote = 0; *sql; sql++) {
        if (*sql == quote)
            quote = 0;
        else if (!quote && (*sql == '\'' || *sql == '"'))
            quote = (unsigned char)*sql;
        if (quote || *sql != '?') {
            iop_buffer_putc(&out, *sql);
        } else if (isdigit((unsigned char)sql[1])) {
            highest = IOP_MAX(highest, strtol(sql + 1, NULL, 10));
            iop_buffer_putc(&out, '$');
        } else {
            iop_buffer_printf(&out, "$%ld", ++highest);
        }
    }
    return iop_buffer_text(&out);
}

/* Of the first row. A text lies in the result. */
static struct iop_value postgres_cell(const PGresult *result, int column) {
    const char *text = PQgetvalue(result, 0, column);
    Oid type = PQftype(result, column);
    if (PQgetisnull(result, 0, column))
        return (struct iop_value){ .kind = IOP_NULL };
    if (type == BOOL)
        return iop_count_value(*text == 't');
    bool is_exact = type == INT2 || type == INT4 || type == INT8 || type == NUMERIC;
    if (is_exact && !text[strspn(text, "0123456789")]) {
        uint64_t count = strtoull(text, NULL, 10);
        if (count <= INT64_MAX)
            return iop_count_value(count);
    }
    if (is_exact || type == FLOAT4 || type == FLOAT8)
        return iop_real_value(strtod(text, NULL));
    return iop_text_value(text);
}

enum { BATCH_STATEMENTS = 1000, BATCH_BYTES = 4 << 20 };

struct postgres_link {
    PGconn *connection;
    size_t submitted, submitted_bytes; /* since the last answer */
    struct iop_rows *arriving;         /* whose statement is not over */
    struct iop_error lost;             /* why the connection is of no more use */
};

/* More than one result waits here only if another statement came in between. */
struct postgres_cursor {
    IOP_VECTOR(PGresult *) results;
    size_t taken;
};

/* Takes what is left of a statement's results. */
static int skip_results(const struct iop_database *db, struct iop_error *err) {
    struct postgres_link *link = db->link;
    PGresult *result = NULL;
    int rc = 0;
    while ((rc = postgres_receive(link->connection, db->timeout, &result, err)) == 0 && result)
        PQclear(result);
    return rc;
}

/* Nobody goes on writing after a failure, so the answers that are still due are not waited for. */
static int give_up_on(struct postgres_link *link, int rc, const struct iop_error *err) {
    if (rc != 0)
        link->lost = *err;
    return rc;
}

static int await(const struct iop_database *db, bool was_sent, struct iop_error *err) {
    struct postgres_link *link = db->link;
    return give_up_on(
        link, was_sent ? skip_results(db, err) : postgres_failed(link->connection, err), err);
}

static int end_batch(const struct iop_database *db, struct iop_error *err) {
    struct postgres_link *link = db->link;
    PGresult *sync = NULL;
    int rc = PQpipelineSync(link->connection) ? 0 : postgres_failed(link->connection, err);
    for (; rc == 0 && link->submitted > 0; link->submitted--)
        rc = skip_results(db, err);
    rc = rc ? rc : postgres_receive(link->connection, db->timeout, &sync, err);
    PQclear(sync);
    if (rc == 0 && !PQexitPipelineMode(link->connection))
        rc = postgres_failed(link->connection, err);
    link->submitted_bytes = 0;
    return give_up_on(link, rc, err);
}

/* Adds a row to those that wait, or finds that there is no more. */
static void receive_row(struct iop_rows *rows) {
    const struct iop_database *db = rows->db;
    struct postgres_link *link = db->link;
    struct postgres_cursor *cursor = rows->cursor;
    PGresult *result = NULL;
    int rc = postgres_receive(link->connection, db->timeout, &result, &rows->failure);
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

static int stop_reading(struct postgres_link *link, struct iop_error *err) {
    while (link->arriving)
        receive_row(link->arriving);
    return *link->lost.text ? iop_fail(err, "%s", link->lost.text) : 0;
}

static int make_idle(const struct iop_database *db, struct iop_error *err) {
    struct postgres_link *link = db->link;
    if (stop_reading(link, err) != 0)
        return -1;
    return link->submitted > 0 ? end_batch(db, err) : 0;
}

static int run(const struct iop_database *db, const char *script, struct iop_error *err) {
    struct postgres_link *link = db->link;
    return make_idle(db, err) ? -1 : await(db, PQsendQuery(link->connection, script), err);
}

static int open_server(struct iop_database *db, const char *url, struct iop_error *err) {
    struct postgres_link *link = db->link = iop_alloc(sizeof *link);
    db->path = postgres_name(url, err);
    if (!db->path || postgres_connect(&link->connection, url, db->timeout, err) != 0)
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
    struct postgres_link *link = db->link;
    PQfinish(link->connection);
    free(link);
}

static void select_rows(struct iop_rows *rows, const char *sql, struct iop_values values) {
    struct postgres_link *link = rows->db->link;
    struct postgres_parameters parameters;
    rows->cursor = iop_alloc(sizeof(struct postgres_cursor));
    if (make_idle(rows->db, &rows->failure) != 0)
        return;
    char *spelled = postgres_spelling(sql);
    postgres_encode(values, &parameters);
    if (PQsendQueryParams(link->connection, spelled, parameters.count, parameters.type,
                          parameters.value, parameters.length, parameters.format, 0) &&
        PQsetSingleRowMode(link->connection))
        link->arriving = rows;
    else
        postgres_failed(link->connection, &rows->failure);
    free(spelled);
}

static void drop_rows(struct postgres_cursor *cursor) {
    IOP_EACH (result, cursor->results)
        PQclear(*result);
    cursor->results.count = cursor->taken = 0;
}

static bool next_row(struct iop_rows *rows) {
    struct postgres_link *link = rows->db->link;
    struct postgres_cursor *cursor = rows->cursor;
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
        rows->cell[i] = postgres_cell(row, (int)i);
    return true;
}

static void finish_rows(struct iop_rows *rows) {
    struct postgres_link *link = rows->db->link;
    struct postgres_cursor *cursor = rows->cursor;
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
    struct postgres_link *link = db->link;
    Oid types[MAX_PARAMETERS];
    if (make_idle(db, err) != 0)
        return -1;
    for (size_t i = 0; i < kinds.count; i++)
        types[i] = iop_postgres_type(kinds.item[i].kind);
    char *spelled = postgres_spelling(sql);
    bool was_sent =
        PQsendPrepare(link->connection, name_of(number).text, spelled, (int)kinds.count, types);
    free(spelled);
    return await(db, was_sent, err);
}

static int submit(const struct iop_database *db, size_t number, struct iop_values values,
                  struct iop_error *err) {
    struct postgres_link *link = db->link;
    struct postgres_parameters parameters;
    if (stop_reading(link, err) != 0)
        return -1;
    postgres_encode(values, &parameters);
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
