/* The table sink prints records as aligned tables with units, for people. It begins a new table
 * when the type of record changes, and adds a note where figures are estimates or include cache
 * hits. */
#include "runtime/alerts/severity.h"
#include "runtime/hpc/lustre_throttle.h"
#include "runtime/output/best_view.h"
#include "runtime/output/printer.h"
#include "schemas/formats/text.h"
#include "sinks/table/rows.h"

/* Rows are held back to find the columns' widths, but not without bound. */
enum { MOST_CELLS_HELD = 200000 };

struct table {
    struct iop_printer printer;
    struct iop_text_table grid;
    bool note_due, noted;
    bool has_estimate, has_explained;
};

/* A node's own disks count what reached them. Other clients count what programs asked for. */
static bool includes_cache_hits(const struct iop_record *record) {
    const char *side = record->type == IOP_TOTALS ? record->totals->side
                       : record->type == IOP_LOAD ? record->load->side
                                                  : "";
    if (strcmp(side, "client") != 0)
        return false;
    return !iop_is_local_fs(record->type == IOP_TOTALS ? record->totals->fs : record->load->fs);
}

static void write_line(struct iop_buffer *out, const char *title, const char *text) {
    if (!text)
        return;
    iop_buffer_puts(out, title);
    iop_write_printable(out, text);
    iop_buffer_putc(out, '\n');
}

/* What has no room in an alert's row. */
static void write_alert_detail(struct table *self, const struct iop_alert *alert) {
    struct iop_buffer *out = &self->printer.text;
    iop_text_table_flush(&self->grid, out);
    write_line(out, "  Id: ", alert->id);
    write_line(out, "  Account: ", alert->account);
    write_line(out, "  Advice: ", alert->advice);
    write_line(out, "  Page: ", alert->link);
    iop_throttle_write(out, alert);
    iop_buffer_putc(out, '\n');
}

static int write_row(void *instance, const struct iop_record *record, struct iop_error *err) {
    struct table *self = instance;
    const struct iop_row_layout *layout = iop_row_layout_of(record->type);
    if (!layout || !iop_printer_shows(&self->printer, record))
        return 0;
    if (layout->titles != self->grid.titles) {
        iop_text_table_flush(&self->grid, &self->printer.text);
        if (self->grid.titles)
            iop_buffer_putc(&self->printer.text, '\n');
        iop_text_table_start(&self->grid, layout->titles);
        for (size_t i = 0; layout->widths && i < self->grid.columns; i++)
            self->grid.widths.item[i] = IOP_MAX(self->grid.widths.item[i], layout->widths[i]);
    }
    layout->add(&self->grid, record);
    if (record->type == IOP_ALERT && self->printer.host.detail &&
        iop_alert_is_firing(record->alert))
        write_alert_detail(self, record->alert);
    self->note_due |= includes_cache_hits(record);
    for (enum iop_direction d = 0; record->type == IOP_PROFILE && d < IOP_DIRECTIONS; d++)
        self->has_estimate |= iop_bytes_are_estimate(record->profile, d);
    if (self->grid.count >= MOST_CELLS_HELD)
        iop_text_table_flush(&self->grid, &self->printer.text);
    return iop_printer_settle(&self->printer, err);
}

static int commit(void *instance, const struct iop_position *positions, size_t count,
                  struct iop_error *err) {
    struct table *self = instance;
    iop_text_table_flush(&self->grid, &self->printer.text);
    if (self->note_due && !self->noted)
        iop_buffer_puts(
            &self->printer.text,
            "\nClient counters include cache hits: less may have reached the servers.\n");
    self->noted = self->note_due;
    if (self->has_estimate && !self->has_explained)
        iop_buffer_puts(
            &self->printer.text,
            "\n~ marks a row of estimates; \"iopulse job\" gives their bounds and the reason.\n");
    self->has_explained = self->has_estimate;
    return iop_printer_commit(self, positions, count, err);
}

static void release(void *self) {
    iop_printer_release(self);
    iop_text_table_free(&((struct table *)self)->grid);
}

const struct iop_sink iop_sink_table = {
    .plugin = { .name = "table",
                .summary = "Writes aligned tables with units, for people.",
                .options = iop_printer_options,
                .size = sizeof(struct table),
                .release = release },
    .open = iop_printer_open,
    .write = write_row,
    .commit = commit,
};
