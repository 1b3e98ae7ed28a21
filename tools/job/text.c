#include "tools/job/text.h"

#include "runtime/base/calendar.h"
#include "runtime/output/best_view.h"
#include "runtime/output/text_table.h"
#include "schemas/formats/text.h"
#include "schemas/records/metadata.h"
#include "tools/job/verdict.h"
#include "tools/signature/text.h"

#include <inttypes.h>
#include <math.h>

enum { CHART_WIDTH = 64, NODES_SHOWN = 8 };

static void write_fact(struct iop_buffer *out, const char *before, const char *text) {
    if (!text)
        return;
    iop_buffer_puts(out, before);
    iop_write_printable(out, text);
}

void iop_describe_owner(struct iop_buffer *out, const struct iop_run_facts *run) {
    write_fact(out, ", user ", run->user);
    write_fact(out, ", account ", run->account);
    write_fact(out, ", ", run->state);
}

void iop_describe_span(struct iop_buffer *out, const struct iop_run_facts *run) {
    iop_buffer_printf(out, "%" PRIu64 " node%s, from %s", run->nodes, run->nodes == 1 ? "" : "s",
                      iop_zoned_time_label(run->start).text);
    if (run->end == IOP_NO_TIME)
        iop_buffer_puts(out, ", still running");
    else
        iop_buffer_printf(out, " to %s (%s)", iop_zoned_time_label(run->end).text,
                          iop_duration_label(iop_seconds(run->end - run->start)).text);
}

static struct iop_label size_of(uint64_t bytes) {
    return iop_size_label(iop_count_as_real(bytes));
}

static struct iop_label count_of(uint64_t count) {
    return iop_count_label(iop_count_as_real(count));
}

static void add_row(struct iop_grid *grid, const char *title, struct iop_label read,
                    struct iop_label write, const struct iop_label *either) {
    if (strcmp(read.text, "-") == 0 && strcmp(write.text, "-") == 0)
        return;
    iop_grid_add(grid, title);
    iop_grid_add(grid, read.text);
    iop_grid_add(grid, write.text);
    iop_grid_add(grid, either ? either->text : "");
}

static struct iop_label mean_request(const struct iop_transfer *transfer) {
    double ops = iop_count_as_real(transfer->ops);
    return iop_size_label(ops > 0 ? iop_count_as_real(transfer->bytes) / ops : (double)NAN);
}

static void describe_transfers(struct iop_buffer *out, const struct iop_profile *profile) {
    static const char *const titles[] = { "", ">READ", ">WRITE", ">EITHER", NULL };
    const struct iop_transfer *read = &profile->transfer[IOP_READ];
    const struct iop_transfer *write = &profile->transfer[IOP_WRITE];
    struct iop_grid grid = { 0 };
    struct iop_label either;
    iop_grid_start(&grid, titles);
#define ROW(title, label, member) \
    add_row(&grid, "  " title, label(read->member), label(write->member), NULL)
#define PATTERN_ROW(title, label, member)                                                  \
    (either = label(profile->pattern.member),                                              \
     add_row(&grid, "  " title, label(read->pattern.member), label(write->pattern.member), \
             &either))
    add_row(&grid, "  Volume", iop_bytes_label(profile, IOP_READ),
            iop_bytes_label(profile, IOP_WRITE), NULL);
    if (read->bytes_low != read->bytes_high || write->bytes_low != write->bytes_high) {
        ROW("  at least", size_of, bytes_low);
        ROW("  at most", size_of, bytes_high);
    }
    ROW("Mean rate", iop_rate_label, bandwidth_avg);
    ROW("Peak rate", iop_rate_label, bandwidth_max);
    ROW("Requests", count_of, ops);
    ROW("  per second", iop_count_label, iops_avg);
    ROW("  per second at the peak", iop_count_label, iops_max);
    add_row(&grid, "    mean size", mean_request(read), mean_request(write), NULL);
    bool by_mean = iop_sizes_are_estimate(profile);
    add_row(&grid, "    small ones",
            iop_marked_label(iop_percent_label(read->small_fraction), by_mean),
            iop_marked_label(iop_percent_label(write->small_fraction), by_mean), NULL);
    ROW("Share of bytes", iop_percent_label, bytes_fraction);
    ROW("Share of requests", iop_percent_label, ops_fraction);
    PATTERN_ROW("Intensity (time busy)", iop_percent_label, activity.intensity);
    PATTERN_ROW("Burstiness", iop_ratio_label, activity.burstiness);
    PATTERN_ROW("Parallel intensity", iop_ratio_label, activity.parallel);
    PATTERN_ROW("Bursts", count_of, bursts);
    PATTERN_ROW("  mean length", iop_duration_label, burst_seconds);
    PATTERN_ROW("  mean volume", iop_size_label, burst_bytes);
    PATTERN_ROW("  period", iop_duration_label, period);
    iop_grid_flush(&grid, out);
    iop_grid_free(&grid);
}

