#include "tools/job/report.h"

#include "runtime/base/calendar.h"
#include "runtime/output/best_view.h"
#include "schemas/formats/text.h"
#include "schemas/records/metadata.h"
#include "tools/job/charts.h"
#include "tools/job/verdict.h"
#include "tools/job/waiting.h"
#include "tools/signature/text.h"

#include <inttypes.h>
#include <math.h>

enum { RUNS_IN_FULL = 3, RUNS_LISTED = 200 };
enum { NODES_SHOWN = 8, NODES_FOLDED = 1000 };

static void add_count(struct iop_doc_table *table, enum iop_unit unit, uint64_t count) {
    iop_doc_add_number(table, unit, iop_count_as_real(count), false);
}

static void add_volumes(struct iop_doc_table *table, const struct iop_profile *profile) {
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++)
        iop_doc_add_number(table, IOP_UNIT_BYTES, iop_count_as_real(profile->transfer[d].bytes),
                           iop_bytes_are_estimate(profile, d));
}

static void add_blanks(struct iop_doc_table *table, size_t count) {
    while (count-- > 0)
        iop_doc_add_text(table, "");
}

static void add_title(struct iop_doc_table *table, const char *title) {
    iop_doc_add(table, (struct iop_doc_cell){ .text = title, .is_whole = true });
}

/* The values are of reading and writing, and if there are three, of either. */
static void add_row(struct iop_doc_table *table, const char *title, enum iop_unit unit,
                    const double *values, size_t count, bool is_estimate) {
    add_title(table, title);
    for (size_t i = 0; i < count; i++)
        iop_doc_add_number(table, unit, values[i], is_estimate);
    add_blanks(table, 3 - count);
}

#define AS_IS(value) (value)
#define ROW(title, unit, convert, member)                               \
    add_row(table, title, IOP_UNIT_##unit,                              \
            (double[]){ convert(profile->transfer[IOP_READ].member),    \
                        convert(profile->transfer[IOP_WRITE].member) }, \
            2, false)
#define PATTERN_ROW(title, unit, convert, member)                             \
    add_row(table, title, IOP_UNIT_##unit,                                    \
            (double[]){ convert(profile->transfer[IOP_READ].pattern.member),  \
                        convert(profile->transfer[IOP_WRITE].pattern.member), \
                        convert(profile->pattern.member) },                   \
            3, false)

static void add_file_commands(struct iop_doc_table *table, const char *title,
                              const struct iop_profile *profile, enum iop_counter counter) {
    add_title(table, title);
    add_blanks(table, 2);
    add_count(table, IOP_UNIT_COUNT, iop_counters_get(&profile->counters, counter, IOP_NO_COUNT));
}

static double mean_request(const struct iop_transfer *transfer) {
    double ops = iop_count_as_real(transfer->ops);
    return ops > 0 ? iop_count_as_real(transfer->bytes) / ops : (double)NAN;
}

/* These are the criteria of El Sayed's thesis, which docs/papers.md lists. */
static void write_main_figures(const struct iop_document *doc, const struct iop_profile *profile) {
    const struct iop_transfer *read = &profile->transfer[IOP_READ],
                              *write = &profile->transfer[IOP_WRITE];
    struct iop_doc_table *table =
        iop_doc_table_create((const char *[]){ "Figure", ">Read", ">Write", ">Both", NULL });
    add_title(table, "Volume");
    add_volumes(table, profile);
    add_blanks(table, 1);
    if (read->bytes_low != read->bytes_high || write->bytes_low != write->bytes_high) {
        ROW("Volume, at least", BYTES, iop_count_as_real, bytes_low);
        ROW("Volume, at most", BYTES, iop_count_as_real, bytes_high);
    }
    ROW("Requests", COUNT, iop_count_as_real, ops);
    ROW("Peak rate", BYTE_RATE, AS_IS, bandwidth_max);
    ROW("Mean rate", BYTE_RATE, AS_IS, bandwidth_avg);
    ROW("Peak request rate", COUNT_RATE, AS_IS, iops_max);
    ROW("Mean request rate", COUNT_RATE, AS_IS, iops_avg);
    add_file_commands(table, "Opens", profile, IOP_OPENS);
    add_file_commands(table, "Closes", profile, IOP_CLOSES);
    PATTERN_ROW("Intensity (time busy)", SHARE, AS_IS, activity.intensity);
    add_row(table, "Mean request size", IOP_UNIT_BYTES,
            (double[]){ mean_request(read), mean_request(write) }, 2, false);
    add_row(table, "Small requests", IOP_UNIT_SHARE,
            (double[]){ read->small_fraction, write->small_fraction }, 2,
            iop_sizes_are_estimate(profile));
    ROW("Share of requests", SHARE, AS_IS, ops_fraction);
    ROW("Share of bytes", SHARE, AS_IS, bytes_fraction);
    PATTERN_ROW("Burstiness", RATIO, AS_IS, activity.burstiness);
    PATTERN_ROW("Parallel intensity", RATIO, AS_IS, activity.parallel);
    iop_doc_table_section(doc, "Main figures", NULL, table);
}

