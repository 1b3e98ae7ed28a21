/* A connection to PostgreSQL on which no wait is endless. */
#ifndef IOP_RUNTIME_DATABASE_POSTGRES_SESSION_H
#define IOP_RUNTIME_DATABASE_POSTGRES_SESSION_H

#include "runtime/base/error.h"
#include "schemas/records/input.h"

#include <libpq-fe.h>

/* The URL without its password and options, to be freed. NULL if it is malformed. */
char *iop_postgres_name(const char *url, struct iop_error *err);

/* Finish *connection whether or not this succeeds. */
int iop_postgres_connect(PGconn **connection, const char *url, iop_time timeout,
                         struct iop_error *err);

/* Sends what is waiting and gives the next result, which is NULL after a statement's last.
 * Fails if that is an error, or if the server is silent for `timeout`. */
int iop_postgres_receive(PGconn *connection, iop_time timeout, PGresult **result,
                         struct iop_error *err);

/* Fails with the connection's latest error. */
int iop_postgres_failed(const PGconn *connection, struct iop_error *err);

#endif
