/* Opens the database and reads the [query] settings for the commands that show stored results, so
 * that all of them take the same filters. */
#ifndef IOP_TOOLS_QUERY_QUERY_FLAGS_H
#define IOP_TOOLS_QUERY_QUERY_FLAGS_H

#include "runtime/database/query.h"
#include "tools/cli/command.h"

/* The section [query], which fills a struct iop_query. */
extern const struct iop_option iop_query_options[];

/* An option's check that a text is client or server. */
int iop_check_side(const char *text, struct iop_error *err);

struct iop_query iop_query_of_flags(const struct iop_invocation *call);

/* Opens what --db names, and fills the query from the flags. Returns an exit status.
 * Close the database either way. */
int iop_open_stored(const struct iop_invocation *call, struct iop_database *db,
                    struct iop_query *query, struct iop_error *err);

#endif
