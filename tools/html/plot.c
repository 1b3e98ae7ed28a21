#include "tools/html/plot.h"

#include "runtime/base/memory.h"

#include <math.h>

enum { USUAL_HEIGHT = 130, PIXELS_PER_STEP = 36 };

double iop_plot_level(const struct iop_chart *chart, size_t series, size_t point) {
    double level = chart->series[series].values[point];
    if (!chart->stacked || chart->series[series].mark != IOP_MARK_AREA)
        return level;
    for (size_t i = 0; i < series; i++) {
        double below = chart->series[i].values[point];
        if (chart->series[i].mark == IOP_MARK_AREA && isfinite(below))
            level = isfinite(level) ? level + below : below;
    }
    return level;
}

static double highest_of(const struct iop_chart *chart) {
    double highest = 0;
    for (size_t series = 0; series < chart->count; series++) {
        for (size_t point = 0; point < chart->points; point++) {
            double level = iop_plot_level(chart, series, point);
            highest = isfinite(level) ? fmax(highest, level) : highest;
        }
    }
    return highest;
}

/* 1, 2 or 5 times a power of ten, of the unit that the labels will have. */
static double round_step(enum iop_unit unit, double least) {
    bool is_binary = (unit == IOP_UNIT_BYTES || unit == IOP_UNIT_BYTE_RATE) && least > 1;
    double scale = is_binary ? pow(1024, floor(log(2 * least) / log(1024))) : 1;
    double power = pow(10, floor(log10(least / scale))), digit = least / scale / power * (1 - 1e-9);
    double step = scale * power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
    if (is_binary && step / scale > 150) /* so that a multiple is the next unit */
        step = scale * (step / scale > 300 ? 512 : 256);
    return unit == IOP_UNIT_COUNT || unit == IOP_UNIT_BYTES ? fmax(step, 1) : step;
}

static void draw_legend(struct iop_page *page, const struct iop_chart *chart, bool has_gaps) {
    if (chart->count < 2 && !has_gaps && chart->incident_count == 0)
        return;
    iop_html(page, "<div class=\"legend\">");
    for (size_t i = 0; chart->count > 1 && i < chart->count; i++) {
        const struct iop_chart_series *series = &chart->series[i];
        iop_html(page, "<span><i class=\"c%u%s\"></i>", series->colour,
                 series->mark == IOP_MARK_FAINT_AREA ? " pale" : "");
        size_t length = series->job ? strlen(series->job) : 0;
        bool begins_with_job = series->job && strncmp(series->name, series->job, length) == 0;
        if (series->job)
            iop_html_job(page, series->job);
        iop_html(page, "%s%s</span>", series->job && !begins_with_job ? " " : "",
                 series->name + (begins_with_job ? length : 0));
    }
    if (chart->incident_count > 0)
        iop_html(page, "<span><i class=\"shaded\"></i>incident</span>");
    iop_html(page,
             has_gaps ? "<span><i class=\"missing\"></i>data missing</span></div>" : "</div>");
}

struct iop_plot iop_plot_begin(struct iop_page *page, const struct iop_chart *chart,
                               bool has_gaps) {
    struct iop_plot plot = { page, chart, chart->top,
                             chart->height ? chart->height : USUAL_HEIGHT };
    double highest = plot.top > 0 ? plot.top : highest_of(chart);
    double steps = fmax(2, floor(plot.height / PIXELS_PER_STEP));
    double step = highest > 0 ? round_step(chart->unit, highest / steps) : 1;
    plot.top = plot.top > 0 ? plot.top : step * fmax(1, ceil(highest / step * (1 - 1e-9)));
    iop_html(page, "<figure><figcaption>%s", chart->title);
    if (chart->note)
        iop_html(page, " <span class=\"note\">%s</span>", chart->note);
    iop_html(page, "</figcaption>");
    draw_legend(page, chart, has_gaps);
    iop_html(page, "<svg class=\"plot titled\" height=\"%.0f\" role=\"img\" aria-label=\"%s\">",
             plot.height, chart->title);
    for (unsigned i = 0; i * step <= plot.top * (1 + 1e-9) && (i == 0 || highest > 0); i++) {
        double y = iop_plot_y(&plot, i * step);
        iop_html(page,
                 "<line x2=\"100%%\" y1=\"%.1f\" y2=\"%.1f\"/><text x=\"-8\" y=\"%.1f\" "
                 "text-anchor=\"end\">%s</text>",
                 y, y, y + 4, iop_unit_label(chart->unit, i * step).text);
    }
    return plot;
}

struct iop_plot iop_plot_begin_rows(struct iop_page *page, const char *title, size_t rows,
                                    unsigned row_height, bool has_axis_title) {
    struct iop_plot plot = { page, .height = (double)(rows * row_height) };
    iop_html(page,
             "<figure><figcaption>%s</figcaption><svg class=\"plot rows%s\" height=\"%.0f\" "
             "role=\"img\" aria-label=\"%s\">",
             title, has_axis_title ? " titled" : "", plot.height, title);
    return plot;
}

static bool continues_a_character(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

void iop_plot_row_label(const struct iop_plot *plot, double y, const char *label) {
    enum { HEAD = 12, TAIL = 7 };
    size_t length = strlen(label), head = length, tail = length;
    if (length > HEAD + TAIL + 2) {
        for (head = HEAD; head > 0 && continues_a_character(label[head]);)
            head--;
        for (tail = length - TAIL; continues_a_character(label[tail]);)
            tail++;
    }
    char *shown = iop_format("%.*s%s%s", (int)head, label, head < length ? "…" : "", label + tail);
    iop_html(plot->page, "<text x=\"-8\" y=\"%.0f\" text-anchor=\"end\">%s<title>%s</title></text>",
             y + 4, shown, label);
    free(shown);
}

void iop_plot_end(const struct iop_plot *plot, const char *axis_title) {
    if (axis_title)
        iop_html(plot->page, "<text x=\"50%%\" y=\"%.0f\" text-anchor=\"middle\">%s</text>",
                 plot->height + 35, axis_title);
    iop_html(plot->page, "</svg></figure>\n");
}

double iop_plot_y(const struct iop_plot *plot, double value) {
    return plot->height * (1 - fmax(0, fmin(value / plot->top, 1)));
}

void iop_plot_tick(const struct iop_plot *plot, double percent, const char *label,
                   const char *class) {
    iop_html(
        plot->page,
        "<g class=\"%s\"><line class=\"axis\" x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"%.0f\" y2=\"%.0f\"/>"
        "<text x=\"%.2f%%\" y=\"%.0f\" text-anchor=\"middle\">%s</text></g>",
        class, percent, percent, plot->height, plot->height + 4, percent, plot->height + 17, label);
}

void iop_plot_values(const struct iop_plot *plot, size_t point) {
    const struct iop_chart *chart = plot->chart;
    size_t known = 0, shown = 0;
    for (const struct iop_chart_series *series = chart->series;
         series < chart->series + chart->count; series++) {
        double value = series->values[point];
        known += isfinite(value) != 0;
        if (isfinite(value) && (value != 0 || chart->count <= 3)) {
            iop_html(plot->page, "\n%s: %s", series->name,
                     iop_exact_label(chart->unit, value).text);
            shown++;
        }
    }
    if (shown == 0)
        iop_html(plot->page, known ? "\nnone" : "\nno value");
}
