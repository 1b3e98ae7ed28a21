/* Draws the part of a job's page that comes from its trace: the access patterns, the advice on
 * layout, and charts of the requests. The job's text only mentions a trace, because `iopulse
 * signature` prints it in full. */
#include "tools/html/plot.h"
#include "tools/job/charts.h"
#include "tools/signature/text.h"

#include <math.h>

static const char *const directions[] = { "read", "write" };

static void show_facts(struct iop_page *page, const struct iop_trace_summary *trace) {
    struct iop_buffer facts = { 0 };
    iop_write_trace_facts(&facts, trace);
    for (char *rest = iop_buffer_text(&facts), *line = NULL; (line = strsep(&rest, "\n")) && *line;)
        iop_html(page, "<p>%s</p>", line);
    iop_buffer_free(&facts);
}

static const char *last_part(const char *path) {
    const char *slash = path ? strrchr(path, '/') : NULL;
    return slash ? slash + 1 : path;
}

static void show_group(struct iop_page *page, const struct iop_signature_group *group) {
    const struct iop_traits *traits = &group->traits;
    iop_html(page, "<tr><td>%s</td><td title=\"%s\">%s</td><td class=\"n\">%s</td>", traits->op,
             traits->notation, iop_pattern_label(traits).text, iop_request_size_label(traits).text);
    iop_html_cell(page, IOP_UNIT_BYTES, iop_count_as_real(traits->stride));
    iop_html_cell(page, IOP_UNIT_COUNT, iop_count_as_real(traits->requests));
    iop_html_cell(page, IOP_UNIT_BYTES, iop_count_as_real(traits->bytes));
    iop_html_cell(page, IOP_UNIT_COUNT, iop_count_as_real(traits->processes));
    iop_html_cell(page, IOP_UNIT_COUNT, iop_count_as_real(group->files));
    iop_html(page, "<td title=\"%s\">%s</td></tr>\n", traits->file, last_part(traits->file));
}

static void show_groups(struct iop_page *page, const struct iop_trace_summary *trace,
                        const char *scope, const char *title) {
    static const char *const titles[] = { "Operation",    "Pattern", ">Size",      ">Stride",
                                          ">Requests",    ">Bytes",  ">Processes", ">Files",
                                          "Largest file", NULL };
    const struct iop_signature_group *groups = trace->groups.items, *first = NULL;
    for (size_t i = 0; i < trace->groups.count; i++) {
        if (iop_compare_text(groups[i].traits.scope, scope) != 0)
            continue;
        if (!first) {
            first = &groups[i];
            iop_html(page, "<h3>%s <span class=\"note\">%s signatures</span></h3>", title, scope);
            iop_html_table(page, titles);
        }
        show_group(page, &groups[i]);
    }
    if (!first)
        return;
    iop_html_table_end(page);
    iop_html(page, "<p class=\"note\">The first: <code>%s</code></p>\n", first->traits.notation);
}

/* A trace may last a millisecond, and may have no date, so its axis counts from its start. */
static void end_plot(const struct iop_plot *plot, double seconds) {
    double power = pow(10, floor(log10(seconds / 3))), digit = seconds / 3 / power;
    double step = power * (digit < 2 ? 1 : digit < 5 ? 2 : 5);
    for (unsigned i = 0; i * step <= seconds; i++)
        iop_plot_tick(plot, 100 * i * step / seconds,
                      iop_exact_label(IOP_UNIT_RATIO, i * step).text, "");
    iop_plot_end(plot, "seconds since the first request");
}

static double seconds_of(const struct iop_trace_summary *trace) {
    return iop_seconds(IOP_MAX(trace->end - trace->start, 1));
}

