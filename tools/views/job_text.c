#include "tools/views/job_text.h"

#include "runtime/util/calendar.h"
#include "runtime/util/grid.h"
#include "runtime/util/names.h"
#include "schemas/text.h"

#include <inttypes.h>
#include <math.h>

enum { CHART_WIDTH = 64, NODES_SHOWN = 8 };

static void write_fact(struct iop_buffer *out, const char *before, const char *text) {
    if (!text)
        return;
    iop_buffer_puts(out, before);
    iop_write_printable(out, text);
}

void iop_describe_run(struct iop_buffer *out, const struct iop_run_result *run) {
    const struct iop_run_facts *facts = &run->run;
    write_fact(out, out->size ? "\n\nJob " : "Job ", facts->job);
    write_fact(out, ", known as ", facts->alias);
    write_fact(out, " on ", facts->cluster);
    write_fact(out, ": ", facts->name);
    write_fact(out, ", user ", facts->user);
    write_fact(out, ", account ", facts->account);
    write_fact(out, ", ", facts->state);
    iop_buffer_printf(out, "\n%" PRIu64 " node%s, from %s", facts->nodes,
                      facts->nodes == 1 ? "" : "s", iop_zoned_time_label(facts->start).text);
    if (facts->end == IOP_NO_TIME)
        iop_buffer_puts(out, ", still running\n");
    else
        iop_buffer_printf(out, " to %s (%s)\n", iop_zoned_time_label(facts->end).text,
                          iop_duration_label(iop_seconds(facts->end - facts->start)).text);
}

const char *iop_explain_no_io(const struct iop_run_result *run) {
    if (run->run.end == IOP_NO_TIME)
        return "has shown no I/O so far";
    return run->samples > 0 ? "did no I/O"
                            : "was not observed: no sample covers its nodes while it ran";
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
    ROW("Volume", size_of, bytes);
    if (read->bytes_low != read->bytes_high || write->bytes_low != write->bytes_high) {
        ROW("  at least", size_of, bytes_low);
        ROW("  at most", size_of, bytes_high);
    }
    ROW("Mean rate", iop_rate_label, bandwidth_avg);
    ROW("Peak rate", iop_rate_label, bandwidth_max);
    ROW("Requests", count_of, ops);
    ROW("  per second at the peak", iop_count_label, iops_max);
    add_row(&grid, "    mean size", mean_request(read), mean_request(write), NULL);
    ROW("  small ones", iop_percent_label, small_fraction);
    add_row(&grid, "    mean latency", iop_duration_label(profile->latency.read),
            iop_duration_label(profile->latency.write), NULL);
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
    shown |= iop_counters_nonzero(counters) & IOP_META_COUNTERS;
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

static double volume_of(const struct iop_node_totals *node) {
    return fmax(0, iop_count_as_real(node->bytes[IOP_READ])) +
           fmax(0, iop_count_as_real(node->bytes[IOP_WRITE]));
}

static int compare_volumes(const void *a, const void *b) {
    return IOP_COMPARE(volume_of(b), volume_of(a));
}

static void describe_nodes(struct iop_buffer *out, struct iop_list list) {
    static const char *const titles[] = {
        "", "NODE", ">READ", ">WRITTEN", ">OPENS", ">META", NULL
    };
    if (list.count < 2)
        return;
    struct iop_node_totals *nodes = iop_alloc(list.count * sizeof *nodes);
    struct iop_grid grid = { 0 };
    memcpy(nodes, list.items, list.count * sizeof *nodes);
    qsort(nodes, list.count, sizeof *nodes, compare_volumes);
    iop_grid_start(&grid, titles);
    for (size_t i = 0; i < list.count && i < NODES_SHOWN; i++) {
        iop_grid_add(&grid, "");
        iop_grid_add(&grid, nodes[i].node);
        iop_grid_add(&grid, size_of(nodes[i].bytes[IOP_READ]).text);
        iop_grid_add(&grid, size_of(nodes[i].bytes[IOP_WRITE]).text);
        iop_grid_add(&grid, count_of(nodes[i].opens).text);
        iop_grid_add(&grid, count_of(nodes[i].meta_ops).text);
    }
    iop_buffer_putc(out, '\n');
    iop_grid_flush(&grid, out);
    if (list.count > NODES_SHOWN)
        iop_buffer_printf(out, "  and %zu more, none with more bytes\n", list.count - NODES_SHOWN);
    iop_grid_free(&grid);
    free(nodes);
}

static void describe_trust(struct iop_buffer *out, const struct iop_profile *profile) {
    iop_buffer_putc(out, '\n');
    if (isfinite(profile->coverage.bytes))
        iop_buffer_printf(out,
                          "  It moved %s of the bytes seen on this file system while it ran.\n",
                          iop_percent_label(profile->coverage.bytes).text);
    iop_buffer_printf(out, "  Observed %s of the time, every %s. Busy means above %s.\n",
                      iop_percent_label(profile->observed).text,
                      iop_duration_label(profile->interval).text,
                      iop_rate_label((double)profile->threshold).text);
    if (profile->shared_nodes)
        iop_buffer_puts(out, "  It shared nodes with other jobs, so its part is an estimate.\n");
    if (strcmp(profile->side, "client") == 0 && !iop_is_local_fs(profile->fs))
        iop_buffer_puts(out, "  Client counters include cache hits: less may have reached the "
                             "servers.\n");
}

void iop_describe_profile(struct iop_buffer *out, const struct iop_profile *profile) {
    write_fact(out, "\nOn ", profile->fs);
    write_fact(out, ", ", profile->side);
    iop_buffer_puts(out, " side");
    if (!profile->final)
        iop_buffer_printf(out, ", the first %s", iop_duration_label(profile->seconds).text);
    iop_buffer_putc(out, '\n');
    describe_transfers(out, profile);
    describe_metadata(out, profile);
    describe_timeline(out, &profile->timeline);
    describe_nodes(out, profile->by_node);
    describe_trust(out, profile);
}
