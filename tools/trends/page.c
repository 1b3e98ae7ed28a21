#include "tools/trends/page.h"

#include "runtime/base/calendar.h"
#include "schemas/formats/json.h"
#include "tools/html/chart.h"
#include "tools/trends/charts.h"
#include "tools/trends/slump_causes.h"

enum { LATEST_TRANSIENTS = 15, FEW_SERIES = 16, FEW_SHIFTS = 8, CAUSES_SHOWN = 3 };

const struct iop_form_field iop_trends_form[] = {
    { "fs", "File system", .hint = "all" },
    { "since", "From", .hint = "180d, or a date", IOP_INPUT_TIME },
    { "until", "Until", .input = IOP_INPUT_TIME },
    { 0 },
};

static void add_count_tile(struct iop_page *page, const char *title, uint64_t count,
                           const char *note) {
    iop_html_tile(page, title, iop_exact_label(IOP_UNIT_COUNT, (double)count).text, note);
}

static void add_tiles(struct iop_page *page, const struct iop_findings *findings) {
    iop_html(page, "<div class=\"tiles\">");
    add_count_tile(page, "Probes", findings->probes, NULL);
    add_count_tile(page, "Series", findings->series, "of a file system, motif and operation");
    if (findings->regions > 0) {
        add_count_tile(page, "Regions", findings->regions, "between crossovers of the averages");
        add_count_tile(page, "Transients", findings->transients, "that could be tested");
        add_count_tile(page, "With a likely cause", findings->explained, NULL);
    }
    iop_html(page, "</div>\n");
}

static enum iop_unit unit_of(const struct iop_series_name *series) {
    return iop_is_metadata_op(series->op) ? IOP_UNIT_COUNT_RATE : IOP_UNIT_BYTE_RATE;
}

static void begin_series_row(struct iop_page *page, const struct iop_series_name *series) {
    if (iop_is_pool(series))
        iop_html(page, "<tr><th>%s</th><td>all probes</td>", series->fs);
    else
        iop_html(page, "<tr><th>%s</th><td>%s %s</td>", series->fs, series->motif, series->op);
}

/* Of those that go on, or else of those that are over. */
static bool is_listed(const struct iop_findings *findings, const struct iop_record *record,
                      bool go_on) {
    return record->type == IOP_SHIFT && (record->shift->end == IOP_NO_TIME) == go_on &&
           iop_shift_is_notable(findings, record->shift);
}

static size_t count_shifts(const struct iop_findings *findings, bool go_on) {
    size_t count = 0;
    IOP_EACH (record, findings->records)
        count += is_listed(findings, record, go_on);
    return count;
}

static void add_mean(struct iop_page *page, double value) {
    if (fabs(value) < 1000)
        iop_html(page, "%.3g", value);
    else
        iop_html(page, "%s%s", value < 0 ? "-" : "", iop_count_label(fabs(value)).text);
}

static void add_likely_causes(struct iop_page *page, const struct iop_findings *findings,
                              const struct iop_shift *shift) {
    struct iop_slump_causes causes = { 0 };
    if (shift->ratio < 1)
        causes = iop_find_slump_causes(findings, shift);
    iop_html(page, "<td class=\"wrap causes\">");
    if (shift->start_change)
        iop_html(page, "<div>%s</div>", shift->start_change);
    for (size_t i = 0; i < IOP_MIN(causes.count, CAUSES_SHOWN); i++) {
        iop_html(page, "<div>%s went from ", causes.item[i].attribute);
        add_mean(page, causes.item[i].before);
        iop_html(page, " to ");
        add_mean(page, causes.item[i].during);
        iop_html(page, "</div>");
    }
    if (causes.count > CAUSES_SHOWN)
        iop_html(page, "<div class=\"note\">and %zu more</div>", causes.count - CAUSES_SHOWN);
    if (shift->end_change)
        iop_html(page, "<div>at the end, %s</div>", shift->end_change);
    if (causes.count == 0 && !shift->start_change && !shift->end_change)
        iop_html(page, "<span class=\"note\">none was found</span>");
    iop_html(page, "</td>");
    free(causes.item);
}

static void add_shifts(struct iop_page *page, const struct iop_findings *findings, bool go_on) {
    static const char *const titles[] = { "File system",  "Probes",        "From", "To",
                                          ">Of the mean", "Likely causes", NULL };
    iop_html_table(page, titles);
    IOP_EACH (record, findings->records) {
        const struct iop_shift *shift = record->shift;
        if (!is_listed(findings, record, go_on))
            continue;
        begin_series_row(page, &shift->series);
        iop_html(page, "<td>%s</td><td>%s</td>", iop_date_label(shift->start).text,
                 go_on ? "the last probe" : iop_date_label(shift->end).text);
        iop_html_cell(page, IOP_UNIT_SHARE, shift->ratio);
        add_likely_causes(page, findings, shift);
        iop_html(page, "</tr>\n");
    }
    iop_html_table_end(page);
}