static void draw_bandwidth(struct iop_page *page, const struct iop_trace_summary *trace) {
    struct iop_chart_series series[IOP_DIRECTIONS];
    struct iop_chart chart = { .title = "Bandwidth",
                               .unit = IOP_UNIT_BYTE_RATE,
                               .points = SIZE_MAX,
                               .series = series,
                               .count = IOP_DIRECTIONS,
                               .stacked = true };
    double seconds = seconds_of(trace), early = iop_seconds(trace->start - trace->bins_start);
    for (unsigned d = 0; d < IOP_DIRECTIONS; d++) {
        series[d] = (struct iop_chart_series){ directions[d], trace->transfer[d].bandwidth.items, d,
                                               IOP_MARK_AREA, NULL };
        chart.points = IOP_MIN(chart.points, trace->transfer[d].bandwidth.count);
    }
    struct iop_plot plot = iop_plot_begin(page, &chart, false);
    for (size_t i = 0; i < chart.points; i++) {
        double left = fmax((double)i * trace->bin_seconds - early, 0) / seconds;
        double right = fmin((double)(i + 1) * trace->bin_seconds - early, seconds) / seconds;
        for (unsigned d = 0; d < IOP_DIRECTIONS; d++) {
            double level = iop_plot_level(&chart, d, i), value = series[d].values[i];
            double height = fmax(iop_plot_y(&plot, level - value) - iop_plot_y(&plot, level), 1);
            if (!(value > 0))
                continue;
            iop_html(page,
                     "<rect class=\"column c%u\" shape-rendering=\"crispEdges\" x=\"%.2f%%\" "
                     "width=\"%.2f%%\" y=\"%.1f\" "
                     "height=\"%.1f\"><title>%s: %s</title></rect>",
                     d, 100 * left, 100 * fmax(right - left, 0) + 0.02,
                     fmin(iop_plot_y(&plot, level), plot.height - height), height, directions[d],
                     iop_unit_label(IOP_UNIT_BYTE_RATE, value).text);
        }
    }
    end_plot(&plot, seconds);
}

static void draw_offsets(struct iop_page *page, const struct iop_trace_summary *trace,
                         const struct iop_traced_file *file) {
    const struct iop_traced_request *sample = file->sample.items;
    double highest = 1;
    if (file->sample.count == 0)
        return;
    for (size_t i = 0; i < file->sample.count; i++)
        highest = fmax(highest, (double)sample[i].offset + (double)sample[i].size);
    char *title = iop_format("Offsets in %s", file->file ? last_part(file->file) : "a file");
    char *note = iop_format("a sample of its requests; %s of the processes at a time, %s at most",
                            iop_percent_label(file->concurrency).text,
                            iop_percent_label(file->concurrency_max).text);
    const struct iop_chart_series series[] = {
        { "read", &highest, IOP_COLOUR_READ, IOP_MARK_AREA, NULL },
        { "write", &highest, IOP_COLOUR_WRITE, IOP_MARK_AREA, NULL }
    };
    const struct iop_chart chart = { title,
                                     file->processes > 1 ? note : "a sample of its requests",
                                     IOP_UNIT_BYTES,
                                     .points = 1,
                                     .series = series,
                                     .count = IOP_DIRECTIONS };
    struct iop_plot plot = iop_plot_begin(page, &chart, false);
    for (size_t i = 0; i < file->sample.count; i++) {
        double low = iop_plot_y(&plot, (double)sample[i].offset);
        double height =
            fmax(low - iop_plot_y(&plot, (double)sample[i].offset + (double)sample[i].size), 2);
        iop_html(page,
                 "<rect class=\"column c%u\" x=\"%.2f%%\" y=\"%.1f\" width=\"2\" height=\"%.0f\"/>",
                 (unsigned)sample[i].write, 100 * sample[i].seconds / seconds_of(trace),
                 low - height, height);
    }
    end_plot(&plot, seconds_of(trace));
    free(title);
    free(note);
}

