/* Draws the front page's charts of one file system and side, and the table of who led in each of
 * their bins. */
#include "runtime/base/calendar.h"
#include "tools/dashboard/front_page.h"

enum { LOW_CHART = 80 };
_Static_assert(IOP_COLOURS - IOP_MOST_STACKED >= 0, "each has a colour of its own");

struct charts {
    struct iop_page *page;
    const struct iop_chart_bins *bins;
    const struct iop_load_history *history;
    size_t number;
    IOP_VECTOR(struct iop_chart_span) incidents;
};

static double highest(const double *values, size_t count) {
    double most = NAN;
    for (size_t i = 0; i < count; i++)
        most = fmax(most, values[i]);
    return most;
}

/* A served page shows the moment in full. A file has a row for each bin to go to. */
static void draw(const struct charts *charts, struct iop_chart chart, enum iop_ranking by) {
    const struct iop_chart_bins *bins = charts->bins;
    struct iop_page link = { 0 };
    if (charts->page->links == IOP_SERVED_LINKS) {
        iop_html(&link, "./?fs=");
        iop_html_parameter(&link, charts->history->fs);
        iop_html(&link, "&amp;side=%s&amp;since=%s&amp;until=%s&amp;by=%s&amp;within=%.0f&amp;at=",
                 charts->history->side, iop_time_parameter(bins->start).text,
                 iop_time_parameter(bins->start + (iop_time)bins->count * bins->width).text,
                 iop_front_rankings[by], iop_seconds(bins->width));
    } else {
        iop_html(&link, "#at%zu-", charts->number);
    }
    chart.points = bins->count;
    chart.observed = charts->history->heard;
    chart.incidents = charts->incidents.item;
    chart.incident_count = charts->incidents.count;
    iop_draw_times(charts->page, &chart, bins->start, bins->width, iop_buffer_text(&link.html));
    iop_buffer_free(&link.html);
}

static char *name_of(const struct iop_loader *who, enum iop_ranking by) {
    const char *more = who->unknown ? "(no job)" : who->user;
    return iop_format("%s%s%s%s", who->job, more ? " " : "", more ? more : "",
                      iop_loader_is_estimate(who, by) ? " (estimate)" : "");
}

static void draw_load(const struct charts *charts, enum iop_ranking by) {
    static const char *const titles[] = { "Data read and written", "Read and write requests",
                                          "Metadata operations, with opens and closes" };
    const struct iop_load_history *history = charts->history;
    struct iop_chart_series series[IOP_MOST_STACKED + 1];
    size_t count = 0, points = charts->bins->count;
    double rest[IOP_MOST_BINS], top = highest(history->rate[by], points);
    if (isnan(top)) {
        iop_html(charts->page, "<p class=\"note\">%s: not counted by this source.</p>\n",
                 titles[by]);
        return;
    }
    memcpy(rest, history->rate[by], sizeof rest);
    for (unsigned i = 0; i < history->stacked_count; i++) {
        const struct iop_loader_rates *stacked = &history->stacked[i];
        if (!(highest(stacked->rate[by], points) > top / 100))
            continue; /* too thin to see */
        series[count++] =
            (struct iop_chart_series){ name_of(stacked->who, by), stacked->rate[by], i,
                                       IOP_MARK_AREA,
                                       stacked->who->unknown ? NULL : stacked->who->job };
        for (size_t bin = 0; bin < points; bin++)
            rest[bin] -= fmin(stacked->rate[by][bin], rest[bin]);
    }
    series[count] = (struct iop_chart_series){ count ? "all others" : "everyone", rest,
                                               .colour = IOP_COLOUR_REST };
    draw(charts,
         (struct iop_chart){ .title = titles[by],
                             .unit = iop_ranking_unit(by),
                             .series = series,
                             .count = count + 1,
                             .stacked = true },
         by);
    for (size_t i = 0; i < count; i++)
        free((char *)series[i].name);
}

