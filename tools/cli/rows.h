/* Prints rows that are not records, such as the state of the topics, in any format. */
#ifndef IOP_TOOLS_CLI_ROWS_H
#define IOP_TOOLS_CLI_ROWS_H

#include "runtime/output/text_table.h"
#include "schemas/fields/field.h"
#include "tools/cli/command.h"

/* Set the first three, and leave the rest zero. */
struct iop_printout {
    enum iop_format format;
    const char *type;
    const char *const *titles; /* as for a grid; in lower case they are the fields' names */
    size_t count;
    struct iop_grid grid;
    struct iop_buffer text;
};

/* One value for each title. */
void iop_printout_add(struct iop_printout *rows, const struct iop_value *values);

/* Prints the rows, and frees them. */
void iop_printout_finish(struct iop_printout *rows);

#endif