static void describe_metadata(struct iop_buffer *out, const struct iop_profile *profile) {
    const struct iop_counters *counters = &profile->counters;
#define COUNTER_NAME(id, name) [IOP_##id] = #name,
    static const char *const names[] = { IOP_COUNTER_LIST(COUNTER_NAME, COUNTER_NAME,
                                                          COUNTER_NAME) };
    uint64_t shown = counters->present & (IOP_BIT(IOP_OPENS) | IOP_BIT(IOP_CLOSES));
    uint64_t counted = iop_metadata_counters(iop_side_of(profile->side));
    shown |= iop_counters_nonzero(counters) & counted;
    const char *separator = "\n  Metadata: ";
    IOP_EACH_BIT (i, shown) {
        iop_buffer_printf(out, "%s%s %s", separator, count_of(counters->value[i]).text, names[i]);
        if (isfinite(profile->latency.by_operation[i]))
            iop_buffer_printf(out, " (%s each)",
                              iop_duration_label(profile->latency.by_operation[i]).text);
        separator = ", ";
    }
    if (shown)
        iop_buffer_putc(out, '\n');
    IOP_EACH_BIT (i, iop_counters_nonzero(counters) & IOP_OPERATIONS & ~counted)
        iop_buffer_printf(out, "%s  Not counted as metadata, since the cache answers most: %s %s\n",
                          shown ? "" : "\n", count_of(counters->value[i]).text, names[i]);
}