/* It shares a row with the next chart. Returns whether there is any. */
static bool draw_latency(const struct charts *charts) {
    static const char *const names[IOP_LATENCIES] = { "read", "write",
                                                      "metadata, without opens and closes" };
    struct iop_chart_series series[IOP_LATENCIES];
    size_t count = 0;
    for (unsigned i = 0; i < IOP_LATENCIES; i++)
        if (!isnan(highest(charts->history->latency[i], charts->bins->count)))
            series[count++] =
                (struct iop_chart_series){ names[i], charts->history->latency[i],
                                           IOP_COLOUR_READ + i, .mark = IOP_MARK_LINE };
    if (count == 0)
        return false;
    iop_html(charts->page, "<div class=\"pair\">");
    draw(charts,
         (struct iop_chart){ .title = "Mean latency",
                             .unit = IOP_UNIT_SECONDS,
                             .height = LOW_CHART,
                             .series = series,
                             .count = count },
         IOP_BY_OPS);
    return true;
}

static void draw_heard(const struct charts *charts) {
    const struct iop_chart_series heard = { "reporting", charts->history->heard, IOP_COLOUR_INK,
                                            .mark = IOP_MARK_LINE };
    bool of_servers = strcmp(charts->history->side, "server") == 0;
    draw(charts,
         (struct iop_chart){ .title = of_servers ? "Monitoring: share of targets reporting"
                                                 : "Monitoring: share of nodes reporting",
                             .unit = IOP_UNIT_SHARE,
                             .top = 1,
                             .height = LOW_CHART,
                             .series = &heard,
                             .count = 1 },
         IOP_BY_BYTES);
}

static void show_leader(const struct charts *charts, enum iop_ranking by, size_t bin) {
    const struct iop_leader *leader = &charts->history->leader[by][bin];
    iop_html_cell(charts->page, iop_ranking_unit(by), charts->history->rate[by][bin]);
    iop_html(charts->page, "<td>");
    if (leader->who)
        iop_front_loader(charts->page, leader->who->job, leader->who->unknown, leader->who->user,
                         leader->share, leader->is_estimate);
    iop_html(charts->page, "</td>");
}

static void show_leaders(const struct charts *charts) {
    struct iop_page *page = charts->page;
    const struct iop_chart_bins *bins = charts->bins;
    iop_html(page, "<details class=\"dense\"><summary>Who led at each time</summary>");
    iop_html_table(page, (const char *[]){ "From", ">Reporting", ">Data", "Most data", ">Requests",
                                           "Most requests", ">Metadata", "Most metadata", NULL });
    for (size_t bin = 0; bin < bins->count; bin++) {
        iop_time start = bins->start + (iop_time)bin * bins->width;
        iop_html(page, "<tr id=\"at%zu-%.0f\"><td>%s</td>", charts->number,
                 floor(iop_seconds(start)), iop_zoned_time_label(start).text);
        if (charts->history->heard[bin] == 0) {
            iop_html(page,
                     "<td class=\"missing\" colspan=\"7\">No data: no node reported</td></tr>\n");
            continue;
        }
        iop_html_cell(page, IOP_UNIT_SHARE, charts->history->heard[bin]);
        for (enum iop_ranking by = 0; by < IOP_RANKINGS; by++)
            show_leader(charts, by, bin);
        iop_html(page, "</tr>\n");
    }
    iop_html_table_end(page);
    iop_html(page, "</details>\n");
}

void iop_front_charts(struct iop_page *page, const struct iop_front *front, size_t history) {
    struct charts charts = { page, &front->histories.bins, front->histories.item[history],
                             .number = history };
    if (charts.history->intervals.count == 0) {
        iop_html(page, "<p class=\"missing\">No data in this range: no node reported.</p>\n");
        return;
    }
    IOP_EACH (record, front->incidents)
        if (strcmp(record->incident->fs, charts.history->fs) == 0)
            *IOP_PUSH(charts.incidents) =
                (struct iop_chart_span){ record->incident->start, record->incident->end };
    for (enum iop_ranking by = 0; by < IOP_RANKINGS; by++)
        draw_load(&charts, by);
    bool is_paired = draw_latency(&charts);
    draw_heard(&charts);
    if (is_paired)
        iop_html(page, "</div>\n");
    iop_html(page,
             "<p class=\"note\">Hatched means that data is missing; idleness is "
             "a flat zero. Click a time to see who caused the load.%s</p>\n",
             charts.history->sampled ? " Over so long a range the totals are exact, and the jobs' "
                                       "parts are estimated from a sample."
                                     : "");
    if (page->links != IOP_SERVED_LINKS)
        show_leaders(&charts);
    free(charts.incidents.item);
}