static void add_verdict(struct iop_page *page, const struct iop_findings *findings,
                        const struct iop_record_list *alerts, bool has_averages) {
    char *lack = iop_findings_lack(findings);
    size_t earlier = count_shifts(findings, false);
    iop_html(page, "<section class=\"card\" id=\"slower\"><h2>Is it getting slower?</h2>");
    IOP_EACH (record, *alerts) {
        iop_html_alert(page, record->alert, IOP_NO_TIME, false);
        iop_html_alert_end(page);
    }
    if (lack)
        iop_html(page, "<p>%s</p>", lack);
    if (count_shifts(findings, true) > 0) {
        iop_html(page, "<p>These run a tenth or more below their mean, or have changed with a new "
                       "version.</p>");
        add_shifts(page, findings, true);
    } else if (has_averages) {
        iop_html(page, "<p>No series is now in a period a tenth or more below its mean.</p>");
    }
    if (earlier > 0) {
        iop_html(page, "<details%s><summary>Earlier periods (%zu)</summary>",
                 earlier <= FEW_SHIFTS ? " open" : "", earlier);
        add_shifts(page, findings, false);
        iop_html(page, "</details>");
    }
    if (earlier + count_shifts(findings, true) > 0)
        iop_html(page,
                 "<p class=\"note\">A likely cause is a new version, or a measurement that "
                 "was worse than in the weeks before. It is worth checking, but no proof.</p>");
    iop_html(page, "</section>\n");
    free(lack);
}

static void add_series_table(struct iop_page *page, const struct iop_findings *findings) {
    static const char *const titles[] = { "File system", "Probes",
                                          ">Count",      "Latest",
                                          ">Its rate",   ">Mean",
                                          ">Peak",       ">Short average, of the mean",
                                          NULL };
    const struct iop_record *record = findings->records.item;
    iop_html(page, "<details%s><summary>Each series in figures</summary>",
             findings->series <= FEW_SERIES ? " open" : "");
    iop_html_table(page, titles);
    IOP_EACH (history, findings->histories) {
        IOP_EACH (series, history->series) {
            while (record->type != IOP_TREND || iop_is_pool(&record->trend->series))
                record++;
            const struct iop_trend *trend = record++->trend;
            begin_series_row(page, &trend->series);
            iop_html(page, "<td class=\"n\">%zu</td><td>%s</td>", (size_t)trend->rows,
                     iop_time_label(trend->end).text);
            iop_html_cell(page, unit_of(&trend->series), iop_latest_probe(series)->rate);
            iop_html_cell(page, unit_of(&trend->series), trend->mean);
            iop_html_cell(page, unit_of(&trend->series), trend->peak);
            iop_html_cell(page, IOP_UNIT_SHARE, trend->recent);
            iop_html(page, "</tr>\n");
        }
    }
    iop_html_table_end(page);
    iop_html(page, "</details>");
}

static void add_map(struct iop_page *page, const struct iop_findings *findings,
                    struct iop_trend_axis axis) {
    iop_html(page,
             "<section class=\"card\" id=\"map\"><h2>Every probe</h2><p class=\"note\">A dark "
             "column is a bad day for the whole file system, and a dark row a lasting loss "
             "for one kind of I/O.</p>");
    iop_draw_probe_scale(page);
    IOP_EACH (history, findings->histories)
        iop_draw_probe_map(page, findings, history, axis);
    add_series_table(page, findings);
    iop_html(page, "</section>\n");
}

static void add_averages(struct iop_page *page, const struct iop_findings *findings,
                         struct iop_trend_axis axis) {
    iop_html(page,
             "<section class=\"card\" id=\"averages\"><h2>Averages and regions</h2><p "
             "class=\"note\">Fractions of peak. The averages are centred, so their last stretch "
             "still moves; the dashed line is the overall mean.</p><div class=\"legend\">"
             "<span><i class=\"c1\"></i>average of %s</span><span><i class=\"c0\"></i>average of "
             "%s</span><span><i class=\"c8 pale\"></i>region below the long average</span>"
             "<span><i class=\"c4 pale\"></i>region with a significant correlation</span></div>",
             iop_days_label(findings->settings.short_width).text,
             iop_days_label(findings->settings.long_width).text);
    IOP_EACH (history, findings->histories) {
        iop_draw_averages(page, findings, history, NULL, axis);
        if (history->series.count == 1)
            continue;
        iop_html(page, "<details><summary>Each series of %s</summary><div class=\"pair\">",
                 history->fs);
        IOP_EACH (series, history->series)
            iop_draw_averages(page, findings, history, series, axis);
        iop_html(page, "</div></details>");
    }
    iop_html(page, "</section>\n");
}

static int compare_latest_first(const void *a, const void *b) {
    const struct iop_transient *x = a, *y = b;
    int order = IOP_COMPARE(y->time, x->time);
    return order ? order : IOP_COMPARE(x->fraction, y->fraction);
}

