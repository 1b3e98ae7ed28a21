/* The base of the sinks that write text: JSON, CSV, tables and archives. It appends to a file or to
 * standard output, and takes back what was not committed, so that a restart leaves no half line and
 * no repeated one. */
#ifndef IOP_RUNTIME_OUTPUT_PRINTER_H
#define IOP_RUNTIME_OUTPUT_PRINTER_H

#include "runtime/plugin/contract.h"

/* The first member of the sink's own struct. The functions below are fit to be its callbacks. */
struct iop_printer {
    const char *path;
    struct iop_sink_host host;
    int fd;
    bool is_file;
    int64_t committed;      /* the file's size at the last commit */
    struct iop_buffer text; /* append here */
    struct iop_buffer tail; /* the file's unconfirmed end, while the text repeats it */
    size_t repeated;        /* of that */
};

extern const struct iop_option iop_printer_options[];

int iop_printer_open(void *self, const struct iop_sink_host *host, struct iop_sink_needs *needs,
                     struct iop_error *err);
int iop_printer_commit(void *self, const struct iop_position *positions, size_t count,
                       struct iop_error *err);

/* Takes back what a file got since the last commit, so that it has no half line and no repeat. */
void iop_printer_release(void *self);

bool iop_printer_shows(const struct iop_printer *printer, const struct iop_record *record);

/* Writes the text out once there is enough of it. */
int iop_printer_settle(struct iop_printer *printer, struct iop_error *err);

#endif
