#include "tools/html/plot.h"

#include "runtime/base/memory.h"
#include "runtime/output/best_view.h"

#include <math.h>
#include <stdio.h>

static struct iop_label with_ending(struct iop_label label, const char *ending) {
    strncat(label.text, ending, sizeof label.text - strlen(label.text) - 1);
    return label;
}

/* "2 GiB" for "2.00 GiB", where the zeros say nothing. */
static struct iop_label without_zeros(struct iop_label label) {
    char *point = strchr(label.text, '.'), *end = point ? point + 1 + strspn(point + 1, "0") : NULL;
    if (point && (*end < '0' || *end > '9'))
        memmove(point, end, strlen(end) + 1);
    return label;
}

struct iop_label iop_column_label(enum iop_unit unit, double value) {
    static struct iop_label (*const labels[])(double) = {
        iop_size_label,     iop_rate_label,    iop_count_label, iop_count_label,
        iop_duration_label, iop_percent_label, iop_ratio_label,
    };
    return with_ending(labels[unit](value),
                       unit == IOP_UNIT_COUNT_RATE && isfinite(value) ? "/s" : "");
}

struct iop_label iop_unit_label(enum iop_unit unit, double value) {
    return isfinite(value) ? without_zeros(iop_column_label(unit, value))
                           : (struct iop_label){ "–" };
}

struct iop_label iop_exact_label(enum iop_unit unit, double value) {
    static const char *const endings[] = { " B", " B/s", "", "/s", " s", "%", "" };
    struct iop_label label = { "" };
    char digits[32];
    value *= unit == IOP_UNIT_SHARE ? 100 : 1;
    if (!isfinite(value))
        return (struct iop_label){ "not known" };
    snprintf(digits, sizeof digits, value >= 1e4 && value < 1e20 ? "%.0f" : "%.5g", value);
    size_t whole = strspn(digits, "0123456789"), length = 0;
    for (size_t i = 0; digits[i]; i++) {
        if (i > 0 && i < whole && (whole - i) % 3 == 0)
            label.text[length++] = ',';
        label.text[length++] = digits[i];
    }
    return with_ending(label, endings[unit]);
}

void iop_html_marked_cell(struct iop_page *page, enum iop_unit unit, double value,
                          bool is_estimate) {
    is_estimate &= !isnan(value);
    iop_html(page, "<td class=\"n\" title=\"%s%s\">%s</td>", iop_exact_label(unit, value).text,
             is_estimate ? ", an estimate" : "",
             iop_marked_label(iop_unit_label(unit, value), is_estimate).text);
}

void iop_html_cell(struct iop_page *page, enum iop_unit unit, double value) {
    iop_html_marked_cell(page, unit, value, false);
}

void iop_html_bytes_cell(struct iop_page *page, const struct iop_profile *profile,
                         enum iop_direction direction) {
    iop_html_marked_cell(page, IOP_UNIT_BYTES,
                         iop_count_as_real(profile->transfer[direction].bytes),
                         iop_bytes_are_estimate(profile, direction));
}

static void draw_column(const struct iop_plot *plot, size_t series, size_t point, double left,
                        double width) {
    const struct iop_chart *chart = plot->chart;
    double value = chart->series[series].values[point],
           level = iop_plot_level(chart, series, point);
    double y = iop_plot_y(plot, level), height = fmax(iop_plot_y(plot, level - value) - y, 1);
    if (value > 0)
        iop_html(
            plot->page,
            "<rect class=\"column c%u\" x=\"%.2f%%\" width=\"%.2f%%\" y=\"%.1f\" height=\"%.1f\"/>",
            chart->series[series].colour, left, width, fmin(y, plot->height - height), height);
}

void iop_draw_columns(struct iop_page *page, const struct iop_chart *chart, const char *axis_title,
                      const char *const *labels) {
    enum { MOST_LABELS = 8 };
    struct iop_plot plot = iop_plot_begin(page, chart, false);
    size_t abreast = chart->stacked ? 1 : chart->count,
           every = (chart->points + MOST_LABELS - 1) / MOST_LABELS;
    double slot = 100.0 / (double)IOP_MAX(chart->points, 1),
           width = fmin(0.8 * slot / (double)IOP_MAX(abreast, 1), 8);
    for (size_t i = 0; i < chart->points; i++) {
        double middle = ((double)i + 0.5) * slot, left = middle - width * (double)abreast / 2;
        for (size_t s = 0; s < chart->count; s++)
            draw_column(&plot, s, i, left + width * (double)(chart->stacked ? 0 : s), width);
        if (i % every == 0)
            iop_plot_tick(&plot, middle, labels[i],
                          i / every % 2 && chart->points / every > 4 ? "minor" : "");
    }
    iop_html(page, "<g class=\"hover\">");
    for (size_t i = 0; i < chart->points; i++) {
        iop_html(page, "<rect x=\"%.2f%%\" width=\"%.2f%%\" height=\"%.0f\"><title>%s",
                 (double)i * slot, slot, plot.height, labels[i]);
        iop_plot_values(&plot, i);
        iop_html(page, "</title></rect>");
    }
    iop_html(page, "</g>");
    iop_plot_end(&plot, axis_title);
}
