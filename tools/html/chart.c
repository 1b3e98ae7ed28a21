#include "tools/html/chart.h"

#include "runtime/base/calendar.h"
#include "runtime/base/memory.h"
#include "runtime/output/best_view.h"
#include "tools/html/plot.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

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

enum { MOST_TICKS = 8, USUAL_WIDTH = 1000 };

/* Below this share, what was observed says too little of the whole. */
static const double poorly_observed = 0.5;

static bool is_gap(const struct iop_chart *chart, size_t point) {
    if (chart->observed)
        return !(chart->observed[point] >= poorly_observed);
    for (size_t i = 0; i < chart->count; i++)
        if (isfinite(chart->series[i].values[point]))
            return false;
    return true;
}

static double bins_shown(const struct iop_chart *chart) {
    return (double)chart->points - chart->cut;
}

/* Where a bin begins. About in pixels, because Chromium smears a drawing that is stretched far. */
static size_t edge(const struct iop_chart *chart, size_t point) {
    double bins = bins_shown(chart);
    return (size_t)lround(fmin((double)point, bins) * fmax(floor(USUAL_WIDTH / bins), 1));
}

static void draw_gaps(const struct iop_plot *plot) {
    const struct iop_chart *chart = plot->chart;
    double unit = 100.0 / (double)edge(chart, chart->points);
    for (size_t first = 0, end = 0; first < chart->points; first = end + 1) {
        for (end = first; end < chart->points && is_gap(chart, end);)
            end++;
        if (end > first)
            iop_html(plot->page,
                     "<rect class=\"gap\" x=\"%.2f%%\" width=\"%.2f%%\" height=\"%.0f\"/>",
                     (double)edge(chart, first) * unit,
                     (double)(edge(chart, end) - edge(chart, first)) * unit, plot->height);
    }
}

/* However short, each is wide enough to be seen. */
static void shade_incidents(const struct iop_plot *plot, iop_time start, iop_time span) {
    const struct iop_chart *chart = plot->chart;
    for (size_t i = 0; i < chart->incident_count; i++) {
        double left = fmax(100 * (double)(chart->incidents[i].start - start) / (double)span, 0);
        double right = fmin(100 * (double)(chart->incidents[i].end - start) / (double)span, 100);
        if (left <= right)
            iop_html(plot->page,
                     "<rect class=\"shade\" x=\"%.2f%%\" width=\"%.2f%%\" height=\"%.0f\"/>", left,
                     fmax(right - left, 0.3), plot->height);
    }
}

/* As steps, because a value is a mean over its bin. */
static void draw_series(const struct iop_plot *plot, size_t index) {
    static const char *const classes[] = { "area", "line", "faint" };
    const struct iop_chart *chart = plot->chart;
    const struct iop_chart_series *series = &chart->series[index];
    bool is_filled = series->mark != IOP_MARK_LINE;
    double last = NAN;
    iop_html(plot->page, "<path class=\"%s c%u\" d=\"", classes[series->mark], series->colour);
    for (size_t i = 0; i <= chart->points; i++) {
        double level = i < chart->points ? iop_plot_level(chart, index, i) : (double)NAN;
        double y = isfinite(level) ? round(10 * iop_plot_y(plot, level)) / 10 : (double)NAN;
        size_t x = edge(chart, i);
        if (isnan(last) && !isnan(y))
            iop_html(plot->page, "M%zu %.4gV%.4g", x, is_filled ? plot->height : y, y);
        else if (!isnan(last) && y != last)
            iop_html(plot->page, "H%zuV%.4g", x, !isnan(y) ? y : is_filled ? plot->height : last);
        last = y;
    }
    iop_html(plot->page, "\"/>");
}

static struct iop_label format_time(iop_time time, const char *format) {
    struct iop_label label = { "" };
    struct tm fields;
    if (localtime_r(&(time_t){ time / IOP_SECOND }, &fields))
        strftime(label.text, sizeof label.text, format, &fields);
    return label;
}

static iop_time tick_step(iop_time span) {
    static const int seconds[] = {
        1,   2,    5,    10,   15,    30,    60,    120,   300,    600,
        900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 604800
    };
    for (size_t i = 0; i < IOP_COUNT_OF(seconds); i++)
        if (span <= MOST_TICKS * IOP_SECOND * seconds[i])
            return seconds[i] * IOP_SECOND;
    return iop_round_down(span / MOST_TICKS, 7 * IOP_DAY) + 7 * IOP_DAY;
}

