#include "tools/dashboard/front_page.h"

#include "runtime/base/calendar.h"

static iop_time moment_of(const struct iop_front *front) {
    return front->is_cut_off ? front->now : front->at == IOP_NO_TIME ? front->until : front->at;
}

static void begin_link(struct iop_page *page, const char *fs) {
    iop_html(page, "<a href=\"./?");
    if (fs) {
        iop_html(page, "fs=");
        iop_html_parameter(page, fs);
        iop_html(page, "&amp;");
    }
}

/* To the same range and moment. */
static void link_to_fs(struct iop_page *page, const struct iop_front *front, const char *fs,
                       const char *text) {
    const struct iop_front_request *request = &front->request;
    begin_link(page, fs);
    if (request->since != IOP_NO_TIME)
        iop_html(page, "since=%s&amp;", iop_time_parameter(request->since).text);
    if (request->until != IOP_NO_TIME)
        iop_html(page, "until=%s&amp;", iop_time_parameter(request->until).text);
    if (front->at != IOP_NO_TIME)
        iop_html(page, "at=%s&amp;", iop_time_parameter(front->at).text);
    iop_html(page, "last=%.0f\">%s</a>", iop_seconds(request->last), text);
}

static void show_controls(struct iop_page *page, const struct iop_front *front) {
    static const char *const choices[][2] = { { "1h", "hour" },
                                              { "6h", "6 hours" },
                                              { "24h", "24 hours" },
                                              { "7d", "7 days" },
                                              { "30d", "30 days" } };
    const struct iop_front_request *request = &front->request;
    iop_html(page, "<div class=\"controls\"><p>The last ");
    for (size_t i = 0; i < IOP_COUNT_OF(choices); i++) {
        iop_html(page, "%s", i ? " · " : "");
        begin_link(page, request->fs);
        iop_html(page, "last=%s\">%s</a>", choices[i][0], choices[i][1]);
    }
    if (request->fs) {
        iop_html(page, " &nbsp;|&nbsp; ");
        link_to_fs(page, front, NULL, "All file systems");
    }
    iop_html(page, "</p>\n");
    iop_html_form(page, iop_front_form);
    iop_html(page, "</div>\n");
}

/* A figure of the present is not known if the data has stopped. */
static void show_tile(struct iop_page *page, const struct iop_front *front, const char *title,
                      struct iop_label value, const char *note) {
    iop_html_tile(page, title, front->is_cut_off ? NULL : value.text,
                  front->is_cut_off ? "not known, since the data is stale" : note);
}

static void show_tiles(struct iop_page *page, const struct iop_front *front) {
    double heard = front->histories.count ? 1 : NAN;
    IOP_EACH (history, front->histories) {
        const struct iop_load *load = iop_front_moment(front, *history);
        heard = fmin(heard, load ? load->heard : 0);
    }
    bool is_served = page->links == IOP_SERVED_LINKS;
    struct iop_label newest = iop_zoned_time_label(front->newest);
    char *age = iop_format(
        "%s old", iop_duration_label(iop_seconds(IOP_MAX(front->now - front->newest, 0))).text);
    iop_html(page, "<div class=\"tiles low\">");
    show_tile(page, front, iop_front_is_latest(front) ? "Open alerts" : "Alerts open then",
              iop_count_label((double)front->group_size[IOP_OPEN_ALERTS]),
              "about jobs and file systems");
    show_tile(page, front, "Monitoring alerts",
              iop_count_label((double)front->group_size[IOP_MONITORING_ALERTS]),
              iop_front_is_latest(front) ? "open" : "open then");
    show_tile(page, front, "Nodes reporting", iop_percent_label(heard),
              "on the file system with the fewest");
    iop_html_tile(
        page, is_served || !front->is_live ? "Newest data" : "Newest data, when this was written",
        front->is_live ? age : "From a replay", newest.text);
    iop_html(page, "</div>\n");
    free(age);
}

static void show_summary_row(struct iop_page *page, const struct iop_front *front, size_t number,
                             size_t section) {
    const struct iop_load_history *history = front->histories.item[number];
    const struct iop_load *load = iop_front_moment(front, history);
    const struct iop_fullness *fullness = iop_front_fullness(front, history->fs);
    iop_html(page, "<tr><td>");
    if (page->links == IOP_SERVED_LINKS)
        link_to_fs(page, front, history->fs, history->fs);
    else
        iop_html(page, "<a href=\"#fs%zu\">%s</a>", section, history->fs);
    iop_html(page, " <span class=\"note\">%ss</span></td>", history->side);
    if (load) {
        iop_html_cell(page, IOP_UNIT_BYTE_RATE,
                      iop_ranked_rate(&load->rates, load->side, IOP_BY_BYTES));
        iop_front_leader_cell(page, load, IOP_BY_BYTES);
        iop_html_cell(page, IOP_UNIT_COUNT_RATE,
                      iop_ranked_rate(&load->rates, load->side, IOP_BY_OPS));
        iop_html_cell(page, IOP_UNIT_COUNT_RATE,
                      iop_ranked_rate(&load->rates, load->side, IOP_BY_META));
        iop_front_leader_cell(page, load, IOP_BY_META);
        iop_html_cell(page, IOP_UNIT_SHARE, load->heard);
    } else {
        iop_html(page,
                 "<td class=\"missing\" colspan=\"6\">No data. The last report was at %s</td>",
                 iop_zoned_time_label(history->newest).text);
    }
    iop_html_cell(page, IOP_UNIT_SHARE, fullness ? fullness->bytes_share : NAN);
    iop_html(page, "</tr>\n");
}

