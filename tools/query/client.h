/* Asks a running `iopulse serve` in place of a database, for users who have no access to that.
 * Each request has a MUNGE credential, or the token if $IOPULSE_TOKEN is set. Records come back as
 * they would from a query, so they are printed by the same code. */
#ifndef IOP_TOOLS_QUERY_CLIENT_H
#define IOP_TOOLS_QUERY_CLIENT_H

#include "runtime/database/query.h"
#include "tools/cli/command.h"

#include <stdio.h>

/* The section [client]. */
extern const struct iop_option iop_client_options[];

/* clang-format off */
#define IOP_CLIENT_FLAGS                                  \
    { "server", "client", "server", "URL" },              \
    { "munge-socket", "client", "munge_socket", "PATH" }
/* clang-format on */

struct iop_client;

/* Sets *client, or leaves it NULL if the command is to read a database. Returns an exit status. */
int iop_client_open(const struct iop_invocation *call, struct iop_client **client,
                    struct iop_error *err);
void iop_client_close(struct iop_client *client);

/* Adds a parameter to all later requests, unless its value is NULL. */
void iop_client_set(struct iop_client *client, const char *name, const char *value);

/* The same for each filter that is set, and the order. */
void iop_client_set_filters(struct iop_client *client, const struct iop_query *query);

/* Set the first two, as far as the request needs them. */
struct iop_client_answer {
    const struct iop_output *records;
    FILE *text;
    uint64_t count; /* of the records in the latest answer */
    bool has_more;  /* it named a next page */
};

/* `path` is below the server's address. The first page is 1. */
int iop_client_ask(struct iop_client *client, const char *path, uint64_t limit, uint64_t page,
                   struct iop_client_answer *answer, struct iop_error *err);

#endif