static void draw_sizes(struct iop_page *page, const struct iop_trace_summary *trace) {
    enum { BITS = 64 };
    double ops[IOP_DIRECTIONS][BITS] = { { 0 } };
    struct iop_chart_series series[IOP_DIRECTIONS];
    struct iop_label labels[BITS];
    const char *texts[BITS];
    size_t least = BITS, most = 0;
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        const struct iop_size_bucket *buckets = trace->transfer[d].size_histogram.items;
        for (size_t i = 0; i < trace->transfer[d].size_histogram.count; i++) {
            size_t bit = (size_t)(BITS - 1 - __builtin_clzll(buckets[i].upto | 1));
            ops[d][bit] = iop_count_as_real(buckets[i].ops);
            least = IOP_MIN(least, bit);
            most = IOP_MAX(most, bit);
        }
    }
    if (least > most)
        return;
    for (size_t bit = least; bit <= most; bit++) {
        labels[bit] = iop_unit_label(IOP_UNIT_BYTES, (double)IOP_BIT(bit));
        texts[bit] = labels[bit].text;
    }
    for (unsigned d = 0; d < IOP_DIRECTIONS; d++)
        series[d] =
            (struct iop_chart_series){ directions[d], ops[d] + least, d, IOP_MARK_AREA, NULL };
    iop_draw_columns(page,
                     &(struct iop_chart){ "Request sizes", NULL, IOP_UNIT_COUNT,
                                          .points = most - least + 1, .series = series,
                                          .count = IOP_DIRECTIONS },
                     "up to", texts + least);
}

static void show_advice(struct iop_page *page, const struct iop_trace_summary *trace,
                        const struct iop_record_list *records) {
    struct iop_buffer words = { 0 };
    IOP_EACH (record, *records) {
        if (!iop_is_advice_for(record, trace))
            continue;
        const struct iop_layout_advice *advice = record->layout;
        if (words.size == 0)
            iop_html(
                page,
                "<section class=\"card\"><h3>Layout for %.0f servers <span class=\"note\">balance "
                "is "
                "the busiest server's load over the mean; a prediction, for new files</span></h3>",
                iop_count_as_real(advice->servers));
        words.size = 0;
        iop_write_advice(&words, advice);
        iop_html(page, "<div class=\"alert %s\"><p><code>%s</code></p><p>%s",
                 advice->is_better ? "info" : "fine", advice->command, iop_buffer_text(&words));
        if (advice->files > 1)
            iop_html(page, " For %.0f like files; set it on their folder.",
                     iop_count_as_real(advice->files));
        iop_html(page, "</p></div>\n");
    }
    if (words.size > 0)
        iop_html(page, "</section>\n");
    iop_buffer_free(&words);
}

static void show_trace(struct iop_page *page, const struct iop_trace_summary *trace,
                       const struct iop_record_list *records) {
    const struct iop_traced_file *files = trace->largest_files.items;
    iop_html(page,
             "<details open><summary><h2>Trace <span class=\"note\">%s calls of %.0f "
             "process%s</span></h2>"
             "</summary>\n<section class=\"card\">",
             iop_layer_title(trace->layer), iop_count_as_real(trace->processes),
             trace->processes == 1 ? "" : "es");
    show_facts(page, trace);
    show_groups(page, trace, "local", "The main patterns of each process or thread");
    show_groups(page, trace, "global", "Of the processes or threads in one file together");
    iop_html(page, "</section>\n");
    show_advice(page, trace, records);
    iop_html(page, "<section class=\"card\"><div class=\"pair\">");
    draw_bandwidth(page, trace);
    draw_sizes(page, trace);
    for (size_t i = 0; i < trace->largest_files.count; i++)
        draw_offsets(page, trace, &files[i]);
    iop_html(page, "</div></section></details>\n");
}

void iop_html_traces(struct iop_page *page, const struct iop_record_list *records) {
    IOP_EACH (record, *records)
        if (record->type == IOP_TRACE && record->trace->end >= record->trace->start &&
            record->trace->bins_start != IOP_NO_TIME)
            show_trace(page, record->trace, records);
}
