/* A copy of a live file has no clock that can be trusted. A line before it, or its name, says when
 * and where it was taken. docs/sources.md gives the forms. */
#ifndef IOP_RUNTIME_INPUT_SNAPSHOT_STAMP_H
#define IOP_RUNTIME_INPUT_SNAPSHOT_STAMP_H

#include "runtime/parsing/repeated_hour.h"
#include "runtime/plugin/contract.h"

struct iop_stamp {
    iop_time time;               /* or IOP_NO_TIME */
    const struct iop_name *node; /* or NULL */
};

/* Where a stamp with a keyword begins in the line, or NULL. After a crash that can be its middle.
 */
char *iop_find_stamp(char *line);

/* Whether the line is a time and nothing else, as `date` prints it. */
bool iop_is_bare_stamp(const char *line);

/* The order of a file's stamps, which settles those in the hour that repeats in autumn. Starts out
 * zeroed. */
struct iop_stamp_order {
    struct iop_repeated_hour hour;
    uint64_t count;
    bool is_known;
};

/* Takes what either of those found. The node stays if the line names none. A time that remains
 * ambiguous is IOP_UNCLEAR. */
int iop_read_stamp(char *text, const struct iop_producer_host *host, struct iop_stamp_order *order,
                   struct iop_stamp *stamp, struct iop_error *err);

/* Sets what the path tells. */
int iop_stamp_of_path(const char *path, struct iop_names *names, struct iop_stamp *stamp,
                      struct iop_error *err);

#define IOP_NODE_IN_PATH "%n"

/* `given` itself, unless it is a piece of a path such as "logs/%n/": then what the path has in that
 * place, or NULL. */
const struct iop_name *iop_node_of_path(const char *path, const struct iop_name *given,
                                        struct iop_names *names);

/* The NAME of a line "==> NAME <==", in place; or NULL. */
const char *iop_part_named_by(char *line, size_t length);

#endif
