#include "tools/signature/text.h"

#include "runtime/output/text_table.h"
#include "schemas/formats/text.h"
#include "tools/html/chart.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { NOTATIONS_SHOWN = 2, LONGEST_NOTATION = 400, ADVICE_SHOWN = 5, NAME_WIDTH = 40 };

static struct iop_label size_of(uint64_t bytes) {
    return iop_unit_label(IOP_UNIT_BYTES, iop_count_as_real(bytes));
}

static struct iop_label count_of(uint64_t count) {
    return iop_count_label(iop_count_as_real(count));
}

static bool is(const char *text, const char *expected) {
    return iop_compare_text(text, expected) == 0;
}

const char *iop_layer_title(const char *layer) {
    return is(layer, iop_layer_names[IOP_LAYER_MPIIO]) ? "MPI-IO" : "POSIX";
}

bool iop_is_advice_for(const struct iop_record *record, const struct iop_trace_summary *trace) {
    return record->type == IOP_LAYOUT && is(record->layout->job, trace->job) &&
           is(record->layout->layer, trace->layer);
}

struct iop_label iop_pattern_label(const struct iop_traits *traits) {
    struct iop_label label, depth = { "" };
    if (is(traits->pattern, "nested") && traits->dimension != IOP_NO_COUNT)
        snprintf(depth.text, sizeof depth.text, " %" PRIu64 "-D", traits->dimension);
    snprintf(label.text, sizeof label.text, "%s%.10s%.6s%s%.8s%s",
             traits->backward ? "backward " : "", traits->pattern ? traits->pattern : "-",
             depth.text, traits->repetitions > 1 ? ", " : "",
             traits->repetitions > 1 ? count_of(traits->repetitions).text : "",
             traits->repetitions > 1 ? " times" : "");
    return label;
}

struct iop_label iop_request_size_label(const struct iop_traits *traits) {
    struct iop_label label;
    snprintf(label.text, sizeof label.text, "%s%.40s", is(traits->sizes, "fixed") ? "" : "~",
             size_of(traits->size).text);
    return label;
}

static void write_shares(struct iop_buffer *out, const char *verb,
                         const struct iop_traced_transfer *transfer) {
    const char *before = ": ";
    if (transfer->requests == 0)
        return;
    iop_buffer_printf(out, "%s %s in %s request%s", verb, size_of(transfer->bytes).text,
                      count_of(transfer->requests).text, transfer->requests == 1 ? "" : "s");
    double rest = transfer->bytes > 0;
    for (size_t i = 0; i < IOP_SPATIALS; i++) {
        double share = (double)transfer->by_pattern[i] / (double)IOP_MAX(transfer->bytes, 1);
        rest -= share;
        if (share < 0.005)
            continue;
        iop_buffer_printf(out, "%s%.0f%% %s", before, 100 * share, iop_spatial_names[i]);
        before = ", ";
    }
    if (rest >= 0.005)
        iop_buffer_printf(out, "%s%.0f%% at offsets that the trace does not have", before,
                          100 * rest);
    if (transfer->variable_requests != IOP_NO_COUNT)
        iop_buffer_printf(out, "; %" PRIu64 " with another size in the other run",
                          transfer->variable_requests);
    iop_buffer_puts(out, ".\n");
}

void iop_write_trace_facts(struct iop_buffer *out, const struct iop_trace_summary *trace) {
    write_shares(out, "Read", &trace->transfer[IOP_READ]);
    write_shares(out, "Wrote", &trace->transfer[IOP_WRITE]);
    if (trace->incomplete && trace->files_mapped > 0)
        iop_buffer_printf(out,
                          "These are lower bounds: the I/O through mmap of %" PRIu64
                          " file%s is not recorded.\n",
                          trace->files_mapped, trace->files_mapped == 1 ? "" : "s");
    else if (trace->incomplete)
        iop_buffer_puts(out, "These are lower bounds: the trace is incomplete.\n");
    iop_buffer_printf(out, "Files: %" PRIu64 " task-local, %" PRIu64 " shared",
                      trace->task_local_files, trace->shared_files);
    if (isfinite(trace->concurrency))
        iop_buffer_printf(out, ", by %s of the processes at a time",
                          iop_percent_label(trace->concurrency).text);
    if (trace->files_created != IOP_NO_COUNT)
        iop_buffer_printf(out, "; %" PRIu64 " created", trace->files_created);
    iop_buffer_puts(out, ".\n");
    if (trace->repetitive)
        iop_buffer_printf(out,
                          "The same offsets come again, with a period of %" PRIu64 " request%s.\n",
                          trace->period, trace->period == 1 ? "" : "s");
}

