#include "tools/simulate/report.h"

#include "tools/document/document.h"
#include "tools/simulate/advice.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* A group of columns for each link, if there are colours for all else that varies. */
static void draw_sweep(struct iop_page *page, const struct iop_comparison *comparison) {
    const struct iop_machine_verdict *verdicts = comparison->verdicts.item;
    size_t count = comparison->verdicts.count, abreast = 1;
    while (abreast < count && verdicts[abreast].change.link == verdicts->change.link)
        abreast++;
    if (isnan(verdicts->change.link) || abreast == count || abreast > IOP_COLOURS)
        return;
    size_t links = count / abreast;
    struct iop_chart_series series[IOP_COLOURS];
    double *shares = iop_alloc(count * sizeof *shares);
    const char **labels = (const char **)iop_alloc(links * sizeof *labels);
    for (size_t i = 0; i < count; i++)
        shares[i % abreast * links + i / abreast] =
            (double)verdicts[i].over_limit / (double)verdicts[i].jobs;
    for (size_t i = 0; i < links; i++)
        labels[i] = iop_strdup(iop_link_label(verdicts[i * abreast].change.link).text);
    for (unsigned i = 0; i < abreast; i++) {
        struct iop_model_change rest = verdicts[i].change;
        rest.link = NAN;
        char *name = isnan(rest.storage) && rest.burst_buffer == 0 ? iop_strdup("no burst buffer")
                                                                   : iop_change_phrase(&rest);
        series[i] = (struct iop_chart_series){ name, &shares[i * links], .colour = i };
    }
    iop_html(page, "<br>");
    iop_draw_columns(page,
                     &(struct iop_chart){ "Jobs over the limit", .unit = IOP_UNIT_SHARE,
                                          .points = links, .series = series, .count = abreast },
                     "each I/O node's link", labels);
    for (size_t i = 0; i < links; i++)
        free((char *)labels[i]);
    for (size_t i = 0; i < abreast; i++)
        free((char *)series[i].name);
    free((void *)labels);
    free(shares);
}

static void draw_ratios(struct iop_page *page, const struct iop_machine_verdict *verdict) {
    const struct iop_chart_series series[] = { { "I/O time", verdict->io.bins, .colour = 0 },
                                               { "run time", verdict->runtime.bins, .colour = 1 } };
    iop_html(page, "<br>");
    iop_draw_columns(page,
                     &(struct iop_chart){ "Share of the jobs", .unit = IOP_UNIT_SHARE,
                                          .points = IOP_RATIO_BINS, .series = series,
                                          .count = IOP_COUNT_OF(series) },
                     "new time over today's", iop_ratio_bin_names);
}

/* The first row gives the columns their titles. */
static void put(struct iop_doc_table *table, const char *title, const char *text) {
    iop_doc_column(table, title);
    iop_doc_add_text(table, text);
}

static void put_number(struct iop_doc_table *table, const char *title, const char *format,
                       double value) {
    char text[400];
    snprintf(text, sizeof text, format, value);
    put(table, title, isnan(value) ? NULL : text);
}

static void put_amount(struct iop_doc_table *table, const char *title, enum iop_unit unit,
                       double value) {
    put(table, title, isnan(value) ? NULL : iop_unit_label(unit, value).text);
}

static void write_fit(const struct iop_document *doc, const struct iop_comparison *comparison) {
    const struct iop_model_fit *fit = &comparison->fit;
    struct iop_doc_table *table = iop_doc_table_create(NULL);
    const char *const names[] = { "link, reads", "link, writes", "storage, reads",
                                  "storage, writes" };
    for (size_t i = 0; comparison->settings.fit && i < IOP_COUNT_OF(names); i++) {
        const struct iop_fitted_rate *rate =
            &(i < IOP_DIRECTIONS ? fit->link : fit->storage)[i % IOP_DIRECTIONS];
        char *text = iop_format("%s%s", rate->is_bound ? "at least " : "",
                                iop_unit_label(IOP_UNIT_BYTE_RATE, rate->rate).text);
        put(table, "Part", names[i]);
        put(table, ">Rate", isnan(rate->rate) ? NULL : text);
        put_number(table, fit->is_from_probes ? ">Probes" : ">Intervals", "%.0f",
                   (double)rate->basis);
        put(table, "Used", rate->is_used ? "yes" : "no");
        free(text);
    }
    iop_doc_table_section(
        doc, fit->is_from_probes ? "Rates found in the probes" : "Rates found in the archive",
        fit->is_from_probes
            ? "Probes of one node give the link, and those of more the storage."
            : "Together, the least that can have carried this load. Probes tell more.",
        table);
}

