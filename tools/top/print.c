#include "tools/top/print.h"

#include "schemas/formats/json.h"
#include "tools/top/text.h"

#include <math.h>
#include <stdio.h>

/* clang-format off */
static const char *const fields[] = {
    "time", "fs", "side", "start", "end", "stale", "heard", "open_alerts",
    "kind", "id", "cluster", "job", "user", "account", "program",
    "share", "read_bytes", "write_bytes", "read_ops", "write_ops", "metadata",
    "main_operation", "main_operation_share", "estimate", NULL
};
/* clang-format on */

static struct iop_value real(double number) {
    return (struct iop_value){ .kind = isfinite(number) ? IOP_REAL : IOP_NULL, .real = number };
}

static struct iop_value moment(iop_time time) {
    return (struct iop_value){ .kind = time == IOP_NO_TIME ? IOP_NULL : IOP_TIME, .time = time };
}

static uint64_t alerts_on(const struct iop_top_board *board, const char *fs) {
    uint64_t count = 0;
    IOP_EACH (entry, board->alerts)
        count += iop_compare_text(entry->record.alert->fs, fs) == 0 &&
                 iop_top_shows_alert(board, entry->record.alert);
    return count;
}

static void add_load(struct iop_top_printer *printer, const struct iop_top_board *board,
                     const struct iop_load *load) {
    static const char *const kinds[] = { "unknown_id", "others", "unattributed", "total" };
    bool is_stale = !iop_top_is_current(board, load);
    uint64_t alerts = alerts_on(board, load->fs);
    struct iop_load nothing = { 0 };
    iop_record_clear(IOP_LOAD, &nothing);
    const struct iop_load *shown = is_stale && board->is_past ? &nothing : load;
    struct iop_top_ranking rows = iop_top_rank(shown, printer->choice);
    IOP_EACH (row, rows) {
        double share = 0;
        const char *operation = iop_top_main_operation(row, &share);
        const char *kind = row->kind < IOP_TOP_GROUPS ? iop_top_groups[row->kind]
                                                      : kinds[row->kind - IOP_TOP_GROUPS];
        /* clang-format off */
        iop_printout_add(&printer->rows, (struct iop_value[]){
            moment(board->time), iop_text_value(load->fs), iop_text_value(load->side),
            moment(shown->start), moment(shown->end), { IOP_BOOL, .truth = is_stale },
            real(shown->heard), iop_count_value(alerts),
            iop_text_value(kind), iop_text_value(row->id), iop_text_value(row->who.cluster),
            iop_text_value(row->who.job), iop_text_value(row->who.user),
            iop_text_value(row->who.account), iop_text_value(row->who.program),
            real(row->share), real(row->rate[IOP_READ_BYTES]), real(row->rate[IOP_WRITE_BYTES]),
            real(row->rate[IOP_READ_OPS]), real(row->rate[IOP_WRITE_OPS]),
            real(row->amount[IOP_BY_META]), iop_text_value(operation), real(share),
            { IOP_BOOL, .truth = row->who.estimate } });
        /* clang-format on */
    }
    free(rows.item);
}

static void print_rows(struct iop_top_printer *printer, const struct iop_top_board *board) {
    printer->rows.type = "top";
    printer->rows.titles = fields;
    IOP_EACH (entry, board->loads)
        add_load(printer, board, entry->record.load);
    IOP_EACH (entry, board->alerts)
        if (printer->rows.format == IOP_FORMAT_JSON &&
            iop_top_shows_alert(board, entry->record.alert))
            iop_json_record(&printer->rows.text, &entry->record, false);
    iop_printout_finish(&printer->rows);
    if (*board->trouble.text)
        iop_log("%s", board->trouble.text);
    else if (board->loads.count == 0)
        iop_log("no load is known%s", board->is_past ? " at that time" : "");
}

static void print_text(const struct iop_top_printer *printer, const struct iop_top_board *board) {
    struct iop_buffer text = { 0 };
    iop_top_text(&text, board, printer->choice, 0);
    if (printer->boards > 0)
        putchar('\n');
    for (char *rest = iop_buffer_text(&text), *line = NULL; *(line = strsep(&rest, "\n"));)
        puts(line + 1);
    iop_buffer_free(&text);
}

void iop_top_print(struct iop_top_printer *printer, const struct iop_top_board *board) {
    if (printer->rows.format == IOP_FORMAT_TABLE)
        print_text(printer, board);
    else
        print_rows(printer, board);
    printer->boards++;
}