void iop_write_advice(struct iop_buffer *out, const struct iop_layout_advice *advice) {
    const struct iop_segment_advice *segments = advice->segments.items;
    for (size_t i = 0; i < advice->segments.count; i++) {
        const struct iop_rating *best = &segments[i].after;
        iop_buffer_printf(out, "%s%s, %" PRIu64 " x %s", i ? "; " : "",
                          segments[i].layout ? segments[i].layout : "-", best->stripe_count,
                          size_of(best->stripe_size).text);
        if (segments[i].high != IOP_NO_COUNT)
            iop_buffer_printf(out, " up to %s", size_of(segments[i].high).text);
    }
    iop_buffer_printf(
        out, ". Balance goes from %.2f to %.2f, and pieces per request from %.2f to %.2f.%s",
        advice->balance_before, advice->balance_after, advice->pieces_before, advice->pieces_after,
        advice->is_better ? "" : " Today's layout does as well.");
}

/* The end of a path tells more than its beginning. */
static void add_file(struct iop_text_table *grid, const char *path, uint64_t files) {
    const char *end = path ? path : "-";
    for (const char *slash = NULL; strlen(end) > NAME_WIDTH && (slash = strchr(end + 1, '/'));)
        end = slash;
    char *text = iop_format(files > 1 ? "%s%s and %" PRIu64 " more" : "%s%s",
                            path && end > path ? "..." : "", end, files - 1);
    iop_text_cell(grid, text);
    free(text);
}

static void write_notation(struct iop_buffer *out, const struct iop_traits *traits) {
    /* A pattern signature says no more than the table. */
    if (!traits->notation || strstr(traits->notation, ">}") ||
        strlen(traits->notation) > LONGEST_NOTATION)
        return;
    iop_buffer_puts(out, "  ");
    iop_write_printable(out, traits->notation);
    iop_buffer_putc(out, '\n');
}

static void describe_groups(struct iop_buffer *out, const struct iop_trace_summary *trace,
                            const char *scope, const char *title) {
    static const char *const titles[] = { "",       "OP",         "PATTERN",
                                          ">SIZE",  ">STRIDE",    ">REQUESTS",
                                          ">BYTES", ">PROCESSES", ">SIGNATURES",
                                          "FILE",   NULL };
    const struct iop_signature_group *groups = trace->groups.items;
    struct iop_text_table grid = { 0 };
    struct iop_buffer notations = { 0 };
    size_t shown = 0;
    iop_text_table_start(&grid, titles);
    for (size_t i = 0; i < trace->groups.count; i++) {
        const struct iop_traits *traits = &groups[i].traits;
        if (!is(traits->scope, scope))
            continue;
        const struct iop_label labels[] = { iop_pattern_label(traits),
                                            iop_request_size_label(traits),
                                            traits->stride == IOP_NO_COUNT
                                                ? (struct iop_label){ "-" }
                                                : size_of(traits->stride),
                                            count_of(traits->requests),
                                            size_of(traits->bytes),
                                            count_of(traits->processes),
                                            count_of(groups[i].signatures) };
        iop_text_cell(&grid, "");
        iop_text_cell(&grid, traits->op);
        for (size_t k = 0; k < IOP_COUNT_OF(labels); k++)
            iop_text_cell(&grid, labels[k].text);
        add_file(&grid, traits->file, groups[i].files);
        if (shown++ < NOTATIONS_SHOWN)
            write_notation(&notations, traits);
    }
    if (shown > 0) {
        iop_buffer_printf(out, "\n%s\n", title);
        iop_text_table_flush(&grid, out);
        iop_buffer_add(out, notations.data, notations.size);
    }
    iop_buffer_free(&notations);
    iop_text_table_free(&grid);
}