static void draw_months(const struct iop_plot *plot, iop_time start, iop_time span) {
    int least = (int)(span / (31 * IOP_DAY) / MOST_TICKS) + 1;
    int step = least <= 4 ? least : least <= 6 ? 6 : (least + 11) / 12 * 12;
    struct tm first = { 0 };
    localtime_r(&(time_t){ start / IOP_SECOND }, &first);
    for (int month = 0;; month += step) {
        struct tm fields = {
            .tm_year = first.tm_year, .tm_mon = month, .tm_mday = 1, .tm_isdst = -1
        };
        iop_time time = mktime(&fields) * IOP_SECOND;
        if (time > start + span)
            break;
        if (time >= start)
            iop_plot_tick(plot, 100 * (double)(time - start) / (double)span,
                          format_time(time, "%b %Y").text, month / step % 2 ? "minor" : "");
    }
}

/* Ticks fall on round times of the local clock, also where that is put forward or back. */
void iop_plot_times(const struct iop_plot *plot, iop_time start, iop_time span) {
    if (span > 120 * IOP_DAY) {
        draw_months(plot, start, span);
        return;
    }
    iop_time step = tick_step(span), count = span / step;
    for (iop_time local = iop_round_down(start + iop_utc_offset(start) + step - 1, step);;
         local += step) {
        iop_time time = local - iop_utc_offset(local - iop_utc_offset(local));
        if (time > start + span)
            break;
        const char *format = local % IOP_DAY == 0 ? "%b %-d" : step < IOP_MINUTE ? "%T" : "%R";
        if (time >= start)
            iop_plot_tick(plot, 100 * (double)(time - start) / (double)span,
                          format_time(time, format).text,
                          count >= 4 && local / step % 2 ? "minor" : "");
    }
}

static void draw_hovers(const struct iop_plot *plot, iop_time start, iop_time bin,
                        const char *link) {
    const struct iop_chart *chart = plot->chart;
    struct iop_page *page = plot->page;
    iop_html(page, "<g class=\"hover\">");
    for (size_t i = 0; i < chart->points; i++) {
        iop_time time = start + (iop_time)i * bin;
        if (link)
            iop_buffer_printf(&page->html, "<a tabindex=\"-1\" href=\"%s%lld\">", link,
                              (long long)(time / IOP_SECOND));
        iop_html(page, "<rect x=\"%zu\" width=\"%zu\" height=\"%.0f\"><title>%s", edge(chart, i),
                 edge(chart, i + 1) - edge(chart, i), plot->height,
                 iop_zoned_time_label(time).text);
        iop_plot_values(plot, i);
        if (chart->observed && !(chart->observed[i] >= 0.995))
            iop_html(page, "\n%s observed", iop_percent_label(fmax(chart->observed[i], 0)).text);
        iop_html(page, link ? "</title></rect></a>" : "</title></rect>");
    }
    iop_html(page, "</g>");
}

void iop_draw_times(struct iop_page *page, const struct iop_chart *chart, iop_time start,
                    iop_time bin, const char *link) {
    bool has_gaps = false;
    if (chart->points == 0 || bin <= 0)
        return;
    for (size_t i = 0; i < chart->points; i++)
        has_gaps |= is_gap(chart, i);
    struct iop_plot plot = iop_plot_begin(page, chart, has_gaps);
    iop_time span = (iop_time)ceil(bins_shown(chart) * (double)bin);
    shade_incidents(&plot, start, span);
    draw_gaps(&plot);
    iop_plot_times(&plot, start, span);
    iop_html(page, "<svg viewBox=\"0 0 %zu %.0f\" preserveAspectRatio=\"none\" height=\"%.0f\">",
             edge(chart, chart->points), plot.height, plot.height);
    /* The top of a stack first, for the others to cover its foot; and lines over all. */
    for (size_t i = chart->count; i-- > 0;)
        if (chart->series[i].mark != IOP_MARK_LINE)
            draw_series(&plot, i);
    for (size_t i = 0; i < chart->count; i++)
        if (chart->series[i].mark == IOP_MARK_LINE)
            draw_series(&plot, i);
    draw_hovers(&plot, start, bin, link);
    iop_html(page, "</svg>");
    char *title = iop_format("from %s, means of %s", format_time(start, "%F %R %Z").text,
                             iop_duration_label(iop_seconds(bin)).text);
    iop_plot_end(&plot, chart->axis_title ? chart->axis_title : title);
    free(title);
}
