#include "tools/trends/charts.h"

#include "runtime/base/calendar.h"
#include "runtime/trends/study.h"
#include "tools/html/plot.h"

enum { CIRCLE_ROW = 48, BAR_ROW = 26, BAR = 16 };

static bool is_significant(const struct iop_record *record) {
    return record->type == IOP_CORRELATION && record->correlation->association.significant;
}

static size_t number_of_fs(const struct iop_findings *findings, const char *fs) {
    size_t number = 0;
    while (strcmp(findings->histories.item[number].fs, fs) != 0)
        number++;
    return number;
}

static void draw_vertical(const struct iop_plot *plot, double percent, const char *label,
                          bool stands_out) {
    iop_html(plot->page, "<line class=\"%s\" x1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"%.0f\"/>",
             stands_out ? "axis" : "", percent, percent, plot->height);
    iop_plot_tick(plot, percent, label, "");
}

/* Each file system has a line of its own within the row, so that fewer circles hide each other. */
static void draw_circle(struct iop_page *page, const struct iop_findings *findings,
                        const struct iop_correlation *correlation, size_t row) {
    const struct iop_association *found = &correlation->association;
    size_t fs = number_of_fs(findings, correlation->fs);
    double offset = 0.6 * (((double)fs + 0.5) / (double)findings->histories.count - 0.5);
    iop_html(page,
             "<circle class=\"c%zu\" cx=\"%.2f%%\" cy=\"%.1f\" r=\"%.1f\"><title>%s, %s to %s\n"
             "R = %.3f, p = %.2g, %zu probes</title></circle>",
             fs % IOP_COLOURS, 50 + 50 * found->r, ((double)row + 0.5 + offset) * CIRCLE_ROW,
             fmin(-0.5 * log10(fmax(found->p, 1e-300)), 14), correlation->fs,
             iop_date_label(correlation->start).text, iop_date_label(correlation->end).text,
             found->r, found->p, (size_t)found->n);
}

bool iop_draw_correlations(struct iop_page *page, const struct iop_findings *findings) {
    static const char *const ticks[] = { "−1", "−0.5", "0", "0.5", "1" };
    IOP_VECTOR(const char *) rows = { 0 };
    IOP_EACH (record, findings->records) {
        bool is_new = is_significant(record);
        IOP_EACH (row, rows)
            is_new = is_new && strcmp(*row, record->correlation->association.attribute) != 0;
        if (is_new)
            *IOP_PUSH(rows) = record->correlation->association.attribute;
    }
    if (rows.count == 0)
        return false;
    IOP_SORT(rows, iop_compare_versions);
    iop_html(page, "<div class=\"legend\">");
    for (size_t i = 0; i < findings->histories.count; i++)
        iop_html(page, "<span><i class=\"c%zu\"></i>%s</span>", i % IOP_COLOURS,
                 findings->histories.item[i].fs);
    iop_html(page, "</div>");
    struct iop_plot plot =
        iop_plot_begin_rows(page, "Correlation with the rate", rows.count, CIRCLE_ROW, true);
    for (size_t i = 0; i < IOP_COUNT_OF(ticks); i++)
        draw_vertical(&plot, 25.0 * (double)i, ticks[i], i == 2);
    for (size_t row = 0; row < rows.count; row++) {
        iop_html(page, "<line x2=\"100%%\" y1=\"%zu\" y2=\"%zu\"/>", (row + 1) * CIRCLE_ROW,
                 (row + 1) * CIRCLE_ROW);
        iop_plot_row_label(&plot, ((double)row + 0.5) * CIRCLE_ROW, rows.item[row]);
        IOP_EACH (record, findings->records)
            if (is_significant(record) &&
                strcmp(record->correlation->association.attribute, rows.item[row]) == 0)
                draw_circle(page, findings, record->correlation, row);
    }
    iop_plot_end(&plot, "Pearson's R");
    free(rows.item);
    return true;
}

static bool is_sum(const struct iop_record *record) {
    return record->type == IOP_CAUSE && !record->cause->fs;
}

static double share_of(const struct iop_cause *cause) {
    return (double)cause->hits / (double)cause->tests;
}

bool iop_draw_causes(struct iop_page *page, const struct iop_findings *findings) {
    size_t rows = 0, row = 0;
    double top = IOP_CHANCE_OF_CAUSE;
    IOP_EACH (record, findings->records) {
        rows += is_sum(record);
        top = is_sum(record) ? fmax(top, share_of(record->cause)) : top;
    }
    if (rows == 0)
        return false;
    top *= 1.6; /* room for the counts */
    iop_html(page,
             "<div class=\"legend\"><span><i class=\"c0\"></i>more often than by chance</span>"
             "<span><i class=\"c8\"></i>not significant</span></div>");
    struct iop_plot plot = iop_plot_begin_rows(page, "Transients with the attribute at its worst",
                                               rows, BAR_ROW, false);
    draw_vertical(&plot, 100 * IOP_CHANCE_OF_CAUSE / top, "chance, at most", true);
    IOP_EACH (record, findings->records) {
        if (!is_sum(record))
            continue;
        const struct iop_cause *cause = record->cause;
        double y = ((double)row++ + 0.5) * BAR_ROW, width = 100 * share_of(cause) / top;
        iop_plot_row_label(&plot, y, cause->attribute);
        iop_html(page,
                 "<rect class=\"column c%d\" y=\"%.0f\" width=\"%.2f%%\" height=\"%d\"><title>p = "
                 "%.2g</title></rect><text x=\"%.2f%%\" dx=\"5\" y=\"%.0f\">%s (%zu of %zu)</text>",
                 cause->significant ? 0 : IOP_COLOUR_REST, y - BAR / 2.0, width, BAR, cause->p,
                 fmax(width, 100 * IOP_CHANCE_OF_CAUSE / top), y + 4,
                 iop_percent_label(share_of(cause)).text, (size_t)cause->hits,
                 (size_t)cause->tests);
    }
    iop_plot_end(&plot, NULL);
    return true;
}