static void write_bursts(const struct iop_document *doc, const struct iop_profile *profile) {
    if (profile->pattern.bursts == 0 || profile->pattern.bursts == IOP_NO_COUNT)
        return;
    struct iop_doc_table *table =
        iop_doc_table_create((const char *[]){ "", ">Read", ">Write", ">Both", NULL });
    PATTERN_ROW("Number", COUNT, iop_count_as_real, bursts);
    PATTERN_ROW("Mean length", SECONDS, AS_IS, burst_seconds);
    PATTERN_ROW("Mean volume", BYTES, AS_IS, burst_bytes);
    PATTERN_ROW("Largest volume", BYTES, AS_IS, burst_bytes_max);
    PATTERN_ROW("Period", SECONDS, AS_IS, period);
    PATTERN_ROW("Confidence in the period", SHARE, AS_IS, period_confidence);
    iop_doc_table_section(doc, "Bursts", NULL, table);
}

static void write_latency(const struct iop_document *doc, const struct iop_fs_view *view) {
    if (!iop_has_latency(view))
        return;
    struct iop_doc_table *table =
        iop_doc_table_create((const char *[]){ "Request", ">This job", ">Usual", ">Ratio", NULL });
    for (size_t kind = 0; kind < IOP_TIMED_KINDS; kind++) {
        double ratio = view->latency[kind] / view->usual_latency[kind];
        iop_doc_add_text(table, iop_timed_names[kind]);
        iop_doc_add_number(table, IOP_UNIT_SECONDS, view->latency[kind], false);
        iop_doc_add_number(table, IOP_UNIT_SECONDS, view->usual_latency[kind], false);
        iop_doc_add_text(table, isfinite(ratio) ? iop_ratio_label(ratio).text : NULL);
    }
    iop_doc_table_section(doc, "Latency",
                          "usual is the file system's median, from a day before the run to its end",
                          table);
}

/* Names the sizes that have a twentieth of the requests or more. */
static void write_main_sizes(const struct iop_document *doc, const char *title,
                             const struct iop_transfer *transfer) {
    const struct iop_size_bucket *bucket = transfer->size_histogram.items;
    struct iop_buffer text = { 0 };
    for (size_t i = 0; i < transfer->size_histogram.count; i++) {
        double share = iop_count_as_real(bucket[i].ops) / iop_count_as_real(transfer->ops);
        if (share >= 0.05)
            iop_buffer_printf(&text, "%s%s up to %s", text.size ? ", " : title,
                              iop_percent_label(share).text,
                              iop_size_label(iop_count_as_real(bucket[i].upto)).text);
    }
    if (text.size > 0)
        iop_doc_paragraph(doc, iop_buffer_text(&text));
    iop_buffer_free(&text);
}

static void write_request_sizes(const struct iop_document *doc, const struct iop_profile *profile) {
    const struct iop_transfer *transfer = profile->transfer;
    if (transfer[IOP_READ].size_histogram.count + transfer[IOP_WRITE].size_histogram.count == 0)
        return;
    iop_doc_section(doc, "Requests by size", NULL);
    write_main_sizes(doc, "Reads: ", &transfer[IOP_READ]);
    write_main_sizes(doc, "Writes: ", &transfer[IOP_WRITE]);
    if (doc->page)
        iop_draw_request_sizes(doc->page, profile);
    iop_doc_section_end(doc);
}