static void put_error(struct iop_doc_table *table, const char *counter,
                      const struct iop_counter_error *error) {
    put(table, "Counter", counter);
    put_number(table, ">Intervals that differ", "%.0f",
               error->intervals ? (double)error->wrong : (double)NAN);
    double percent = 100 * iop_mean_error(error);
    if (percent > 0 && percent < 0.001)
        put(table, ">Mean error", "<0.001%");
    else
        put_number(table, ">Mean error", percent > 0 ? "%.3f%%" : "%.0f%%", percent);
}

static void write_verification(const struct iop_document *doc,
                               const struct iop_comparison *comparison) {
    const struct iop_verification *found = &comparison->verification;
    struct iop_doc_table *table = iop_doc_table_create(NULL);
    for (size_t d = 0; found->intervals > 0 && d < IOP_DIRECTIONS; d++) {
        put_error(table, d == IOP_READ ? "bytes read" : "bytes written", &found->bytes[d]);
        put_error(table, d == IOP_READ ? "read requests" : "write requests", &found->ops[d]);
    }
    char *note = iop_format("Intervals that it cannot finish in time: %" PRIu64 " of %" PRIu64 ".",
                            found->late, found->intervals);
    iop_doc_table_section(doc, "The model of today's machine against the log", note, table);
    free(note);
}

/* What no machine changes has no column. */
static void put_change(struct iop_doc_table *table, const struct iop_model_change *change,
                       bool has_buffers) {
    if (!isnan(change->link))
        put(table, "Link", iop_link_label(change->link).text);
    if (!isnan(change->storage))
        put_amount(table, "Storage", IOP_UNIT_BYTE_RATE, change->storage);
    if (!has_buffers)
        return;
    put(table, "Buffer",
        change->burst_buffer > 0 ? iop_unit_label(IOP_UNIT_BYTES, change->burst_buffer).text
                                 : "none");
    put_amount(table, "Filled at", IOP_UNIT_BYTE_RATE, change->buffer_rate);
}

static void write_machines(const struct iop_document *doc, const struct iop_comparison *comparison,
                           bool only_cheapest) {
    struct iop_doc_table *table = iop_doc_table_create(NULL);
    IOP_EACH (verdict, comparison->verdicts) {
        if (only_cheapest && !verdict->is_cheapest)
            continue;
        put_change(table, &verdict->change, comparison->settings.burst_buffer != NULL);
        put_number(table, ">Mean I/O", "%.2f", verdict->io.mean);
        put_number(table, ">Mean run", "%.3f", verdict->runtime.mean);
        put_number(table, ">Worst run", "%.3f", verdict->runtime.max);
        put_number(table, ">Node time", "%.3f", verdict->node_time_ratio);
        put_number(table, ">Jobs over", "%.0f", (double)verdict->over_limit);
        if (!isnan(verdict->cost))
            put_number(table, ">Cost", "%.0f", verdict->cost);
        if (!only_cheapest)
            put(table, "Verdict",
                verdict->is_cheapest       ? "cheapest"
                : verdict->is_within_limit ? "will do"
                : verdict->jobs > 0        ? "too slow"
                                           : NULL);
    }
    const char *note = "Ratios are of the new time over today's. Node time is that of all jobs.";
    if (only_cheapest) {
        iop_doc_table_section(doc, "The cheapest machines within the limit", note, table);
        return;
    }
    iop_doc_section(doc, "All machines", note);
    iop_doc_write_table(doc, table);
    if (doc->page)
        draw_sweep(doc->page, comparison);
    iop_doc_section_end(doc);
}

