#include "tools/simulate/page.h"

#include "tools/html/chart.h"
#include "tools/simulate/tables.h"

#include <ctype.h>
#include <math.h>

static void write_table(struct iop_page *page, struct iop_report_table report_table) {
    if (report_table.cells.count > 0) {
        iop_html(page, "<h2>%s</h2>", report_table.title);
        if (report_table.note)
            iop_html(page, "<p class=\"note\">%s</p>", report_table.note);
        iop_html_table(page, report_table.titles);
        for (size_t row = 0; row < report_table.cells.count; row += report_table.columns) {
            iop_html(page, "<tr>");
            for (size_t i = 0; i < report_table.columns; i++)
                iop_html(page,
                         *report_table.titles[i] == '>' ? "<td class=\"n\">%s</td>" : "<td>%s</td>",
                         report_table.cells.item[row + i]);
            iop_html(page, "</tr>\n");
        }
        iop_html_table_end(page);
    }
    iop_report_table_free(&report_table);
}

static void write_card(struct iop_page *page, struct iop_report_table report_table) {
    bool is_shown = report_table.cells.count > 0;
    iop_html(page, is_shown ? "<section class=\"card\">" : "");
    write_table(page, report_table);
    iop_html(page, is_shown ? "</section>\n" : "");
}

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

static void write_sweep(struct iop_page *page, const struct iop_comparison *comparison) {
    write_card(page, iop_machines_report_table(comparison, true));
    iop_html(page, "<section class=\"card\">");
    write_table(page, iop_machines_report_table(comparison, false));
    iop_html(page, "<br>");
    draw_sweep(page, comparison);
    iop_html(page, "</section>\n");
}

static void write_machine(struct iop_page *page, const struct iop_machine_verdict *verdict) {
    const struct iop_chart_series series[] = { { "I/O time", verdict->io.bins, .colour = 0 },
                                               { "run time", verdict->runtime.bins, .colour = 1 } };
    iop_html(page, "<section class=\"card\">");
    write_table(page, iop_summary_report_table(verdict));
    iop_html(page, "<br>");
    iop_draw_columns(page,
                     &(struct iop_chart){ "Share of the jobs", .unit = IOP_UNIT_SHARE,
                                          .points = IOP_RATIO_BINS, .series = series,
                                          .count = IOP_COUNT_OF(series) },
                     "new time over today's", iop_ratio_bin_names);
    iop_html(page, "</section>\n");
    write_card(page, iop_worst_jobs_report_table(verdict));
    write_card(page, iop_best_jobs_report_table(verdict));
}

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

void iop_simulation_page(struct iop_page *page, const struct iop_comparison *comparison) {
    const struct iop_machine_verdict *best = iop_best_verdict(comparison);
    char *scope = iop_simulation_scope(comparison), *advice = iop_simulation_advice(comparison);
    bool is_tried = best && best->jobs > 0 && iop_model_has_changes(&comparison->settings);
    iop_page_begin(page, "Simulation");
    iop_html(
        page,
        "<h1>Simulation</h1><p class=\"note\">%s</p>\n<div class=\"alert %s\"><p>%s</p></div>\n",
        scope,
        !is_tried               ? ""
        : best->is_within_limit ? "fine"
                                : "warning",
        advice);
    if (is_tried && comparison->verdicts.count > 1)
        write_sweep(page, comparison);
    if (is_tried)
        write_machine(page, best);
    iop_html(page, "<div class=\"pair\">");
    write_card(page, iop_verification_report_table(comparison));
    write_card(page, iop_fit_report_table(comparison));
    write_doubts(page, comparison);
    iop_html(page, "</div>\n");
    iop_page_end(page);
    free(scope);
    free(advice);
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
