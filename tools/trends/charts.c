#include "tools/trends/charts.h"

#include "runtime/base/calendar.h"
#include "runtime/trends/analysis.h"
#include "runtime/trends/moving_average.h"
#include "tools/html/plot.h"

enum { MOST_BINS = 400, SHADES = 10, MAP_ROW = 16, WIDTH = 1000 };

void iop_trend_charts_style(struct iop_page *page) {
    /* From dark to light, as in the paper, so that it reads without colours too. */
    static const char *const shades[SHADES] = { "1a0b3b", "3b1c6e", "5b2a86", "82307f", "ab3a6f",
                                                "d04f58", "e8743f", "f3a03c", "f5cb5c", "f7f0a8" };
    iop_html(page, "<style>");
    for (unsigned i = 0; i < SHADES; i++)
        iop_html(page, ".s%u{--c:#%s}", i, shades[i]);
    iop_html(
        page,
        ".cells{shape-rendering:crispEdges}.plot .cells path{stroke:none}"
        ".scale{gap:0;margin-bottom:10px;align-items:center}.scale span{margin:0 6px}"
        ".scale>i{width:16px;margin:0;border-radius:0}"
        ".plot .dots{stroke-width:3;stroke-linecap:round;opacity:.6}"
        ".plot .thick{stroke-width:2.2}.plot .mean{stroke-dasharray:5 4;stroke-width:1}"
        ".region{fill:var(--c);fill-opacity:.25;stroke:var(--card)}.region.bare{fill-opacity:0}"
        ".region:hover{fill-opacity:.45}"
        ".plot circle{fill:var(--c);fill-opacity:.45;stroke:var(--c)}</style>\n");
}

struct iop_trend_axis iop_trend_axis_of(const struct iop_findings *findings) {
    iop_time first = IOP_TIME_LIMIT, last = 0;
    IOP_EACH (history, findings->histories) {
        IOP_EACH (series, history->series) {
            first = IOP_MIN(first, series->probes.item[0].time);
            last = IOP_MAX(last, iop_latest_probe(series)->time);
        }
    }
    iop_time unit = last - first < IOP_DAY / 2 ? IOP_HOUR : IOP_DAY, offset = iop_utc_offset(first);
    struct iop_trend_axis axis = { .start = iop_round_down(first + offset, unit) - offset };
    axis.bin = unit * ((last - axis.start) / unit / MOST_BINS + 1);
    axis.span = axis.bin * ((last - axis.start) / axis.bin + 1);
    return axis;
}

static double part_of(struct iop_trend_axis axis, iop_time time) {
    return (double)(time - axis.start) / (double)axis.span;
}

void iop_draw_probe_scale(struct iop_page *page) {
    iop_html(page, "<div class=\"legend scale\"><span>0</span>");
    for (unsigned i = 0; i < SHADES; i++)
        iop_html(page, "<i class=\"s%u\"></i>", i);
    iop_html(page, "<span>100%% of the series' peak</span><span><i class=\"missing\"></i>no "
                   "probe</span></div>");
}

/* A bin with several probes shows their mean. */
static void draw_cells(struct iop_page *page, const struct iop_curve *curve,
                       struct iop_trend_axis axis) {
    for (size_t first = 0, end = 0; first < curve->count; first = end) {
        iop_time time = curve->point[first].probe->time, bin = (time - axis.start) / axis.bin;
        while (end < curve->count && (curve->point[end].probe->time - axis.start) / axis.bin == bin)
            end++;
        double fraction = iop_stretch_mean(
            (struct iop_stretch){ curve->point + first, .end = curve->point + end });
        iop_html(page, "<path class=\"s%u\" d=\"M%d 0h1v1h-1\"><title>%s: %s, %s",
                 IOP_MIN((unsigned)(fraction * SHADES), SHADES - 1U), (int)bin,
                 (axis.bin < IOP_DAY ? iop_time_label : iop_date_label)(time).text,
                 iop_probe_rate_label(curve->name.op, fraction * curve->peak).text,
                 iop_percent_label(fraction).text);
        if (end - first > 1)
            iop_html(page, " (mean of %zu)", end - first);
        iop_html(page, "</title></path>");
    }
}

void iop_draw_probe_map(struct iop_page *page, const struct iop_findings *findings,
                        const struct iop_probe_history *history, struct iop_trend_axis axis) {
    struct iop_plot plot =
        iop_plot_begin_rows(page, history->fs, history->series.count, MAP_ROW, false);
    iop_html(page, "<rect class=\"gap\" width=\"100%%\" height=\"%.0f\"/>", plot.height);
    iop_plot_times(&plot, axis.start, axis.span);
    for (size_t row = 0; row < history->series.count; row++) {
        const struct iop_probe_series *series = &history->series.item[row];
        struct iop_curve curve = iop_curve_of(history, series, &findings->settings);
        char *label = iop_format("%s %s", series->motif, series->op);
        iop_plot_row_label(&plot, ((double)row + 0.5) * MAP_ROW, label);
        iop_html(page,
                 "<svg class=\"cells\" y=\"%zu\" height=\"%d\" viewBox=\"0 0 %d 1\" "
                 "preserveAspectRatio=\"none\">",
                 row * MAP_ROW, MAP_ROW, (int)(axis.span / axis.bin));
        draw_cells(page, &curve, axis);
        iop_html(page, "</svg>\n");
        free(label);
        free(curve.point);
    }
    iop_plot_end(&plot, NULL);
}