static void put_ratios(struct iop_doc_table *table, const char *name,
                       const struct iop_ratio_summary *ratios) {
    put(table, "New over today's", name);
    put_number(table, ">Mean", "%.3f", ratios->mean);
    put_number(table, ">Deviation", "%.3f", ratios->deviation);
    put_number(table, ">Median", "%.3f", ratios->median);
    put_number(table, ">Maximum", "%.3f", ratios->max);
    put_number(table, ">Above 1.1", "%.1f%%", 100 * ratios->notable);
}

static void write_summary(const struct iop_document *doc,
                          const struct iop_machine_verdict *verdict) {
    char *phrase = iop_change_phrase(&verdict->change);
    double growth = verdict->change.growth;
    char *title = growth == 1 ? iop_format("With %s", phrase)
                              : iop_format("With %s, under %g times the load", phrase, growth);
    char *note = iop_format("Jobs with I/O: %" PRIu64 ".", verdict->jobs);
    struct iop_doc_table *table = iop_doc_table_create(NULL);
    put_ratios(table, "I/O time", &verdict->io);
    put_ratios(table, "run time", &verdict->runtime);
    free(phrase);
    iop_doc_section(doc, title, note);
    iop_doc_write_table(doc, table);
    if (doc->page)
        draw_ratios(doc->page, verdict);
    iop_doc_section_end(doc);
    free(note);
    free(title);
}

/* With `change`, the row begins with the machine. */
static void put_job(struct iop_doc_table *table, const struct iop_model_change *change,
                    const struct iop_job_change *job) {
    const struct iop_run_facts *facts = &job->job->facts;
    if (change)
        put_change(table, change, true);
    put(table, "Job", facts->job);
    put(table, "User", facts->user);
    put(table, "Name", facts->name);
    put_number(table, ">Nodes", "%.0f", iop_count_as_real(facts->nodes));
    put_amount(table, ">Read", IOP_UNIT_BYTES,
               iop_count_as_real(iop_job_bytes(job->job, IOP_READ)));
    put_amount(table, ">Written", IOP_UNIT_BYTES,
               iop_count_as_real(iop_job_bytes(job->job, IOP_WRITE)));
    put_amount(table, ">I/O", IOP_UNIT_SECONDS, job->io_seconds);
    put_amount(table, ">New I/O", IOP_UNIT_SECONDS, job->new_io_seconds);
    put_amount(table, ">Run", IOP_UNIT_SECONDS, job->runtime);
    put_amount(table, ">New run", IOP_UNIT_SECONDS, job->new_runtime);
    put_number(table, ">Ratio", "%.3f", job->runtime_ratio);
}

static void write_jobs(const struct iop_document *doc, const char *title,
                       const struct iop_job_changes *jobs) {
    struct iop_doc_table *table = iop_doc_table_create(NULL);
    IOP_EACH (job, *jobs)
        put_job(table, NULL, job);
    iop_doc_table_section(doc, title, NULL, table);
}

/* The machine to show in full, or NULL if no change was tried on any job. */
static const struct iop_machine_verdict *shown_verdict(const struct iop_comparison *comparison) {
    const struct iop_machine_verdict *best = iop_best_verdict(comparison);
    return best && best->jobs > 0 && iop_model_has_changes(&comparison->settings) ? best : NULL;
}

static void write_results(const struct iop_document *doc, const struct iop_comparison *comparison) {
    const struct iop_machine_verdict *best = shown_verdict(comparison);
    if (comparison->verdicts.count > 1) {
        if (doc->page) /* text marks the cheapest among all, which is enough there */
            write_machines(doc, comparison, true);
        write_machines(doc, comparison, false);
    }
    if (!best)
        return;
    write_summary(doc, best);
    write_jobs(doc, "The worst-hit jobs", &best->worst);
    write_jobs(doc, "The jobs that gain the most", &best->best);
}

/* Beside text, the command says these on standard error. */
static void write_doubts(struct iop_page *page, const struct iop_comparison *comparison) {
    struct iop_doubts doubts = iop_simulation_doubts(comparison);
    iop_html(page, "<section class=\"card\"><h2>Before you buy</h2><ul>");
    IOP_EACH (doubt, doubts) {
        **doubt = (char)toupper((unsigned char)**doubt);
        iop_html(page, "<li>%s.</li>", *doubt);
        free(*doubt);
    }
    iop_html(
        page,
        "<li>The model has no metadata, no latency and no disks that seek, and its "
        "buffers help only writes.</li><li>All I/O of one sampling interval starts together, "
        "so the model overstates how much jobs contend for the storage.</li></ul></section>\n");
    free(doubts.item);
}