static void list_nodes(const struct iop_document *doc, const char *title,
                       const struct iop_node_totals *nodes, size_t count) {
    struct iop_doc_table *table = iop_doc_table_create(
        (const char *[]){ title, ">Read", ">Written", ">Opens", ">Metadata", NULL });
    for (const struct iop_node_totals *node = nodes; node < nodes + count; node++) {
        iop_doc_add(table, (struct iop_doc_cell){ .text = node->node, .is_whole = true });
        add_count(table, IOP_UNIT_BYTES, node->bytes[IOP_READ]);
        add_count(table, IOP_UNIT_BYTES, node->bytes[IOP_WRITE]);
        add_count(table, IOP_UNIT_COUNT, node->opens);
        iop_doc_add_number(table, IOP_UNIT_COUNT, iop_node_metadata(node), false);
    }
    iop_doc_write_table(doc, table);
}

static void write_nodes(const struct iop_document *doc, const struct iop_profile *profile) {
    size_t count = profile->by_node.count, more = count - IOP_MIN(count, NODES_SHOWN);
    bool are_targets = strcmp(profile->side, "server") == 0;
    const char *title = are_targets ? "Target" : "Node";
    if (count < 2)
        return;
    struct iop_node_totals *nodes = iop_busiest_nodes(profile);
    iop_doc_section(doc, are_targets ? "Bytes by target" : "Bytes by node", NULL);
    if (doc->page)
        iop_draw_nodes(doc->page, profile, nodes);
    list_nodes(doc, title, nodes, count - more);
    if (more > 0 && doc->page) {
        iop_html(doc->page, "<details><summary class=\"note\">%zu more</summary>", more);
        list_nodes(doc, title, nodes + NODES_SHOWN, IOP_MIN(more, NODES_FOLDED));
        iop_html(doc->page, "<p class=\"note\">%s</p></details>",
                 more > NODES_FOLDED ? "The rest are in the job's JSON." : "");
    } else if (more > 0) {
        iop_buffer_printf(doc->text, "  and %zu more, none with more bytes\n", more);
    }
    iop_doc_section_end(doc);
    free(nodes);
}

static void write_files(const struct iop_document *doc, const struct iop_profile *profile) {
    const struct iop_file_totals *files = profile->files.items;
    struct iop_doc_table *table = iop_doc_table_create(
        (const char *[]){ ">Read", ">Written", ">Requests", ">Waited", "File", NULL });
    for (size_t i = 0; i < profile->files.count; i++) {
        const struct iop_file_totals *file = &files[i];
        for (size_t d = 0; d < IOP_DIRECTIONS; d++)
            iop_doc_add_number(table, IOP_UNIT_BYTES, iop_count_as_real(file->bytes[d]),
                               file->estimate);
        iop_doc_add_number(table, IOP_UNIT_COUNT, iop_volume_of(file->ops), file->estimate);
        iop_doc_add_number(table, IOP_UNIT_SECONDS, iop_count_as_real(file->microseconds) / 1e6,
                           file->estimate);
        iop_doc_add(table, (struct iop_doc_cell){ .text = file->path, .is_whole = true });
    }
    iop_doc_table_section(doc, "Heaviest files", NULL, table);
}

static void write_operations(const struct iop_document *doc, const struct iop_profile *profile) {
    const uint64_t *count = profile->counters.value;
    enum iop_side side = iop_side_of(profile->side);
    double all = iop_metadata_count(&profile->counters, side);
    struct iop_doc_table *table = iop_doc_table_create(
        (const char *[]){ "Operation", ">Count", ">Each took", ">Share", NULL });
    for (uint64_t left = iop_counters_nonzero(&profile->counters) & IOP_OPERATIONS; left;) {
        uint64_t most = (uint64_t)__builtin_ctzll(left);
        IOP_EACH_BIT (i, left)
            most = count[i] > count[most] ? i : most;
        left &= ~IOP_BIT(most);
        iop_doc_add_text(table, iop_operation_name(most));
        add_count(table, IOP_UNIT_COUNT, count[most]);
        iop_doc_add_number(table, IOP_UNIT_SECONDS, profile->latency.by_operation[most], false);
        if (IOP_BIT(most) & iop_metadata_counters(side))
            iop_doc_add_share(table, (double)count[most] / all, IOP_COLOUR_META);
        else
            iop_doc_add_text(table, "cached; not counted");
    }
    iop_doc_table_section(doc, "Metadata by operation", NULL, table);
}

