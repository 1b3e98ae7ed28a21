/* The two forms of mmdf's output: the ordinary table, and the fields of -Y. */
#ifndef IOP_PRODUCERS_MMDF_FORMS_H
#define IOP_PRODUCERS_MMDF_FORMS_H

#include "runtime/base/cells.h"
#include "runtime/base/error.h"

enum iop_mmdf_field {
    IOP_MMDF_DISK,
    IOP_MMDF_SIZE,
    IOP_MMDF_HOLDS_METADATA,
    IOP_MMDF_HOLDS_DATA,
    IOP_MMDF_FREE,
    IOP_MMDF_CLOSED, /* "*" if it takes no new blocks; the only one that may be missing */
    IOP_MMDF_INODES_USED,
    IOP_MMDF_INODES_MOST,
    IOP_MMDF_FIELDS
};

/* Starts out zeroed. Free `cells.item` when done. */
struct iop_mmdf_form {
    size_t column[IOP_MMDF_FIELDS]; /* by the headers of -Y; 0 until they are seen */
    struct iop_cells cells;
    enum { IOP_MMDF_NO_TABLE, IOP_MMDF_IN_KB, IOP_MMDF_ROUNDED } table;
    char inodes_used[32];
};

bool iop_mmdf_is_header(const char *line);

/* Sets the fields of a disk, or those of the inodes, or none. */
int iop_mmdf_split(struct iop_mmdf_form *form, char *line, const char **field,
                   struct iop_error *err);

#endif