/* The advice comes first on a page, and last in text, where a terminal leaves it in sight. */
static void write_overview(const struct iop_document *doc,
                           const struct iop_comparison *comparison) {
    const struct iop_machine_verdict *best = shown_verdict(comparison);
    char *scope = iop_simulation_scope(comparison), *advice = iop_simulation_advice(comparison);
    if (doc->page) {
        iop_html(doc->page, "<h1>Simulation</h1><p class=\"note\">%s</p>\n", scope);
        iop_doc_finding(doc,
                        !best                   ? ""
                        : best->is_within_limit ? "fine"
                                                : "warning",
                        NULL, advice, NULL);
        write_results(doc, comparison);
        iop_doc_group(doc, "pair");
        write_verification(doc, comparison);
        write_fit(doc, comparison);
        write_doubts(doc->page, comparison);
        iop_doc_group_end(doc);
    } else {
        iop_doc_paragraph(doc, scope);
        write_fit(doc, comparison);
        write_verification(doc, comparison);
        write_results(doc, comparison);
        iop_doc_paragraph(doc, advice);
    }
    free(scope);
    free(advice);
}

void iop_simulation_page(struct iop_page *page, const struct iop_comparison *comparison) {
    iop_page_begin(page, "Simulation");
    write_overview(&(struct iop_document){ .page = page }, comparison);
    iop_page_end(page);
}

void iop_page_without_simulation(struct iop_page *page) {
    iop_page_begin(page, "Simulation");
    iop_html(page,
             "<h1>Simulation</h1><section class=\"card\"><p>No purchase has been tried on this "
             "load yet. That takes the logs themselves, as the database keeps only results. Name "
             "this report's folder, and the answer replaces this page:</p><p><code>iopulse "
             "simulate LOGS --jobs TABLE --new-link 1Gbit,4Gbit --burst-buffer 0,16GiB,64GiB "
             "--out FOLDER</code></p></section>\n");
    iop_page_end(page);
}

struct job_list {
    struct iop_doc_table *table;
    bool names_machines;
};

static void list_job(void *context, const struct iop_model_change *change,
                     const struct iop_job_change *job) {
    struct job_list *list = context;
    put_job(list->table, list->names_machines ? change : NULL, job);
}

static void write_chosen(const struct iop_document *doc, struct iop_comparison *comparison,
                         uint64_t types) {
    struct iop_model_changes changes = iop_model_changes(&comparison->settings);
    struct job_list list = { iop_doc_table_create(NULL), changes.count > 1 };
    iop_compare_machines(comparison,
                         (struct iop_change_watcher){
                             types & IOP_BIT(IOP_SIMULATION_JOB) ? list_job : NULL, &list });
    if (types & IOP_BIT(IOP_SIMULATION_FIT))
        write_fit(doc, comparison);
    if (types & IOP_BIT(IOP_SIMULATION_VERIFICATION))
        write_verification(doc, comparison);
    iop_doc_table_section(doc, NULL, NULL, list.table);
    IOP_EACH (verdict, comparison->verdicts)
        if (types & IOP_BIT(IOP_SIMULATION_SUMMARY))
            write_summary(doc, verdict);
    free(changes.item);
}

void iop_print_simulation(struct iop_comparison *comparison, uint64_t types) {
    struct iop_buffer out = { 0 };
    const struct iop_document doc = { .text = &out };
    if (types) {
        write_chosen(&doc, comparison, types);
    } else {
        iop_compare_machines(comparison, (struct iop_change_watcher){ 0 });
        write_overview(&doc, comparison);
        const struct iop_machine_verdict *best = iop_best_verdict(comparison);
        if (best && best->jobs > 0)
            iop_buffer_puts(
                &out, "--records simulation lists all jobs; --format json gives everything.\n");
    }
    fputs(iop_buffer_text(&out), stdout);
    iop_buffer_free(&out);
}
