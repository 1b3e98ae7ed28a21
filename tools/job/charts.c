#include "tools/job/charts.h"

#include "runtime/output/best_view.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { LOW_PLOT = 72, MOST_COLUMNS = 64, TEXT_COLUMNS = 64 };

static const char *members_of(const struct iop_profile *profile) {
    return strcmp(profile->side, "server") == 0 ? "target" : "node";
}

/* NULL if the series is not there in full. */
static const double *values_of(const struct iop_timeline *timeline, enum iop_series series) {
    return timeline->series[series].count == timeline->series[IOP_SERIES_OBSERVED].count
               ? timeline->series[series].items
               : NULL;
}

static bool has_any(const struct iop_timeline *timeline, enum iop_series series) {
    const double *value = values_of(timeline, series);
    for (size_t i = 0; value && i < timeline->series[series].count; i++)
        if (value[i] > 0)
            return true;
    return false;
}

static void draw(struct iop_page *page, const struct iop_profile *profile, struct iop_chart chart) {
    const struct iop_timeline *timeline = &profile->timeline;
    double seconds = iop_seconds(profile->run.start - timeline->start) + profile->seconds;
    for (size_t i = 0; i < chart.count; i++)
        if (!chart.series[i].values)
            return;
    chart.points = timeline->series[IOP_SERIES_OBSERVED].count;
    chart.observed = values_of(timeline, IOP_SERIES_OBSERVED);
    chart.cut = fmin(fmax((double)chart.points - seconds / timeline->bin_seconds, 0), 0.999);
    iop_draw_times(page, &chart, timeline->start, (iop_time)(timeline->bin_seconds * 1e6), NULL);
}

static void draw_direction(struct iop_page *page, const struct iop_profile *profile) {
    const struct iop_timeline *timeline = &profile->timeline;
    const double *reads = values_of(timeline, IOP_SERIES_READ_SHARE);
    size_t count = reads ? timeline->series[IOP_SERIES_READ_SHARE].count : 0;
    double *writes = iop_alloc((count + 1) * sizeof *writes);
    for (size_t i = 0; i < count; i++)
        writes[i] = 1 - reads[i];
    const struct iop_chart_series series[] = { { .name = "read", reads, IOP_COLOUR_READ },
                                               { .name = "write", writes, IOP_COLOUR_WRITE } };
    draw(page, profile,
         (struct iop_chart){ .title = "Reads against writes",
                             .note = !timeline->series[IOP_SERIES_READ_OPS].items
                                         ? "share of bytes"
                                         : "share of requests",
                             .unit = IOP_UNIT_SHARE,
                             .top = 1,
                             .height = LOW_PLOT,
                             .series = series,
                             .count = 2,
                             .stacked = true });
    free(writes);
}

static void draw_spread(struct iop_page *page, const struct iop_profile *profile, unsigned d) {
    const struct iop_timeline *timeline = &profile->timeline;
    const struct iop_chart_series series[] = {
        { .name = "least", values_of(timeline, IOP_SERIES_READ_NODE_MIN + d), d, IOP_MARK_AREA },
        { .name = "mean",
          values_of(timeline, IOP_SERIES_READ_NODE_MEAN + d),
          IOP_COLOUR_INK,
          IOP_MARK_LINE },
        { .name = "highest",
          values_of(timeline, IOP_SERIES_READ_NODE_MAX + d),
          d,
          IOP_MARK_FAINT_AREA },
    };
    char *title =
        iop_format("%s per %s", d == IOP_READ ? "Reading" : "Writing", members_of(profile));
    if (has_any(timeline, IOP_SERIES_READ_NODE_MAX + d))
        draw(page, profile,
             (struct iop_chart){ .title = title,
                                 .unit = IOP_UNIT_BYTE_RATE,
                                 .height = LOW_PLOT,
                                 .series = series,
                                 .count = 3 });
    free(title);
}

static void draw_one(struct iop_page *page, const struct iop_profile *profile,
                     enum iop_series which, struct iop_chart chart) {
    chart.series = &(struct iop_chart_series){ .name = chart.title,
                                               values_of(&profile->timeline, which),
                                               which == IOP_SERIES_ACTIVE ? IOP_COLOUR_REST
                                                                          : IOP_COLOUR_META };
    chart.count = 1;
    chart.height = LOW_PLOT;
    draw(page, profile, chart);
}

/* The plots of figure 4.36 in El Sayed's thesis, on one time axis. */
static void draw_plots(struct iop_page *page, const struct iop_profile *profile) {
    const struct iop_timeline *timeline = &profile->timeline;
    if (timeline->series[IOP_SERIES_OBSERVED].count == 0)
        return;
    const struct iop_chart_series traffic[] = {
        { .name = "read", values_of(timeline, IOP_SERIES_READ_BYTES), IOP_COLOUR_READ },
        { .name = "write", values_of(timeline, IOP_SERIES_WRITE_BYTES), IOP_COLOUR_WRITE },
    };
    char *title = iop_format("Share of %ss active", members_of(profile));
    iop_html(page, "<section class=\"card aligned\">");
    draw(page, profile,
         (struct iop_chart){ .title = "Traffic",
                             .unit = IOP_UNIT_BYTE_RATE,
                             .series = traffic,
                             .count = 2,
                             .stacked = true });
    draw_direction(page, profile);
    draw_spread(page, profile, IOP_READ);
    draw_spread(page, profile, IOP_WRITE);
    draw_one(page, profile, IOP_SERIES_ACTIVE,
             (struct iop_chart){ .title = title, .unit = IOP_UNIT_SHARE, .top = 1 });
    enum iop_series metadata = iop_metadata_series(timeline);
    if (has_any(timeline, metadata))
        draw_one(page, profile, metadata,
                 (struct iop_chart){ .title = "Metadata operations",
                                     .note = metadata == IOP_SERIES_METADATA
                                                 ? "with opens and closes"
                                                 : "without opens and closes",
                                     .unit = IOP_UNIT_COUNT_RATE });
    iop_html(page, "</section>\n");
    free(title);
}