static void describe_advice(struct iop_buffer *out, const struct iop_layout_advice *advice) {
    struct iop_buffer words = { 0 };
    iop_write_advice(&words, advice);
    iop_buffer_puts(out, "  ");
    iop_write_printable(out, advice->command ? advice->command : "-");
    iop_buffer_puts(out, "\n    ");
    iop_write_printable(out, iop_buffer_text(&words));
    if (advice->files > 1)
        iop_buffer_printf(out, " For %" PRIu64 " like files; set it on their folder.",
                          advice->files);
    iop_buffer_putc(out, '\n');
    iop_buffer_free(&words);
}

static void describe_trace(struct iop_buffer *out, const struct iop_trace_summary *trace,
                           const struct iop_record_list *records) {
    size_t advised = 0;
    iop_buffer_puts(out, out->size ? "\n\nJob " : "Job ");
    iop_write_printable(out, trace->job);
    iop_buffer_printf(
        out, ", %s: %" PRIu64 " process%s, %s, %" PRIu64 " signatures\n",
        iop_layer_title(trace->layer), trace->processes, trace->processes == 1 ? "" : "es",
        iop_duration_label(iop_seconds(trace->end - trace->start)).text, trace->signatures);
    iop_write_trace_facts(out, trace);
    describe_groups(out, trace, "local", "The main patterns of each process or thread (local):");
    describe_groups(out, trace, "global",
                    "Of the processes or threads in one file together (global):");
    IOP_EACH (record, *records) {
        if (!iop_is_advice_for(record, trace))
            continue;
        if (advised == 0)
            iop_buffer_printf(
                out,
                "\nLayout for %" PRIu64
                " servers (--servers); balance is the busiest one's load over the mean:\n",
                record->layout->servers);
        if (advised++ < ADVICE_SHOWN)
            describe_advice(out, record->layout);
    }
    if (advised > ADVICE_SHOWN)
        iop_buffer_printf(out, "  and %zu more, which --records layout lists\n",
                          advised - ADVICE_SHOWN);
}

void iop_describe_traces(struct iop_buffer *out, const struct iop_record_list *records) {
    IOP_EACH (record, *records)
        if (record->type == IOP_TRACE)
            describe_trace(out, record->trace, records);
}

static void mention_group(struct iop_buffer *out, const struct iop_trace_summary *trace,
                          const char *scope, const char *before) {
    const struct iop_signature_group *group = trace->groups.items;
    for (size_t i = 0; i < trace->groups.count; i++, group++) {
        if (!is(group->traits.scope, scope))
            continue;
        char *text = iop_format("%s%s, %s %ss of %s", before, size_of(group->traits.bytes).text,
                                iop_pattern_label(&group->traits).text,
                                group->traits.op ? group->traits.op : "request",
                                iop_request_size_label(&group->traits).text);
        iop_write_printable(out, text);
        free(text);
        return;
    }
}

void iop_mention_traces(struct iop_buffer *out, const struct iop_record_list *records) {
    const struct iop_layout_advice *best = NULL;
    IOP_EACH (record, *records) {
        if (record->type == IOP_LAYOUT && record->layout->is_better && record->layout->command &&
            (!best || record->layout->bytes > best->bytes))
            best = record->layout;
        if (record->type != IOP_TRACE)
            continue;
        iop_buffer_printf(out, "  Its %s%s trace", record->trace->incomplete ? "incomplete " : "",
                          iop_layer_title(record->trace->layer));
        mention_group(out, record->trace, "local", ": the largest pattern is ");
        mention_group(out, record->trace, "global", "; of the processes together, ");
        iop_buffer_puts(out, ".\n");
    }
    if (!best)
        return;
    iop_buffer_printf(out,
                      "  A better layout on %" PRIu64 " servers (balance goes from %.2f to %.2f): ",
                      best->servers, best->balance_before, best->balance_after);
    iop_write_printable(out, best->command);
    iop_buffer_putc(out, '\n');
}