static bool is_of_region(const struct iop_record *record, const struct iop_region *region) {
    return record->type == IOP_CORRELATION && iop_is_pool(&region->series) &&
           record->correlation->start == region->start &&
           record->correlation->association.significant &&
           strcmp(record->correlation->fs, region->series.fs) == 0;
}

/* The study gives a region's correlations right after it. */
static void draw_region(const struct iop_plot *plot, const struct iop_record_list *records,
                        const struct iop_record *record, struct iop_trend_axis axis) {
    const struct iop_region *region = record->region;
    struct iop_buffer found = { 0 };
    while (++record < records->item + records->count && record->type == IOP_CORRELATION)
        if (is_of_region(record, region))
            iop_buffer_printf(&found, "; %s, R = %.2f", record->correlation->association.attribute,
                              record->correlation->association.r);
    double left = 100 * part_of(axis, region->start);
    iop_html(plot->page,
             "<rect class=\"region %s\" x=\"%.2f%%\" width=\"%.2f%%\" height=\"%.0f\"><title>%s to "
             "%s: %s the long average, at %s of peak%s</title></rect>",
             found.size                           ? "c4"
             : strcmp(region->side, "below") == 0 ? "c8"
                                                  : "c8 bare",
             left, fmax(100 * part_of(axis, region->end) - left, 0.1), plot->height,
             iop_date_label(region->start).text, iop_date_label(region->end).text, region->side,
             iop_percent_label(region->fraction).text, iop_buffer_text(&found));
    iop_buffer_free(&found);
}

static bool is_same_series(const struct iop_series_name *a, const struct iop_series_name *b) {
    return strcmp(a->fs, b->fs) == 0 && strcmp(a->motif, b->motif) == 0 &&
           strcmp(a->op, b->op) == 0;
}

static void draw_dots(const struct iop_plot *plot, const struct iop_curve *curve,
                      struct iop_trend_axis axis) {
    iop_html(plot->page, "<path class=\"dots c8\" d=\"");
    for (size_t i = 0; i < curve->count; i++)
        iop_html(plot->page, "M%.0f %.0fh0", WIDTH * part_of(axis, curve->point[i].probe->time),
                 iop_plot_y(plot, curve->point[i].fraction));
    iop_html(plot->page, "\"/>");
}

/* The line breaks where there were no probes for `gap`, and has one point to a pixel. */
static void draw_average(const struct iop_plot *plot, const struct iop_curve *curve, bool is_short,
                         struct iop_trend_axis axis, iop_time gap) {
    double last_x = NAN;
    iop_html(plot->page, "<path class=\"line %s\" d=\"", is_short ? "thick c1" : "c0");
    for (const struct iop_curve_point *at = curve->point; at < curve->point + curve->count; at++) {
        double x = round(WIDTH * part_of(axis, at->probe->time));
        bool begins = at == curve->point || at->probe->time - at[-1].probe->time > gap;
        if (begins || x != last_x)
            iop_html(plot->page, "%s%.0f %.1f", begins ? "M" : "L", x,
                     iop_plot_y(plot, is_short ? at->short_average : at->long_average));
        last_x = x;
    }
    iop_html(plot->page, "\"/>");
}

void iop_draw_averages(struct iop_page *page, const struct iop_findings *findings,
                       const struct iop_probe_history *history,
                       const struct iop_probe_series *series, struct iop_trend_axis axis) {
    struct iop_curve curve = iop_curve_of(history, series, &findings->settings);
    char *title = series ? iop_format("%s %s", series->motif, series->op) : iop_strdup(history->fs);
    char *note = series
                     ? iop_format("100%% is %s", iop_probe_rate_label(series->op, curve.peak).text)
                     : NULL;
    const struct iop_chart chart = { title, note, IOP_UNIT_SHARE, .top = 1,
                                     .height = series ? 110 : 180 };
    struct iop_plot plot = iop_plot_begin(page, &chart, false);
    iop_plot_times(&plot, axis.start, axis.span);
    IOP_EACH (record, findings->records)
        if (record->type == IOP_REGION && is_same_series(&record->region->series, &curve.name))
            draw_region(&plot, &findings->records, record, axis);
    iop_html(page,
             "<svg viewBox=\"0 0 %d %.0f\" preserveAspectRatio=\"none\" height=\"%.0f\" "
             "pointer-events=\"none\">",
             WIDTH, plot.height, plot.height);
    draw_dots(&plot, &curve, axis);
    iop_html(page, "<path class=\"line mean c9\" d=\"M0 %.1fH%d\"/>", iop_plot_y(&plot, curve.mean),
             WIDTH);
    draw_average(&plot, &curve, false, axis, findings->settings.short_width);
    draw_average(&plot, &curve, true, axis, findings->settings.short_width);
    iop_html(page, "</svg>");
    iop_plot_end(&plot, NULL);
    free(title);
    free(note);
    free(curve.point);
}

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