static struct iop_doc_table *create_run_table(void) {
    return iop_doc_table_create((const char *[]){ "Job", "Start", ">Nodes", ">Time", "File system",
                                                  ">Read", ">Written", ">Metadata", ">Busy",
                                                  NULL });
}

/* The profile is NULL if the run has none. */
static void add_run(struct iop_doc_table *table, const struct iop_run_facts *run,
                    const struct iop_profile *profile, bool is_this) {
    char *id = iop_format("%s%s", run->alias ? run->alias : run->job, is_this ? " (this run)" : "");
    iop_doc_add(table,
                (struct iop_doc_cell){ is_this ? IOP_DOC_HEADING : IOP_DOC_JOB, .text = id });
    free(id);
    iop_doc_add_text(table, iop_zoned_time_label(run->start).text);
    add_count(table, IOP_UNIT_COUNT, run->nodes);
    if (!profile) {
        add_blanks(table, 1);
        iop_doc_add_text(table, "no I/O was seen");
        add_blanks(table, 4);
        return;
    }
    iop_doc_add_number(table, IOP_UNIT_SECONDS, profile->seconds, false);
    iop_doc_add_text(table, profile->fs);
    add_volumes(table, profile);
    iop_doc_add_number(table, IOP_UNIT_COUNT,
                       iop_metadata_count(&profile->counters, iop_side_of(profile->side)),
                       !iop_profile_is_exact(profile));
    iop_doc_add_share(table, profile->pattern.activity.intensity, IOP_COLOUR_REST);
}

static void write_earlier_runs(const struct iop_document *doc, const struct iop_fs_view *view) {
    if (view->earlier.count == 0)
        return;
    struct iop_doc_table *table = create_run_table();
    add_run(table, &view->profile->run, view->profile, true);
    IOP_EACH (record, view->earlier)
        add_run(table, &record->profile->run, record->profile, false);
    iop_doc_table_section(doc, "Against earlier runs", "of the same user and job name", table);
}

static void write_neighbours(const struct iop_document *doc, const struct iop_fs_view *view) {
    struct iop_doc_table *table = iop_doc_table_create((const char *[]){
        "Job", "User", "Name", ">Together for", ">Read", ">Written", ">Metadata", NULL });
    IOP_EACH (other, view->neighbours) {
        iop_doc_add_job(table, other->job);
        iop_doc_add_text(table, other->user);
        iop_doc_add_text(table, other->name);
        iop_doc_add_number(table, IOP_UNIT_SECONDS, other->seconds, false);
        for (size_t d = 0; d < IOP_DIRECTIONS; d++)
            iop_doc_add_number(table, IOP_UNIT_BYTES, round(other->bytes[d]), other->is_shared);
        iop_doc_add_number(table, IOP_UNIT_COUNT, round(other->metadata), other->is_shared);
    }
    iop_doc_table_section(doc, "Who ran beside it",
                          "the busiest other jobs, and roughly what they did in that time", table);
    if (view->neighbours_lag)
        iop_doc_paragraph(doc, "Some running jobs are not yet stored up to this job's end, so what "
                               "they did beside it may be missing.");
}

