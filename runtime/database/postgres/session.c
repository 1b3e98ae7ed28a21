#include "runtime/database/postgres/session.h"

#include "runtime/base/calendar.h"
#include "runtime/base/memory.h"
#include "schemas/formats/buffer.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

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

char *iop_postgres_name(const char *url, struct iop_error *err) {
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

int iop_postgres_failed(const PGconn *connection, struct iop_error *err) {
    return fail_in_one_line(PQerrorMessage(connection), err);
}

static void ignore_notice(void *context, const char *message) {
    (void)context;
    (void)message;
}

int iop_postgres_connect(PGconn **connection, const char *url, iop_time timeout,
                         struct iop_error *err) {
    char seconds[24];
    snprintf(seconds, sizeof seconds, "%" PRId64, timeout / IOP_SECOND);
    /* The URL overrides what stands before it. */
    const char *keys[] = { "connect_timeout", "fallback_application_name", "dbname",
                           "client_encoding", NULL };
    const char *values[] = { seconds, "iopulse", url, "UTF8", NULL };
    *connection = PQconnectdbParams(keys, values, true);
    if (PQstatus(*connection) != CONNECTION_OK || PQsetnonblocking(*connection, true) != 0)
        return iop_postgres_failed(*connection, err);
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
            return iop_postgres_failed(connection, err);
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
            return iop_postgres_failed(connection, err);
    }
    return 0;
}

int iop_postgres_receive(PGconn *connection, iop_time timeout, PGresult **result,
                         struct iop_error *err) {
    *result = NULL;
    if (wait_for_result(connection, timeout, err) != 0)
        return -1;
    PGresult *next = PQgetResult(connection);
    if (!next && PQstatus(connection) != CONNECTION_OK)
        return iop_postgres_failed(connection, err);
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