/* Each column shows the highest of its bins, so that no burst disappears. */
static void draw_text_series(struct iop_buffer *out, const char *title, struct iop_list series) {
    static const char *const bars[] = { "·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
    const double *value = series.items;
    size_t step = (series.count + TEXT_COLUMNS - 1) / TEXT_COLUMNS;
    double top = 0;
    for (size_t i = 0; i < series.count; i++)
        top = fmax(top, value[i]);
    if (top == 0)
        return;
    iop_buffer_printf(out, "  %-6s", title);
    for (size_t first = 0; first < series.count; first += step) {
        double high = NAN;
        for (size_t i = first; i < first + step && i < series.count; i++)
            high = fmax(high, value[i]);
        iop_buffer_puts(out, high >= 0 ? bars[(size_t)ceil(high / top * 8)] : "?");
    }
    iop_buffer_printf(out, "  up to %s\n", iop_rate_label(top).text);
}

static void draw_text_timeline(struct iop_buffer *out, const struct iop_timeline *timeline) {
    size_t bins = timeline->series[IOP_SERIES_OBSERVED].count;
    if (bins < 3)
        return;
    size_t step = (bins + TEXT_COLUMNS - 1) / TEXT_COLUMNS;
    iop_buffer_printf(out, "\n  Over time, %s to a column (\"·\" is none, \"?\" not observed):\n",
                      iop_duration_label(timeline->bin_seconds * (double)step).text);
    draw_text_series(out, "read", timeline->series[IOP_SERIES_READ_BYTES]);
    draw_text_series(out, "write", timeline->series[IOP_SERIES_WRITE_BYTES]);
}

void iop_draw_timeline(const struct iop_document *doc, const struct iop_profile *profile) {
    if (doc->page)
        draw_plots(doc->page, profile);
    else
        draw_text_timeline(doc->text, &profile->timeline);
}

struct columns {
    double value[IOP_DIRECTIONS][MOST_COLUMNS];
    struct iop_label label[MOST_COLUMNS];
};

static void draw_columns(struct iop_page *page, struct iop_chart chart,
                         const struct columns *columns, size_t first, const char *axis_title) {
    const char *labels[MOST_COLUMNS];
    for (size_t i = 0; i < chart.points; i++)
        labels[i] = columns->label[first + i].text;
    chart.series = (struct iop_chart_series[]){
        { .name = "read", columns->value[IOP_READ] + first, IOP_COLOUR_READ },
        { .name = "write", columns->value[IOP_WRITE] + first, IOP_COLOUR_WRITE }
    };
    chart.count = 2;
    iop_draw_columns(page, &chart, axis_title, labels);
}

void iop_draw_request_sizes(struct iop_page *page, const struct iop_profile *profile) {
    struct columns columns = { 0 };
    size_t first = MOST_COLUMNS, last = 0;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        const struct iop_size_bucket *bucket = profile->transfer[d].size_histogram.items;
        for (size_t i = 0; i < profile->transfer[d].size_histogram.count; i++) {
            size_t power = 63 - (size_t)__builtin_clzll(bucket[i].upto | 1);
            columns.value[d][power] += iop_count_as_real(bucket[i].ops);
            first = IOP_MIN(first, power);
            last = IOP_MAX(last, power);
        }
    }
    if (first > last)
        return;
    first = IOP_MIN(first, 12); /* from a page to a usual stripe at least, for scale */
    last = IOP_MAX(last, 22);
    for (size_t power = first; power <= last; power++)
        columns.label[power] = iop_unit_label(IOP_UNIT_BYTES, ldexp(1, (int)power));
    draw_columns(page,
                 (struct iop_chart){
                     .title = "Requests", .unit = IOP_UNIT_COUNT, .points = last - first + 1 },
                 &columns, first, "size, up to");
    if (iop_sizes_are_estimate(profile) && iop_view_of(profile).kind == IOP_VIEW_DARSHAN)
        iop_html(page, "<p class=\"note\">An estimate: Darshan keeps only ranges for all but the "
                       "commonest sizes.</p>");
    else if (iop_sizes_are_estimate(profile))
        iop_html(page, "<p class=\"note\">An estimate: without a histogram from the source, a "
                       "request counts at the mean size of its sample.</p>");
}

/* Of a wide job, a column is the busiest of the next so many, so that no outlier disappears. */
void iop_draw_nodes(struct iop_page *page, const struct iop_profile *profile,
                    const struct iop_node_totals *nodes) {
    size_t count = profile->by_node.count, step = (count + MOST_COLUMNS - 1) / MOST_COLUMNS,
           points = 0;
    struct columns columns;

    for (size_t i = 0; i < count; i += step, points++) {
        columns.value[IOP_READ][points] = iop_count_as_real(nodes[i].bytes[IOP_READ]);
        columns.value[IOP_WRITE][points] = iop_count_as_real(nodes[i].bytes[IOP_WRITE]);
        snprintf(columns.label[points].text, sizeof columns.label->text, "%zu", i + 1);
    }
    draw_columns(page,
                 (struct iop_chart){ .title = "Read and written",
                                     .unit = IOP_UNIT_BYTES,
                                     .points = points,
                                     .stacked = true },
                 &columns, 0, "rank, from the busiest");
}