/* Each column shows the highest of its bins, so that no burst disappears. */
static void draw_series(struct iop_buffer *out, const char *title, struct iop_list series) {
    static const char *const bars[] = { "·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
    const double *value = series.items;
    size_t step = (series.count + CHART_WIDTH - 1) / CHART_WIDTH;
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

static void describe_timeline(struct iop_buffer *out, const struct iop_timeline *timeline) {
    size_t bins = timeline->series[IOP_SERIES_OBSERVED].count;
    if (bins < 3)
        return;
    size_t step = (bins + CHART_WIDTH - 1) / CHART_WIDTH;
    iop_buffer_printf(out, "\n  Over time, %s to a column (\"·\" is none, \"?\" not observed):\n",
                      iop_duration_label(timeline->bin_seconds * (double)step).text);
    draw_series(out, "read", timeline->series[IOP_SERIES_READ_BYTES]);
    draw_series(out, "write", timeline->series[IOP_SERIES_WRITE_BYTES]);
}

static void describe_nodes(struct iop_buffer *out, const struct iop_profile *profile) {
    struct iop_list list = profile->by_node;
    const char *member = strcmp(profile->side, "server") == 0 ? "TARGET" : "NODE";
    const char *const titles[] = { "", member, ">READ", ">WRITTEN", ">OPENS", ">META", NULL };
    if (list.count < 2)
        return;
    struct iop_node_totals *nodes = iop_busiest_nodes(profile);
    struct iop_grid grid = { 0 };
    iop_grid_start(&grid, titles);
    for (size_t i = 0; i < list.count && i < NODES_SHOWN; i++) {
        iop_grid_add(&grid, "");
        iop_grid_add(&grid, nodes[i].node);
        iop_grid_add(&grid, size_of(nodes[i].bytes[IOP_READ]).text);
        iop_grid_add(&grid, size_of(nodes[i].bytes[IOP_WRITE]).text);
        iop_grid_add(&grid, count_of(nodes[i].opens).text);
        iop_grid_add(&grid, iop_count_label(iop_node_metadata(&nodes[i])).text);
    }
    iop_buffer_putc(out, '\n');
    iop_grid_flush(&grid, out);
    if (list.count > NODES_SHOWN)
        iop_buffer_printf(out, "  and %zu more, none with more bytes\n", list.count - NODES_SHOWN);
    iop_grid_free(&grid);
    free(nodes);
}

static void describe_sizes(struct iop_buffer *out, const struct iop_profile *profile) {
    for (size_t d = 0; d < IOP_DIRECTIONS; d++) {
        const struct iop_transfer *transfer = &profile->transfer[d];
        const struct iop_size_bucket *bucket = transfer->size_histogram.items;
        const char *before = d == IOP_READ ? "  Reads by size: " : "  Writes by size: ";
        size_t size = out->size;
        for (size_t i = 0; i < transfer->size_histogram.count; i++) {
            double share = iop_count_as_real(bucket[i].ops) / iop_count_as_real(transfer->ops);
            if (share >= 0.05)
                iop_buffer_printf(out, "%s%s up to %s", out->size == size ? before : ", ",
                                  iop_percent_label(share).text, size_of(bucket[i].upto).text);
        }
        if (out->size > size)
            iop_buffer_putc(out, '\n');
    }
}

static void describe_latency(struct iop_buffer *out, const struct iop_fs_view *fs_view) {
    size_t size = out->size;
    for (size_t kind = 0; kind < IOP_TIMED_KINDS; kind++) {
        if (!isfinite(fs_view->latency[kind]))
            continue;
        iop_buffer_printf(out, "%s%s %s", out->size == size ? "  Latency: " : ", ",
                          iop_timed_names[kind], iop_duration_label(fs_view->latency[kind]).text);
        if (isfinite(fs_view->usual_latency[kind]))
            iop_buffer_printf(out, " (usual here: %s)",
                              iop_duration_label(fs_view->usual_latency[kind]).text);
    }
    if (out->size > size)
        iop_buffer_putc(out, '\n');
}

static void add_cells(struct iop_grid *grid, const char *const *cells) {
    iop_grid_add(grid, "");
    for (size_t i = 0; i + 1 < grid->columns; i++)
        iop_grid_add_short(grid, cells[i], 24);
}

static void describe_others(struct iop_buffer *out, const struct iop_fs_view *fs_view) {
    static const char *const earlier[] = { "",      "JOB",      "START", ">NODES", ">TIME",
                                           ">READ", ">WRITTEN", ">BUSY", NULL };
    static const char *const beside[] = { "",      "JOB",      "USER",  "NAME", ">TOGETHER",
                                          ">READ", ">WRITTEN", ">META", NULL };
    struct iop_grid grid = { 0 };
    iop_grid_start(&grid, earlier);
    IOP_EACH (record, fs_view->earlier) {
        const struct iop_profile *other = record->profile;
        add_cells(&grid,
                  (const char *[]){
                      other->run.alias ? other->run.alias : other->run.job,
                      iop_time_label(other->run.start).text, count_of(other->run.nodes).text,
                      iop_duration_label(other->seconds).text,
                      iop_bytes_label(other, IOP_READ).text, iop_bytes_label(other, IOP_WRITE).text,
                      iop_percent_label(other->pattern.activity.intensity).text });
    }
    if (fs_view->earlier.count > 0) {
        iop_buffer_puts(out, "\n  Earlier runs of the same user and name:\n");
        iop_grid_flush(&grid, out);
    }
    iop_grid_start(&grid, beside);
    IOP_EACH (other, fs_view->neighbours)
        add_cells(
            &grid,
            (const char *[]){
                other->job, other->user, other->name, iop_duration_label(other->seconds).text,
                iop_marked_label(iop_size_label(round(other->bytes[IOP_READ])), other->is_shared)
                    .text,
                iop_marked_label(iop_size_label(round(other->bytes[IOP_WRITE])), other->is_shared)
                    .text,
                iop_marked_label(iop_count_label(round(other->metadata)), other->is_shared).text });
    if (fs_view->neighbours.count > 0) {
        iop_buffer_puts(
            out, "\n  The busiest jobs beside it, with about what they did here meanwhile:\n");
        iop_grid_flush(&grid, out);
    }
    iop_grid_free(&grid);
}

static void describe_finding(void *out, const struct iop_finding *finding) {
    if (finding->rule) {
        write_fact(out, "  ", finding->rule);
        write_fact(out, " (", finding->tone);
    }
    write_fact(out, finding->rule ? "): " : "  ", finding->text);
    write_fact(out, "\n    ", finding->advice);
    iop_buffer_putc(out, '\n');
}

static void describe_fs_view(struct iop_buffer *out, const struct iop_fs_view *fs_view) {
    const struct iop_profile *profile = fs_view->profile;
    write_fact(out, "\nOn ", profile->fs);
    write_fact(out, ", ", profile->side);
    iop_buffer_puts(out, fs_view->repeats ? " side (another view of the same I/O)" : " side");
    if (!profile->final)
        iop_buffer_printf(out, ", the first %s", iop_duration_label(profile->seconds).text);
    iop_buffer_putc(out, '\n');
    describe_transfers(out, profile);
    describe_metadata(out, profile);
    describe_sizes(out, profile);
    describe_latency(out, fs_view);
    describe_timeline(out, &profile->timeline);
    describe_nodes(out, profile);
    describe_others(out, fs_view);
    iop_buffer_putc(out, '\n');
    iop_tell_trust(profile, &(struct iop_listener){ describe_finding, out });
}

void iop_describe_job_data(struct iop_buffer *out, const struct iop_job_data *job_data) {
    const struct iop_run_facts *run = &job_data->run->run;
    write_fact(out, out->size ? "\n\nJob " : "Job ", run->job);
    write_fact(out, ", known as ", run->alias);
    write_fact(out, " on ", run->cluster);
    write_fact(out, ": ", run->name);
    iop_describe_owner(out, run);
    iop_buffer_putc(out, '\n');
    iop_describe_span(out, run);
    iop_buffer_puts(out, "\n\n");
    iop_tell_verdict(job_data, &(struct iop_listener){ describe_finding, out });
    iop_mention_traces(out, &job_data->traces);
    IOP_EACH (fs_view, job_data->fs_views)
        describe_fs_view(out, fs_view);
}
