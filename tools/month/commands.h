/* The parts of `iopulse report` and `iopulse filesystems` that look back over months. Both return
 * an exit status. */
#ifndef IOP_TOOLS_MONTH_COMMANDS_H
#define IOP_TOOLS_MONTH_COMMANDS_H

#include "tools/cli/command.h"

/* Writes the report of the month in `text` to a file, into a folder that exists, or with NULL to
 * the standard output. */
int iop_report_month(const struct iop_invocation *call, const char *text, const char *out,
                     struct iop_error *err);

/* Prints each file system's forecasts as sentences, JSON or CSV. With `is_aside`, they follow a
 * table, and those that lack the history are left out. */
int iop_print_forecasts(const struct iop_invocation *call, bool is_aside, struct iop_error *err);

#endif