/* These repeat the main figures, for a first glance at the page. */
static void show_tiles(struct iop_page *page, const struct iop_profile *profile) {
    static const char *const titles[] = { "Read", "Written" };
    iop_html(page, "<div class=\"tiles\">");
    for (enum iop_direction d = 0; d < IOP_DIRECTIONS; d++) {
        double bytes = iop_count_as_real(profile->transfer[d].bytes);
        iop_html_tile(page, titles[d], iop_bytes_label(profile, d).text,
                      iop_bytes_are_estimate(profile, d)
                          ? "an estimate"
                          : iop_exact_label(IOP_UNIT_BYTES, bytes).text);
    }
    iop_html_tile(page, "Metadata operations",
                  iop_marked_label(iop_count_label(iop_metadata_count(&profile->counters,
                                                                      iop_side_of(profile->side))),
                                   !iop_profile_is_exact(profile))
                      .text,
                  "with opens and closes");
    iop_html_tile(page, "Busy", iop_percent_label(profile->pattern.activity.intensity).text,
                  "of its time");
    if (iop_wait_certainty_of(profile) != IOP_WAIT_UNKNOWN)
        iop_html_tile(page, "Waited", iop_wait_label(profile).text,
                      iop_side_of(profile->side) == IOP_SERVER ? "inside the servers alone"
                                                               : "over all threads");
    iop_html_tile(page, "Observed", iop_percent_label(profile->observed).text,
                  isnan(profile->observed) ? "not known"
                  : profile->shared_nodes  ? "on shared nodes"
                                           : "of its time");
    iop_html(page, "</div>\n");
}

static struct iop_label heading_label(const struct iop_profile *profile, enum iop_direction d) {
    return iop_marked_label(
        iop_unit_label(IOP_UNIT_BYTES, iop_count_as_real(profile->transfer[d].bytes)),
        iop_bytes_are_estimate(profile, d));
}

static void write_fact(struct iop_buffer *out, const char *before, const char *text) {
    if (!text)
        return;
    iop_buffer_puts(out, before);
    iop_write_printable(out, text);
}

/* On a page each view can be folded away, so its heading also says how much it holds. */
static void write_view_heading(const struct iop_document *doc, const struct iop_fs_view *view,
                               bool is_open) {
    const struct iop_profile *profile = view->profile;
    struct iop_buffer remarks = { 0 };
    if (view->is_left_out)
        iop_buffer_puts(&remarks, " (not added to the other views, which may hold the same I/O)");
    else if (view->repeats)
        iop_buffer_puts(&remarks, " (another view of the same I/O)");
    if (!profile->final)
        iop_buffer_printf(&remarks, ", the first %s", iop_duration_label(profile->seconds).text);
    if (doc->page) {
        iop_html(doc->page,
                 "<details%s><summary><h2>%s <span class=\"note\">%s side: %s read, %s "
                 "written%s</span></h2></summary>\n",
                 is_open ? " open" : "", profile->fs, profile->side,
                 heading_label(profile, IOP_READ).text, heading_label(profile, IOP_WRITE).text,
                 iop_buffer_text(&remarks));
        show_tiles(doc->page, profile);
    } else {
        write_fact(doc->text, "\nOn ", profile->fs);
        write_fact(doc->text, ", ", profile->side);
        iop_buffer_printf(doc->text, " side%s\n", iop_buffer_text(&remarks));
    }
    iop_buffer_free(&remarks);
}

static void write_view(const struct iop_document *doc, const struct iop_fs_view *view,
                       bool is_open) {
    const struct iop_profile *profile = view->profile;
    write_view_heading(doc, view, is_open);
    iop_draw_timeline(doc, profile);
    iop_doc_group(doc, "columns");
    write_main_figures(doc, profile);
    write_bursts(doc, profile);
    iop_write_waiting(doc, profile);
    write_latency(doc, view);
    write_request_sizes(doc, profile);
    write_nodes(doc, profile);
    write_operations(doc, profile);
    iop_doc_group_end(doc);
    write_files(doc, profile);
    write_earlier_runs(doc, view);
    write_neighbours(doc, view);
    iop_doc_section(doc, "How far to trust this", NULL);
    if (isnan(profile->observed))
        iop_doc_paragraph(doc, "How much of the run these figures cover is not known.");
    else
        iop_tell_trust(profile, doc);
    iop_doc_section_end(doc);
    if (doc->page)
        iop_html(doc->page, "</details>\n");
}

