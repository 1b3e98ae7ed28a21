#include "tools/top/text.h"

#include "runtime/base/calendar.h"
#include "runtime/base/names.h"
#include "runtime/output/best_view.h"
#include "runtime/output/text_table.h"
#include "schemas/formats/text.h"

#include <math.h>

enum { WIDEST_ID = 32, WIDEST_NAME = 24 };

#define RATES ">SHARE", ">READ/S", ">WRITE/S", ">OPS/S", ">META/S"
#define FIGURES RATES, "MAIN OP"

static const char *const titles[IOP_TOP_GROUPS][11] = {
    { "JOB", FIGURES, "USER", "PROGRAM", "ACCOUNT" },
    { "USER", FIGURES },
    { "ACCOUNT", FIGURES },
    { "PROGRAM", FIGURES },
    { "TARGET", RATES, ">R LAT", ">W LAT", ">M LAT", "MAIN OP" },
    { "NODE", FIGURES },
};

void iop_top_line(struct iop_buffer *out, enum iop_top_look look, const char *text) {
    iop_buffer_putc(out, (char)look);
    iop_write_printable(out, text);
    iop_buffer_putc(out, '\n');
}

static void take_line(struct iop_buffer *out, enum iop_top_look look, char *text) {
    iop_top_line(out, look, text);
    free(text);
}

static void add_figure(struct iop_text_table *grid, const struct iop_top_row *row,
                       struct iop_label label) {
    iop_text_cell(grid, iop_marked_label(label, row->who.estimate).text);
}

static void add_row(struct iop_text_table *grid, const struct iop_top_row *row, unsigned group) {
    static const char *const sums[] = { [IOP_TOP_OTHERS] = "(others)",
                                        [IOP_TOP_UNATTRIBUTED] = "(unattributed)",
                                        [IOP_TOP_TOTAL] = "(all)" };
    double share = 0;
    const char *sum = sums[row->kind], *operation = iop_top_main_operation(row, &share);
    char *main = operation ? iop_format("%s %s", operation, iop_percent_label(share).text) : NULL;
    iop_text_short_cell(grid, sum ? sum : row->id, WIDEST_ID);
    add_figure(grid, row, iop_percent_label(row->share));
    add_figure(grid, row, iop_size_label(row->rate[IOP_READ_BYTES]));
    add_figure(grid, row, iop_size_label(row->rate[IOP_WRITE_BYTES]));
    add_figure(grid, row, iop_count_label(row->amount[IOP_BY_OPS]));
    add_figure(grid, row, iop_count_label(row->amount[IOP_BY_META]));
    for (size_t i = 0; group == IOP_TOP_TARGET && i < IOP_COUNT_OF(row->latency); i++)
        add_figure(grid, row, iop_duration_label(row->latency[i]));
    iop_text_cell(grid, row->amount[IOP_BY_META] == 0 ? "" : main);
    const char *facts[] = { row->who.user, row->who.program, row->who.account };
    for (size_t i = 0; group == IOP_TOP_JOB && i < IOP_COUNT_OF(facts); i++)
        iop_text_short_cell(grid, sum ? "" : facts[i], WIDEST_NAME);
    free(main);
}

static void write_rows(struct iop_buffer *out, const struct iop_top_ranking *rows, unsigned group) {
    struct iop_text_table grid = { 0 };
    struct iop_buffer table = { 0 };
    iop_text_table_start(&grid, titles[group]);
    IOP_EACH (row, *rows)
        add_row(&grid, row, group);
    iop_text_table_flush(&grid, &table);
    for (char *rest = iop_buffer_text(&table), *line = NULL; *(line = strsep(&rest, "\n"));)
        iop_buffer_printf(out, "%c%s\n", line == table.data ? IOP_TOP_TITLES : IOP_TOP_PLAIN, line);
    iop_buffer_free(&table);
    iop_text_table_free(&grid);
}

/* The zone is in the first line, and so is the day unless it is another. */
static struct iop_label short_time_label(const struct iop_top_board *board, iop_time time) {
    enum { DATE = sizeof "2024-03-31 " - 1 };
    struct iop_label label = iop_time_label(time);
    if (strncmp(label.text, iop_time_label(board->time).text, DATE) == 0)
        memmove(label.text, label.text + DATE, sizeof label.text - DATE);
    return label;
}

