/* The JSON sink writes each record as one object on one line, so that a program can read the output
 * as it grows. */
#include "schemas/formats/json.h"
#include "runtime/output/printer.h"

static int write_record(void *self, const struct iop_record *record, struct iop_error *err) {
    struct iop_printer *printer = self;
    if (iop_printer_shows(printer, record))
        iop_json_record(&printer->text, record, printer->host.detail);
    return iop_printer_settle(printer, err);
}

const struct iop_sink iop_sink_json = {
    .plugin = { .name = "json",
                .summary = "Writes one JSON object per line.",
                .options = iop_printer_options,
                .size = sizeof(struct iop_printer),
                .release = iop_printer_release },
    .open = iop_printer_open,
    .write = write_record,
    .commit = iop_printer_commit,
};