void iop_describe_span(struct iop_buffer *out, const struct iop_job_data *job) {
    const struct iop_run_facts *run = &job->run->run;
    if (run->nodes != IOP_NO_COUNT)
        iop_buffer_printf(out, "%" PRIu64 " node%s", run->nodes, run->nodes == 1 ? "" : "s");
    if (run->gpus > 0 && run->gpus != IOP_NO_COUNT)
        iop_buffer_printf(out, " with %" PRIu64 " GPU%s", run->gpus, run->gpus == 1 ? "" : "s");
    iop_buffer_printf(out, "%s %s", out->size ? ", from" : "From",
                      iop_zoned_time_label(run->start).text);
    if (run->end == IOP_NO_TIME)
        iop_buffer_puts(out, job->stale_since ? ", end not known" : ", still running");
    else
        iop_buffer_printf(out, " to %s (%s)", iop_zoned_time_label(run->end).text,
                          iop_duration_label(iop_seconds(run->end - run->start)).text);
}

static void write_heading(const struct iop_document *doc, const struct iop_job_data *job) {
    const struct iop_run_facts *run = &job->run->run;
    struct iop_buffer title = { 0 }, facts = { 0 };
    write_fact(&title, "Job ", run->alias ? run->alias : run->job);
    write_fact(&title, doc->page ? " · " : ": ", run->name);
    iop_describe_span(&facts, job);
    if (iop_compare_text(run->cluster, IOP_DARSHAN) == 0)
        iop_buffer_puts(&facts, ", by its Darshan logs");
    else
        write_fact(&facts, ", on ", run->cluster);
    write_fact(&facts, ", id ", run->alias ? run->job : NULL);
    write_fact(&facts, ", user ", run->user);
    write_fact(&facts, ", account ", run->account);
    write_fact(&facts, ", partition ", run->partition);
    write_fact(&facts, ", QOS ", run->qos);
    write_fact(&facts, ", ", job->stale_since ? NULL : run->state);
    if (doc->page)
        iop_html(doc->page,
                 "<h1>%s</h1><p class=\"note\">%s</p>\n<section class=\"card\"><h2>Verdict</h2>",
                 iop_buffer_text(&title), iop_buffer_text(&facts));
    else
        iop_buffer_printf(doc->text, "%s\n%s\n\n", iop_buffer_text(&title),
                          iop_buffer_text(&facts));
    iop_buffer_free(&title);
    iop_buffer_free(&facts);
}

static void write_staleness(const struct iop_document *doc, iop_time since) {
    char *text = iop_format("The data is stale: nothing has been stored since %s. What the job did "
                            "after that, and whether it has ended, is not known.",
                            iop_zoned_time_label(since).text);
    iop_doc_finding(doc, "critical", NULL, text, NULL);
    free(text);
}

static void link_to_incidents(struct iop_page *page, const struct iop_job_data *job) {
    size_t count = 0;
    IOP_EACH (record, job->involvements) {
        if (record->type != IOP_INCIDENT || !iop_has_incident_page(page, record->incident->id))
            continue;
        iop_html(page, count++ ? ", " : "<p class=\"note\">Incidents while it ran: ");
        iop_html_incident(page, record->incident->id, record->incident->id);
    }
    if (count > 0)
        iop_html(page, "</p>\n");
}

static int write_run(const struct iop_document *doc, const struct iop_database *db,
                     struct iop_job_data job, struct iop_error *err) {
    int rc = iop_job_data_read(&job, db, true, err);
    if (rc == 0) {
        write_heading(doc, &job);
        if (job.stale_since)
            write_staleness(doc, job.stale_since);
        iop_tell_verdict(&job, doc);
        if (doc->page)
            link_to_incidents(doc->page, &job);
        iop_doc_section_end(doc);
        if (doc->page)
            iop_html_traces(doc->page, &job.traces);
        else
            iop_mention_traces(doc->text, &job.traces);
        IOP_EACH (view, job.fs_views)
            write_view(doc, view, view == job.fs_views.item);
    }
    iop_job_data_free(&job);
    return rc;
}

/* An array can be large, so its runs are read some at a time. No query is open while the text is
 * written, or a pager would keep the database's writer waiting. */