static void write_heading(struct iop_buffer *out, const struct iop_top_board *board,
                          const struct iop_load *load, bool has_figures) {
    struct iop_buffer line = { 0 };
    bool is_client = strcmp(load->side, "client") == 0;
    iop_buffer_printf(&line, "%s, %s side", load->fs, load->side);
    if (has_figures)
        iop_buffer_printf(&line, "%s: the %s up to %s",
                          is_client && !iop_is_local_fs(load->fs) ? " (with cache hits)" : "",
                          iop_duration_label(iop_seconds(load->end - load->start)).text,
                          short_time_label(board, load->end).text);
    iop_top_line(out, IOP_TOP_PLAIN, "");
    iop_top_line(out, IOP_TOP_HEADING, iop_buffer_text(&line));
    iop_buffer_free(&line);
    if (load->end == IOP_NO_TIME)
        iop_top_line(out, IOP_TOP_WARNING,
                     "NO DATA: waiting for the second reading of its counters");
    else if (!iop_top_is_current(board, load))
        take_line(out, IOP_TOP_WARNING,
                  iop_format("NO DATA since %s (%s)%s", short_time_label(board, load->end).text,
                             iop_duration_label(iop_seconds(board->time - load->end)).text,
                             has_figures ? "; these figures are old" : ""));
    if (has_figures && load->heard < 0.995)
        take_line(out, IOP_TOP_WARNING,
                  iop_format("PARTIAL: only %s of the %s reported",
                             iop_percent_label(load->heard).text, is_client ? "nodes" : "targets"));
}

static void write_load(struct iop_buffer *out, const struct iop_top_board *board,
                       const struct iop_load *load, struct iop_top_choice choice) {
    bool has_figures = board->is_past ? iop_top_is_current(board, load) : load->end != IOP_NO_TIME;
    write_heading(out, board, load, has_figures);
    if (!has_figures)
        return;
    struct iop_top_ranking rows = iop_top_rank(load, choice);
    write_rows(out, &rows, choice.group);
    bool has_estimate = false;
    IOP_EACH (row, rows)
        has_estimate |= row->who.estimate;
    if (has_estimate)
        iop_top_line(out, IOP_TOP_PLAIN,
                     "~ is an estimate: it may be another job's I/O, as on a shared node.");
    if (rows.count > 1 && rows.item[1].kind == IOP_TOP_OTHERS)
        take_line(out, IOP_TOP_PLAIN,
                  iop_format("No %s is known for this load.", iop_top_groups[choice.group]));
    free(rows.item);
}

static void write_alerts(struct iop_buffer *out, const struct iop_top_board *board, size_t most) {
    size_t count = 0;
    IOP_EACH (entry, board->alerts) {
        const struct iop_alert *alert = entry->record.alert;
        if (iop_top_shows_alert(board, alert) && count++ < most)
            take_line(out, IOP_TOP_WARNING,
                      iop_format("%s %s since %s: %s", alert->severity ? alert->severity : "info",
                                 alert->rule ? alert->rule : "alert",
                                 short_time_label(board, alert->since).text,
                                 alert->summary ? alert->summary : ""));
    }
    if (count > most)
        take_line(out, IOP_TOP_WARNING, iop_format("and %zu more open alerts", count - most));
    if (count == 0 && board->loads.count > 0)
        iop_top_line(out, IOP_TOP_PLAIN, "No open alerts.");
}

static void write_board(struct iop_buffer *out, const struct iop_top_board *board,
                        struct iop_top_choice choice, size_t most_alerts) {
    take_line(out, IOP_TOP_HEADING,
              iop_format("%s, from %s: %ss by %s", iop_zoned_time_label(board->time).text,
                         board->origin, iop_top_groups[choice.group], iop_top_sorts[choice.sort]));
    if (*board->trouble.text)
        iop_top_line(out, IOP_TOP_WARNING, board->trouble.text);
    write_alerts(out, board, most_alerts);
    if (board->loads.count == 0)
        take_line(out, IOP_TOP_WARNING,
                  iop_format("NO DATA: no load%s%s is known%s", board->fs ? " of " : "",
                             board->fs ? board->fs : "", board->is_past ? " at that time" : ""));
    IOP_EACH (entry, board->loads)
        write_load(out, board, entry->record.load, choice);
}

static size_t lines_in(const struct iop_buffer *text) {
    size_t count = 0;
    for (size_t i = 0; i < text->size; i++)
        count += text->data[i] == '\n';
    return count;
}

void iop_top_text(struct iop_buffer *out, const struct iop_top_board *board,
                  struct iop_top_choice choice, size_t height) {
    if (height == 0) {
        write_board(out, board, choice, SIZE_MAX);
        return;
    }
    size_t most_alerts = IOP_MAX(height / 8, 1), fits = 1;
    struct iop_buffer trial = { 0 };
    for (size_t most = choice.limit ? IOP_MIN(choice.limit, height) : height; fits < most;) {
        choice.limit = (fits + most + 1) / 2;
        trial.size = 0;
        write_board(&trial, board, choice, most_alerts);
        if (lines_in(&trial) <= height)
            fits = choice.limit;
        else
            most = choice.limit - 1;
    }
    choice.limit = fits;
    write_board(out, board, choice, most_alerts);
    iop_buffer_free(&trial);
}
