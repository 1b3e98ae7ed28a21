/* The folder of a report. Its pages end with a mark that has their name, and no other file is ever
 * replaced or removed: not even a copy of a page. */
#ifndef IOP_TOOLS_HTML_REPORT_FOLDER_H
#define IOP_TOOLS_HTML_REPORT_FOLDER_H

#include "runtime/base/error.h"
#include "runtime/base/map.h"
#include "schemas/formats/buffer.h"

bool iop_folder_has(const char *folder, const char *name);

/* Fails if something other than a page has this name. */
int iop_folder_check(const char *folder, const char *name, struct iop_error *err);

/* Marks the page, and puts it in place at once. */
int iop_folder_write(const char *folder, const char *name, struct iop_buffer *html,
                     struct iop_error *err);

/* Removes the pages whose names are not among the keys. */
void iop_folder_sweep(const char *folder, const struct iop_map *names);

#endif