/* Returns the number after the last of the histories of one file system. */
static size_t end_of_fs(const struct iop_front *front, size_t first) {
    size_t end = first;
    while (end < front->histories.count &&
           strcmp(front->histories.item[end]->fs, front->histories.item[first]->fs) == 0)
        end++;
    return end;
}

static void show_summary(struct iop_page *page, const struct iop_front *front) {
    iop_html(page, "<section class=\"card\" id=\"overview\"><h2>At %s</h2>\n",
             iop_front_is_latest(front) && !front->is_cut_off
                 ? "the latest moment"
                 : iop_zoned_time_label(moment_of(front)).text);
    iop_html_table(page,
                   (const char *[]){ "File system", ">Data",
                                     page->viewer ? "Your top job by data" : "Most data",
                                     ">Requests", ">Metadata",
                                     page->viewer ? "Your top job by metadata" : "Most metadata",
                                     ">Reporting", ">Full", NULL });
    for (size_t first = 0; first < front->histories.count; first = end_of_fs(front, first))
        for (size_t i = first; i < end_of_fs(front, first); i++)
            show_summary_row(page, front, i, first);
    iop_html_table_end(page);
    iop_html(page,
             "<p class=\"note\">What clients ask for includes cache hits, so less may reach the "
             "servers. The two sides are never added up.</p></section>\n");
}

static void show_moment(struct iop_page *page, const struct iop_front *front,
                        const struct iop_load_history *history) {
    const struct iop_load *load = iop_front_moment(front, history);
    iop_html(page, "<div class=\"moment\"><h3>Who %s, as %ss see it</h3>\n",
             front->is_cut_off            ? "loads it now"
             : iop_front_is_latest(front) ? "loads it at the latest moment"
                                          : "loaded it then",
             history->side);
    if (load) {
        bool is_cached = strcmp(history->side, "client") == 0 && !iop_is_local_fs(history->fs);
        iop_html(page, "<p class=\"note\">The %.10g s from %s%s. Reporting: %s.%s</p>\n",
                 iop_seconds(load->end - load->start), iop_zoned_time_label(load->start).text,
                 front->request.within ? ", the busiest of the time that was clicked" : "",
                 iop_percent_label(load->heard).text, is_cached ? " Includes cache hits." : "");
        iop_front_loaders(page, load);
        iop_front_targets(page, load);
    } else {
        iop_html(page,
                 "<p class=\"missing\">No data for %s: no node reported, so the load is not "
                 "known.</p>\n",
                 iop_zoned_time_label(moment_of(front)).text);
    }
    iop_html(page, "</div>\n");
}

static void show_fs(struct iop_page *page, const struct iop_front *front, size_t first) {
    const char *fs = front->histories.item[first]->fs;
    const struct iop_fullness *fullness = iop_front_fullness(front, fs);
    size_t end = end_of_fs(front, first);
    iop_html(page, "<section class=\"card\" id=\"fs%zu\"><h2>%s</h2>\n", first, fs);
    /* A moment that was asked for comes first. */
    for (size_t i = first; i < end && front->at != IOP_NO_TIME; i++)
        show_moment(page, front, front->histories.item[i]);
    for (size_t i = first; i < end; i++) {
        iop_html(page, "<h3>Over time, as %ss see it</h3>\n", front->histories.item[i]->side);
        iop_front_charts(page, front, i);
        if (front->at == IOP_NO_TIME)
            show_moment(page, front, front->histories.item[i]);
    }
    if (fullness) {
        iop_html(page, "<h3>Fullness</h3>\n");
        iop_front_fullest(page, fullness);
    }
    iop_html(page, "</section>\n");
}

static void show_range(struct iop_page *page, const struct iop_front *front) {
    bool is_served = page->links == IOP_SERVED_LINKS;
    iop_html(page,
             "<p class=\"note\">From %s until %s. <a href=\"%s\">Who makes the most small "
             "requests?</a></p>\n",
             iop_zoned_time_label(front->since).text, iop_zoned_time_label(front->until).text,
             is_served ? "jobs?sort=small" : "jobs.html#small");
    /* Whoever has asked for a moment wants that first. */
    if (front->at == IOP_NO_TIME)
        iop_front_attention(page, front);
    if (is_served)
        show_controls(page, front);
    if (!front->request.fs || iop_front_is_latest(front))
        show_tiles(page, front);
    if (!front->request.fs)
        show_summary(page, front);
    for (size_t first = 0; first < front->histories.count; first = end_of_fs(front, first))
        show_fs(page, front, first);
    if (front->at != IOP_NO_TIME)
        iop_front_attention(page, front);
}

void iop_front_page(struct iop_page *page, const struct iop_front *front) {
    const char *title = front->request.fs ? front->request.fs : "File systems";
    iop_page_begin(page, title);
    iop_html(page, "<h1>%s</h1>\n", title);
    if (front->newest == IOP_NO_TIME)
        iop_html(page,
                 "<p class=\"missing\">The database has no load yet. <code>iopulse run</code> and "
                 "<code>iopulse replay</code> store it, with <code>--db</code>.</p>\n");
    else
        show_range(page, front);
    if (front->newest == IOP_NO_TIME && front->alert_count > 0)
        iop_front_attention(page, front);
    iop_page_end(page);
}