int iop_runs_text(FILE *out, const struct iop_database *db, const struct iop_query *query,
                  bool for_owner, struct iop_error *err) {
    struct iop_buffer text = { 0 };
    const struct iop_document doc = { .text = &text, .is_nested = true };
    struct iop_record_list runs = { 0 };
    int rc = iop_record_list_read(&runs, db, IOP_RUN, query, err);
    rc = rc ? rc : runs.count == 0;
    for (size_t i = 0; rc == 0 && i < runs.count; i++) {
        text.size = 0;
        rc = write_run(&doc, db,
                       (struct iop_job_data){ .run = runs.item[i].run, query->fs, for_owner }, err);
        if (rc == 0)
            fprintf(out, "%s%s", i ? "\n\n" : "", iop_buffer_text(&text));
    }
    iop_record_list_free(&runs);
    iop_buffer_free(&text);
    return rc;
}

static int list_run(struct iop_doc_table *table, const struct iop_database *db,
                    struct iop_job_data job, struct iop_error *err) {
    int rc = iop_job_data_read(&job, db, false, err);
    if (rc == 0 && job.fs_views.count == 0)
        add_run(table, &job.run->run, NULL, false);
    IOP_EACH (view, job.fs_views)
        if (rc == 0 && !view->repeats)
            add_run(table, &job.run->run, view->profile, false);
    iop_job_data_free(&job);
    return rc;
}

static void pass_over(void *context, const struct iop_record *record) {
    (void)context;
    (void)record;
}

/* Reads those that a page lists, and sets *count to the number of all. */
static int read_latest_runs(struct iop_record_list *runs, const struct iop_database *db,
                            struct iop_query query, uint64_t *count, struct iop_error *err) {
    int rc = iop_database_query(db, IOP_RUN, &query, &(struct iop_output){ pass_over, NULL }, count,
                                err);
    query.limit = RUNS_LISTED;
    query.offset = *count - IOP_MIN(*count, RUNS_LISTED);
    return rc ? rc : iop_record_list_read(runs, db, IOP_RUN, &query, err);
}

/* Of an array, or of an id that was used again, the latest runs are listed and a few shown. */
int iop_runs_page(struct iop_page *page, const struct iop_database *db,
                  const struct iop_query *query, bool for_owner, struct iop_error *err) {
    struct iop_record_list runs = { 0 };
    uint64_t count = 0;
    int rc = read_latest_runs(&runs, db, *query, &count, err);
    if (rc != 0 || runs.count == 0) {
        iop_record_list_free(&runs);
        return rc ? rc : 1;
    }
    const struct iop_document doc = { page, .is_nested = true };
    char *title = iop_format("Job %s", query->known_as);
    iop_page_begin(page, title);
    if (runs.count > 1) {
        iop_html(page,
                 "<h1>%s <span class=\"note\">%zu runs, the latest first%s</span></h1><section "
                 "class=\"card\">",
                 title, (size_t)count,
                 count > RUNS_LISTED ? "; not all are listed, but iopulse job prints them all"
                                     : "");
        struct iop_doc_table *table = create_run_table();
        for (size_t i = 1; rc == 0 && i <= runs.count; i++)
            rc = list_run(
                table, db,
                (struct iop_job_data){ .run = runs.item[runs.count - i].run, query->fs, for_owner },
                err);
        iop_doc_write_table(&doc, table);
        iop_doc_section_end(&doc);
    }
    for (size_t i = 1; rc == 0 && i <= IOP_MIN(runs.count, RUNS_IN_FULL); i++)
        rc = write_run(
            &doc, db,
            (struct iop_job_data){ .run = runs.item[runs.count - i].run, query->fs, for_owner },
            err);
    iop_page_end(page);
    free(title);
    iop_record_list_free(&runs);
    return rc;
}

int iop_job_page(struct iop_page *page, const struct iop_database *db, const char *id,
                 bool for_owner, struct iop_error *err) {
    const struct iop_query query = { .known_as = id, .since = IOP_NO_TIME, .until = IOP_NO_TIME };
    return iop_runs_page(page, db, &query, for_owner, err);
}