static void add_transients(struct iop_page *page, const struct iop_findings *findings) {
    static const char *const titles[] = { "File system",       "Probe", "Time", ">Rate", ">Of peak",
                                          "At its worst then", NULL };
    IOP_VECTOR(struct iop_transient) latest = { 0 };
    IOP_EACH (record, findings->records)
        if (record->type == IOP_TRANSIENT && record->transient->anomalous)
            *IOP_PUSH(latest) = *record->transient;
    IOP_SORT(latest, compare_latest_first);
    latest.count = IOP_MIN(latest.count, LATEST_TRANSIENTS);
    iop_html(page, "<section class=\"card\" id=\"transients\"><h2>The latest transients</h2>");
    iop_html_table(page, titles);
    IOP_EACH (transient, latest) {
        const char *const *causes = transient->causes.items;
        begin_series_row(page, &transient->series);
        iop_html(page, "<td>%s</td>", iop_time_label(transient->time).text);
        iop_html_cell(page, unit_of(&transient->series), transient->rate);
        iop_html_cell(page, IOP_UNIT_SHARE, transient->fraction);
        iop_html(page, "<td class=\"wrap\">%s", transient->causes.count ? "" : "none");
        for (size_t i = 0; i < transient->causes.count; i++)
            iop_html(page, "%s%s", i ? ", " : "", causes[i]);
        iop_html(page, "</td></tr>\n");
    }
    iop_html_table_end(page);
    iop_html(page, "</section>\n");
    free(latest.item);
}

static void add_reasons(struct iop_page *page, const struct iop_findings *findings) {
    iop_html(page,
             "<div class=\"pair\"><section class=\"card\" id=\"correlations\"><h2>What goes "
             "with long changes</h2><p class=\"note\">A circle is a region in which p is under "
             "0.00001, and is the larger the smaller p is. A coverage factor (cf_) is the "
             "probe's share of the traffic.</p>");
    if (!iop_draw_correlations(page, findings))
        iop_html(page,
                 "<p>No attribute has a significant correlation with the rate in any region.</p>");
    iop_html(page,
             "</section><section class=\"card\" id=\"causes\"><h2>What goes with single slow "
             "probes</h2><p class=\"note\">A transient is the slowest probe of a region. What "
             "coincides with it is worth checking, but no proof of a cause.</p>");
    if (!iop_draw_causes(page, findings))
        iop_html(page, "<p>No region has enough probes with an attribute that varies.</p>");
    iop_html(page, "</section></div>\n");
    if (findings->transients > 0)
        add_transients(page, findings);
}

static void add_findings(struct iop_page *page, const struct iop_findings *findings,
                         const struct iop_record_list *alerts) {
    struct iop_trend_axis axis = iop_trend_axis_of(findings);
    bool has_averages = false;
    IOP_EACH (record, findings->records)
        has_averages |= record->type == IOP_TREND && !isnan(record->trend->recent);
    iop_trend_charts_style(page);
    add_tiles(page, findings);
    add_verdict(page, findings, alerts, has_averages);
    add_map(page, findings, axis);
    if (has_averages)
        add_averages(page, findings, axis);
    if (findings->regions > 0)
        add_reasons(page, findings);
}

static int study(struct iop_findings *findings, const struct iop_database *db,
                 struct iop_error *err) {
    int rc = iop_findings_read(findings, db, err);
    iop_findings_study(findings);
    return rc;
}

int iop_trends_page(struct iop_page *page, const struct iop_database *db,
                    const struct iop_query *query, const struct iop_trend_settings *settings,
                    struct iop_error *err) {
    struct iop_findings findings = { *settings, .query = *query };
    struct iop_record_list alerts = { 0 };
    const struct iop_query firing = { .fs = query->fs,
                                      .since = IOP_NO_TIME,
                                      .until = query->until,
                                      .rule = "slow_period",
                                      .firing = true };
    int rc = study(&findings, db, err);
    rc = rc ? rc : iop_record_list_read(&alerts, db, IOP_ALERT, &firing, err);
    iop_page_begin(page, "Trends");
    iop_html(page, "<h1>Trends</h1>\n");
    iop_html_form(page, iop_trends_form);
    if (findings.probes > 0)
        add_findings(page, &findings, &alerts);
    else if (findings.passed_over > 0 || query->fs)
        iop_html(page, "<p>There are no probes of this file system and period.</p>\n");
    else
        iop_html(page,
                 "<p>There are no probes yet. Run <code>iopulse probe</code> daily, or replay "
                 "the results of a benchmark that you have, and this page shows whether a "
                 "file system gets slower, since when and why.</p>\n");
    iop_page_end(page);
    iop_record_list_free(&alerts);
    iop_findings_free(&findings);
    return rc;
}

int iop_trends_json(struct iop_buffer *out, const struct iop_database *db,
                    const struct iop_query *query, const struct iop_trend_settings *settings,
                    struct iop_error *err) {
    struct iop_findings findings = { *settings, .query = *query };
    int rc = study(&findings, db, err);
    IOP_EACH_BIT (type, IOP_TREND_TYPES)
        IOP_EACH (record, findings.records)
            if (record->type == type)
                iop_json_record(out, record, true);
    iop_findings_free(&findings);
    return rc;
}
